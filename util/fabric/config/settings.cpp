#include "util/fabric/config/settings.hpp"

#include "util/fabric/link/slots.hpp"
#include "util/fabric/switch/smp.hpp"

namespace softhfi::fabric {
namespace {

class Reader {
public:
    explicit Reader(Plan &plan) : plan_(plan), policy_(plan.policy) {}

    void read(Section &file) {
        read_table(file, "link", &Reader::read_link);
        read_table(file, "switch", &Reader::read_switch);
        read_table(file, "hfi", &Reader::read_hfi);
        read_table(file, "manager", &Reader::read_manager);
        read_tables(file, "virtual_fabric", &Reader::read_virtual_fabric);
        if (policy_.virtual_fabrics.empty()) {
            Section defaults = file.section("virtual_fabric").section("default");
            read_virtual_fabric(defaults);
        }
        const char *const to_blame =
            file.find("virtual_fabric") != nullptr ? "virtual_fabric" : "link";
        file.at(to_blame, [&] {
            policy_.assign_vls();
            policy_.check_buffers(plan_.hardware.buffer_credits);
        });
        if (!policy_.dragonfly.empty() && sc_changes_)
            fit_dragonfly(file, file.find(to_blame));
        read_tables(file, "multicast", &Reader::read_multicast);
        read_table(file, "jobs", &Reader::read_jobs);
        read_table(file, "sim", &Reader::read_sim);
        read_tables(file, "flow", &Reader::read_flow);
        read_events(file);
    }

private:
    using Part = void (Reader::*)(Section &);

    void read_table(Section &file, std::string_view key, Part part) {
        Section section = file.section(key);
        read_part(section, part);
    }
    void read_tables(Section &file, std::string_view key, Part part) {
        for (Section &section : file.section(key).sections())
            read_part(section, part);
    }
    void read_part(Section &section, Part part) {
        section.at(static_cast<const toml::node *>(nullptr), [&] { (this->*part)(section); });
        section.refuse_other_keys();
    }

    void add_warning(const Section &section, const toml::node *node, std::string_view text) const {
        plan_.warnings.push_back(fmt::format("{}: {}", section.place(node), text));
    }

    std::vector<NodeId> hosts(Section &section, std::string_view key) const {
        std::vector<NodeId> result;
        for (const toml::node *item : section.items(key)) {
            std::vector<std::string> skipped;
            const std::vector<NodeId> more = section.at(
                item, [&] { return plan_.topology.select(section.text(*item, key), &skipped); });
            for (const std::string &name : skipped)
                add_warning(section, item, LeftOut(name).what());
            result.insert(result.end(), more.begin(), more.end());
            if (result.size() > max_hfis)
                section.fail(item, fmt::format("{} names more than {} hosts", key, max_hfis));
        }
        return result;
    }
    std::vector<NodeId> hosts_or_all(Section &section, std::string_view key) const {
        if (section.find(key) == nullptr)
            return plan_.topology.hfis();
        if (section.items(key).empty())
            section.fail(section.find(key), fmt::format("{} names no host", key));
        return hosts(section, key); // none, if all are left out
    }

    // Each error costs a round trip of replays, and the model builds every one.
    void check_noise(Section &section, std::string_view key, double rate) const {
        constexpr double most_errors = 100;
        const double round_trip = 2 * seconds(plan_.hardware.cable_delay);
        const double errors =
            rate * ltp_bits * round_trip / seconds(SlotClock(plan_.hardware.link_gbps).ltp());
        if (errors > most_errors)
            add_warning(
                section, section.find(key),
                fmt::format("with {:.0f} bit errors in a cable's round trip, links will carry "
                            "little but replays, and the model will be very slow",
                            errors));
    }

    void read_link(Section &section) {
        Hardware &hardware = plan_.hardware;
        if (const toml::node *rate = section.find("rate")) {
            hardware.link_gbps = rate->is_number() ? rate->value_or(0U) : 0;
            if (std::ranges::count(link_rates_gbps, hardware.link_gbps) == 0)
                section.fail(rate, "rate must be 100, 200 or 400, in Gb/s");
            hardware.buffer_credits *= hardware.rate_multiple();
        }
        hardware.cable_delay = section.time("delay", hardware.cable_delay, "1ns", "100us");
        hardware.bit_error_rate = section.number("ber", 0.0, 0.0, max_bit_error_rate);
        check_noise(section, "ber", hardware.bit_error_rate);
        hardware.bit_exact = section.flag("bit_exact", false);
        hardware.buffer_credits = credits_for(section.number<size_t>(
            "buffer", hardware.buffer_credits * credit_bytes, 4096, UINT16_MAX * credit_bytes));
        policy_.mtu = section.number<uint32_t>("mtu", policy_.mtu, 512, max_payload_bytes);
        policy_.data_vls = section.number("vls", policy_.data_vls, 1U, vl_count - 1);
    }

    void read_switch(Section &section) {
        Hardware &hardware = plan_.hardware;
        const Ticks detour = hardware.far_latency - hardware.near_latency;
        hardware.near_latency = section.time("latency", hardware.near_latency, "10ns", "10us");
        hardware.far_latency = hardware.near_latency + detour;
        hardware.switch_packet_rate =
            section.number("packet_rate", hardware.switch_packet_rate, 1e6, 1e9);
    }

    void read_hfi(Section &section) {
        double &rate = plan_.hardware.hfi_packet_rate;
        rate = section.number("packet_rate", rate, 1e6, 1e9);
    }

    void place_manager(Section &section) {
        const Topology &topology = plan_.topology;
        const std::vector<NodeId> named = hosts_or_all(section, "host");
        policy_.manager = (named.empty() ? topology.hfis() : named).front();
        const toml::node *host = section.find("host");
        if (host != nullptr && named.size() > 1)
            add_warning(section, host,
                        fmt::format("host names {} hosts, and the manager runs on the first, {}",
                                    named.size(), topology.name(policy_.manager)));
        const std::vector<unsigned> distance = topology.graph().distances({policy_.manager});
        for (NodeId node = 0; node < topology.size(); ++node)
            if (topology.is_switch(node) && distance[node] >= max_smp_hops)
                section.fail(host,
                             fmt::format("{} is {} hops from the fabric manager, which "
                                         "reaches switches up to {}",
                                         topology.name(node), distance[node], max_smp_hops - 1));
    }

    // A dragonfly's SCs can be counted only when all the virtual fabrics are known.
    void fit_dragonfly(const Section &file, const toml::node *to_blame) {
        policy_.fit_scs(dragonfly_scs, plan_.hardware.buffer_credits);
        if (policy_.scs_per_fabric == dragonfly_scs)
            return;
        const std::string cause =
            fmt::format("a dragonfly needs {} VLs for each virtual fabric, and link.vls and "
                        "link.buffer leave room for {}",
                        dragonfly_scs, policy_.scs_per_fabric);
        if (policy_.scs_per_fabric > 1)
            add_warning(file, to_blame, cause + ", so adaptive routing keeps to minimal paths");
        else if (policy_.routing == Routing::automatic)
            add_warning(file, to_blame, cause + ", so it may get slower routes");
        else
            file.fail(to_blame, cause + ": leave routing to auto, or set sc_changes = false to "
                                        "risk credit loops");
    }

    void read_routing(Section &section) {
        const Topology &topology = plan_.topology;
        policy_.routing = section.choice<Routing>("routing", routing_names);
        const bool automatic = policy_.routing == Routing::automatic;
        if (automatic && !topology.torus.empty())
            policy_.routing = Routing::dimension_order;
        const bool ordered = policy_.routing == Routing::dimension_order;
        if (ordered && topology.torus.empty())
            section.fail(section.find("routing"), "dimension-order routing needs a torus");
        if (policy_.routing == Routing::dragonfly && topology.groups.empty())
            section.fail(section.find("routing"),
                         "dragonfly routing needs groups of switches, with a cable between any two "
                         "switches of a group and between any two groups");
        if (automatic || policy_.routing == Routing::dragonfly)
            policy_.dragonfly = topology.groups;
        sc_changes_ = section.flag("sc_changes", true);
        policy_.scs_per_fabric = sc_changes_ && ordered ? 2 : 1;
        if (!automatic && policy_.vls_per_fabric() < policy_.scs_per_fabric)
            section.fail(section.find("routing"),
                         "dimension-order routing needs 2 VLs to avoid credit loops, and link.vls "
                         "is 1: leave routing to auto, or set sc_changes = false to risk them");
    }

    void read_manager(Section &section) {
        const Topology &topology = plan_.topology;
        place_manager(section);
        read_routing(section);
        policy_.lmc = section.number("lmc", 0U, 0U, 7U);
        const auto lids = static_cast<Lid>((topology.size() + 1) << policy_.lmc);
        constexpr uint64_t most_entries = 1 << 27;
        if (uint64_t{lids} * (topology.size() - topology.hfis().size()) > most_entries)
            fail("the forwarding tables would have over {} entries in all", most_entries);
        policy_.first_lid = section.number("first_lid", 1U, 1U, first_multicast_lid - lids);

        const Ticks interval = section.time("adaptive_interval", 10us, "100ns");
        policy_.adaptive_interval = section.flag("adaptive_routing", false) ? interval : never;
        const uint32_t threshold = credits_for(section.number<size_t>(
            "marking_threshold", size_t{65536} * plan_.hardware.rate_multiple(), 1,
            UINT16_MAX * credit_bytes));
        policy_.marking_threshold = section.flag("congestion_control", true) ? threshold : 0;
    }

    void read_virtual_fabric(Section &section) {
        if ((policy_.virtual_fabrics.size() + 1) * policy_.scs_per_fabric >= vl_count)
            fail("there are SCs for {} virtual fabrics", (vl_count - 1) / policy_.scs_per_fabric);
        VirtualFabric &made = policy_.virtual_fabrics.emplace_back();
        made.name = section.name();
        made.members.resize(plan_.topology.size());
        for (const NodeId node : hosts(section, "limited"))
            made.members[node] = Membership::limited;
        for (const NodeId node : section.items("limited").empty() ? hosts_or_all(section, "full")
                                                                  : hosts(section, "full"))
            made.members[node] = Membership::full;
        made.weight = static_cast<uint8_t>(section.number("weight", 1U, 1U, 255U));
        made.high_priority = section.choice<bool>("priority", Names{"low", "high"});
        made.preempts = section.flag("preempts", false);
        made.traffic_class =
            section.choice<packet::TrafficClass>("traffic_class", packet::traffic_class_names);
        const uint32_t pool = plan_.hardware.buffer_credits;
        const auto credits = [&](std::string_view key, uint32_t fallback) {
            return static_cast<uint16_t>(credits_for(
                section.number<size_t>(key, fallback * credit_bytes, 0, pool * credit_bytes)));
        };
        made.buffer = {credits("dedicated", policy_.packet_credits()), credits("shared", pool)};
    }

    void read_multicast(Section &section) {
        constexpr size_t most_groups = 1024;
        if (policy_.multicast_groups.size() == most_groups)
            fail("a fabric may have at most {} multicast groups", most_groups);
        std::vector<NodeId> members = hosts_or_all(section, "members");
        std::ranges::sort(members);
        members.erase(std::unique(members.begin(), members.end()), members.end());
        policy_.multicast_groups.push_back({section.name(), members});
    }

    void read_jobs(Section &section) {
        plan_.slowdown = section.number("slowdown", plan_.slowdown, 1.0, 1e6);
        plan_.job_hosts = hosts(section, "hosts");
        if (const toml::node *given = section.find("hosts");
            given != nullptr && plan_.job_hosts.empty())
            add_warning(section, given, "hosts names no host, so jobs use all");
    }

    void read_sim(Section &section) {
        plan_.seed = section.number<uint64_t>("seed", plan_.seed, 0, INT64_MAX);
        plan_.duration = section.time("duration", plan_.duration, "1ns", "10s");
        plan_.warmup = section.time("warmup", plan_.warmup);
        if (plan_.warmup >= plan_.duration)
            section.fail(section.find("warmup"), "warmup is a part of duration, so must be less");
    }

    void read_flow(Section &section) {
        Flow flow;
        flow.name = section.name();
        flow.origin = section.place();
        flow.from = hosts_or_all(section, "from");
        flow.psm = section.choice<bool>("transport", Names{"packets", "psm"});
        constexpr uint32_t largest_message = 16 << 20;
        flow.size = section.number("size", std::min(flow.size, policy_.mtu), 0U,
                                   flow.psm ? largest_message : policy_.mtu);
        flow.load = section.number("load", 1.0, 1e-6, 1.0);
        if (section.find("virtual_fabric") != nullptr)
            flow.virtual_fabric = section.at("virtual_fabric", [&] {
                return policy_.find_virtual_fabric(section.text("virtual_fabric"));
            });
        read_receivers(section, flow);
        if (flow.from.empty() || flow.to.empty())
            add_warning(section, nullptr, "this flow is left out with its hosts");
        else
            plan_.flows.push_back(std::move(flow));
    }

    void read_receivers(Section &section, Flow &flow) const {
        if (section.find("multicast") != nullptr && !flow.psm) {
            const auto &groups = policy_.multicast_groups;
            const std::string name = section.text("multicast");
            const auto found = std::ranges::find(groups, name, &MulticastGroup::name);
            if (found == groups.end())
                section.fail(section.find("multicast"),
                             fmt::format("no multicast group is named \"{}\"", name));
            flow.multicast_group = found - groups.begin();
            flow.to = found->members;
            for (const NodeId sender : flow.from)
                if (!std::ranges::binary_search(flow.to, sender))
                    section.fail(
                        section.find("from"),
                        fmt::format("{} is no member of {}", plan_.topology.name(sender), name));
            return;
        }
        if (section.find("multicast") != nullptr)
            section.fail(section.find("multicast"), "PSM does not multicast");
        flow.to = hosts_or_all(section, "to");
        const bool spread = section.find("to") == nullptr && section.find("shift") == nullptr;
        flow.uniform = section.flag("uniform", spread);
        flow.shift = section.number("shift", 0U, 0U, unsigned{max_hfis});
        if (flow.uniform && flow.shift != 0)
            add_warning(section, section.find("shift"), "a uniform flow ignores its shift");
    }

    void read_events(Section &file) {
        std::vector<std::pair<ScriptedEvent, Section>> events;
        for (const toml::node *item : file.items("event")) {
            Section section = file.section(*item, "event");
            section.required("at");
            ScriptedEvent event{.at = section.time("at", {}),
                                .origin = section.place(section.find("at"))};
            section.at("do", [&] {
                try {
                    event.command = parse_command(split_words(section.text("do")), plan_);
                    events.emplace_back(event, section);
                } catch (const LeftOut &absent) {
                    add_warning(section, section.find("do"),
                                fmt::format("{}, and so this event too", absent.what()));
                }
            });
            section.refuse_other_keys();
        }
        std::ranges::stable_sort(events, {}, [](const auto &each) { return each.first.at; });
        Policy later = policy_;
        for (auto &[event, section] : events) {
            if (event.command.verb == Command::Verb::buffers) {
                later.virtual_fabrics[event.command.virtual_fabric].buffer = event.command.buffer;
                section.at("do", [&] { later.check_buffers(plan_.hardware.buffer_credits); });
            }
            check_noise(section, "do", event.command.error_rate);
            plan_.events.push_back(event);
        }
    }

    Plan &plan_;
    Policy &policy_;
    bool sc_changes_ = true;
};

} // namespace

void read_settings(Section &file, Plan &plan) {
    Reader(plan).read(file);
}

} // namespace softhfi::fabric
