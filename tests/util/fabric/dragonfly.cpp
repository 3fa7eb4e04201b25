#include "tests/util/fabric/harness.hpp"
#include "util/fabric/topology/generators.hpp"
#include "util/fabric/topology/groups.hpp"

#include <fmt/ranges.h>
#include <set>

namespace softhfi::fabric::test {
namespace {

// 9 groups of 4 switches, with one cable between any two groups.
constexpr const char *dragonfly_72 = "topology = {kind = 'dragonfly', hosts = 72}\n";

std::string routed(bool adaptive) {
    return fmt::format("manager = {{congestion_control = false, adaptive_routing = {}}}\n",
                       adaptive);
}

// The same topology as a list of cables, with the switches in a random order, and without the last
// `missing` cables of the first switch.
std::string as_cables(const Topology &topology, uint64_t seed, unsigned missing = 0) {
    std::vector<std::string> switches;
    std::vector<std::string> cables;
    Rng rng(seed);
    for (NodeId node = 0; node < topology.size(); ++node) {
        if (!topology.is_switch(node))
            continue;
        switches.insert(switches.begin() + rng.below(switches.size() + 1), topology.name(node));
        topology.graph().for_each_cable(node, [&](uint8_t, End peer) {
            if (peer.node > node)
                cables.push_back(
                    fmt::format("['{}', '{}']", topology.name(node), topology.name(peer.node)));
        });
        cables.resize(cables.size() - std::exchange(missing, 0));
    }
    return fmt::format("[topology]\nkind = 'cables'\nhosts = 'host[0-{}]'\nswitches = ['{}']\n"
                       "cables = [{}]\n",
                       topology.hfis().size() - 1, fmt::join(switches, "', '"),
                       fmt::join(cables, ", "));
}

std::set<std::set<std::string>> named_groups(const Topology &topology) {
    std::map<unsigned, std::set<std::string>> members;
    for (NodeId node = 0; node < topology.groups.size(); ++node)
        if (topology.is_switch(node))
            members[topology.groups[node]].insert(topology.name(node));
    std::set<std::set<std::string>> groups;
    for (const auto &[group, names] : members)
        groups.insert(names);
    return groups;
}

double gbps_of(const std::string &text) {
    Model model(plan_from("sim = {duration = '150us', warmup = '100us'}\n" + text));
    const FlowResult flow = simulate(model).flows.front();
    cr_expect_eq(flow.delivered, flow.sent, "%s", text.c_str());
    return static_cast<double>(flow.flits) * 64 / 50e3;
}

// Fails a trunk, or now and then a switch other than the manager's.
void fail_at_random(Model &model, Rng &rng) {
    const End end{1 + rng.below(35), static_cast<uint8_t>(3 + rng.below(5))};
    const auto verb = rng.below(4) == 0 ? Command::Verb::power : Command::Verb::link;
    model.apply({.verb = verb, .links = {end}, .node = end.node});
}

// All the hosts that are left send to each other at once.
void expect_all_to_all(Model &model, uint64_t seed) {
    model.settle();
    cr_expect(model.manager().routes().credit_loop.empty(), "seed %lu", seed);
    const std::vector<NodeId> hosts = hosts_with_manager(model);
    cr_expect_gt(hosts.size(), 36U, "seed %lu", seed);
    Probe probe(model);
    for (size_t shift = 1; shift < hosts.size(); ++shift)
        for (size_t from = 0; from < hosts.size(); ++from)
            probe.send(hosts[from], hosts[(from + shift) % hosts.size()], 4096);
    probe.wait(3ms);
    cr_expect_eq(probe.arrivals.size(), probe.sent, "seed %lu", seed);
}

} // namespace

Test(dragonfly, the_generator_joins_any_two_groups_alike_for_any_number_of_hosts) {
    for (const unsigned hosts : {1, 2, 6, 7, 16, 64, 72, 73, 128, 342, 1000, 4096}) {
        const Topology topology = dragonfly({hosts}, {});
        topology.check_complete();
        cr_expect_eq(topology.hfis().size(), hosts);
        std::map<std::pair<unsigned, unsigned>, size_t> cables;
        for (NodeId node = 0; topology.is_switch(node); ++node)
            topology.graph().for_each_cable(node, [&](uint8_t, End peer) {
                if (topology.is_switch(peer.node))
                    ++cables[{topology.groups[node], topology.groups[peer.node]}];
            });
        const size_t count = named_groups(topology).size();
        const size_t size = (topology.size() - hosts) / count;
        cr_assert_eq(cables.size(), count * count, "%u hosts", hosts);
        const size_t global = cables.at({0, 1});
        for (const auto &[ends, number] : cables)
            cr_expect_eq(number, ends.first == ends.second ? size * (size - 1) : global, "%u hosts",
                         hosts);
    }
}

Test(dragonfly, is_recognised_from_its_cables_in_any_order) {
    for (const auto &[hosts, shape] : {std::pair(72U, DragonflyShape{}),
                                       {342, {}},
                                       {128, {}},
                                       {40, {}},
                                       {21, {1, 3, 2}},
                                       {10, {1, 2, 2}}}) {
        const Topology made = dragonfly({hosts}, shape);
        for (uint64_t seed = 0; seed < 3; ++seed) {
            const Model model(plan_from(as_cables(made, seed)));
            // Small dragonflies can be divided into groups in more than one way.
            cr_expect(hosts < 72 || named_groups(model.topology()) == named_groups(made),
                      "%u hosts", hosts);
            cr_expect(model.manager().routes().routing == Routing::dragonfly, "%u hosts", hosts);
        }
    }
}

Test(dragonfly, is_recognised_with_a_few_cables_missing) {
    const Topology made = dragonfly({342}, {});
    const Model model(plan_from(as_cables(made, 1, 4))); // three global, and one local
    cr_expect(named_groups(model.topology()) == named_groups(made));
    cr_expect(model.manager().routes().routing == Routing::dragonfly);
}

Test(dragonfly, no_tree_ring_mesh_or_large_torus_is_taken_for_one) {
    for (const Topology &topology :
         {one_switch({4}), fat_tree({16}, {4, 4, 4}), fat_tree({200}, {4}), director(768, {768}),
          torus({3}, 1, 1), torus({6}, 1, 1), torus({8}, 1, 1), torus({6, 3}, 1, 1),
          torus({4, 4, 4}, 1, 1)})
        cr_expect(find_groups(topology.graph()).empty(), "%zu nodes", topology.size());
}

Test(dragonfly, a_minimal_path_has_one_global_link_and_at_most_one_local_link_on_each_side) {
    for (const unsigned hosts : {72, 40, 128}) {
        const Model model(
            plan_from(fmt::format("topology = {{kind = 'dragonfly', hosts = {}}}", hosts)));
        const Topology &topology = model.topology();
        const std::set<std::string> minimal{"", "l", "g", "lg", "gl", "lgl"};
        for (const NodeId from : topology.hfis()) {
            for (const NodeId to : topology.hfis()) {
                const std::vector<End> path = path_of(model, from, to);
                std::string hops;
                for (size_t at = 2; at < path.size(); ++at)
                    hops += topology.groups[path[at - 1].node] == topology.groups[path[at].node]
                                ? 'l'
                                : 'g';
                cr_assert(minimal.contains(hops), "%s", hops.c_str());
            }
        }
    }
}

// A group has 8 global links, and a path through a third group takes two: 450 Gb/s at the most.
Test(dragonfly, adaptive_routing_spreads_traffic_between_groups_however_the_file_describes_them) {
    for (const std::string &topology :
         {std::string(dragonfly_72), as_cables(dragonfly({72}, {}), 1)}) {
        const std::string traffic = "flow.f.shift = 8\n" + topology;
        cr_expect_float_eq(gbps_of(routed(false) + traffic), 9 * 100, 20);
        cr_expect_gt(gbps_of(routed(true) + traffic), 9 * 400);
    }
}

Test(dragonfly, adaptive_routing_spreads_traffic_between_two_switches_of_a_group) {
    const std::string traffic =
        dragonfly_72 + std::string("flow.f = {from = 'host[0-1]', to = 'host[2-3]'}");
    cr_expect_float_eq(gbps_of(routed(false) + traffic), 100, 3);
    cr_expect_gt(gbps_of(routed(true) + traffic), 180);
}

Test(dragonfly, packets_keep_their_order_unless_routing_is_adaptive) {
    for (const bool adaptive : {false, true}) {
        Model model(plan_from(dragonfly_72 + routed(adaptive)));
        const std::vector<NodeId> &hosts = model.topology().hfis();
        Probe probe(model);
        Rng rng(1);
        for (size_t index = 0; index < 60 * hosts.size(); ++index)
            probe.send(hosts[index % 72], hosts[(index + 8) % 72], rng.below(10241));
        probe.wait(1ms);
        cr_expect_eq(probe.arrivals.size(), probe.sent);
        std::map<NodeId, uint32_t> last;
        size_t late = 0;
        for (const Probe::Arrival &arrival : probe.arrivals)
            late += std::exchange(last[arrival.at], arrival.number) > arrival.number ? 1 : 0;
        cr_expect_eq(late > 0, adaptive, "%zu were late", late);
    }
}

Test(dragonfly, the_check_for_credit_loops_finds_those_that_too_few_vls_would_have) {
    const Model model(plan_from(dragonfly_72 + routed(true)));
    const auto has_loop = [&](unsigned vls, bool detours) {
        return !find_credit_loop(model.topology().graph(), model.manager().routes(), vls, detours)
                    .empty();
    };
    cr_expect(has_loop(1, false));
    cr_expect_not(has_loop(2, false));
    cr_expect(has_loop(2, true));
    cr_expect_not(has_loop(3, true));
}

// Buffers with no shared space fill at once, so a credit loop soon closes.
Test(dragonfly, deadlocks_under_load_only_without_sc_changes) {
    const std::string load = dragonfly_72 + std::string("virtual_fabric.v.shared = 0\nflow.u = {}\n"
                                                        "sim.duration = '100us'\n");
    Model unsafe(plan_from(load + "manager = {routing = 'dragonfly', sc_changes = false}"));
    cr_expect_not(unsafe.manager().routes().credit_loop.empty());
    cr_expect(simulate(unsafe).deadlocked);
    const char *multicast = "manager.adaptive_routing = true\nmulticast.all = {}\n"
                            "flow.m = {multicast = 'all', load = 0.01}";
    for (const char *settings :
         {"", "manager.sc_changes = false", "manager.lmc = 2", "link.vls = 2",
          "manager.adaptive_routing = true\nflow.adverse.shift = 8\nlink.buffer = 36000",
          multicast}) {
        Model model(plan_from(load + settings));
        expect_no_deadlock(model, settings);
    }
}

Test(dragonfly, keeps_its_routing_after_the_failure_of_any_link_or_switch_of_a_group) {
    Model model(plan_from(dragonfly_72 + routed(true) + "multicast.all = {}"));
    for (NodeId node = 4; node < 8; ++node) {
        for (uint8_t port = 2; port <= 7; ++port) {
            Command command{.verb = port == 2 ? Command::Verb::power : Command::Verb::link,
                            .links = {{node, port}},
                            .node = node};
            model.apply(command);
            model.settle();
            const Routes &routes = model.manager().routes();
            cr_expect(routes.routing == Routing::dragonfly && routes.credit_loop.empty() &&
                          !routes.tables[0].ingress.empty(),
                      "switch%u:%u", node, port);
            command.restore = true;
            model.apply(command);
        }
    }
}

Test(dragonfly, loses_nothing_under_load_after_any_failures) {
    for (uint64_t seed = 0; seed < 8; ++seed) {
        Model model(plan_from(dragonfly_72 + routed(seed % 2 == 1) + "link.buffer = 36000"));
        Rng rng(seed);
        for (uint64_t failure = 0; failure <= 4 * seed; ++failure)
            fail_at_random(model, rng);
        expect_all_to_all(model, seed);
    }
}

// Paths of up to four global links need more SCs than there are.
Test(dragonfly, falls_back_to_up_down_when_only_a_ring_of_groups_is_left) {
    for (const bool adaptive : {false, true}) {
        Model model(plan_from(dragonfly_72 + routed(adaptive) + "link.buffer = 36000"));
        const Topology &topology = model.topology();
        for (NodeId node = 0; topology.is_switch(node); ++node)
            topology.graph().for_each_cable(node, [&](uint8_t port, End peer) {
                const unsigned apart = topology.groups[peer.node] - topology.groups[node];
                if (topology.is_switch(peer.node) && apart > 1 && apart < 8)
                    model.apply({.verb = Command::Verb::link, .links = {{node, port}}});
            });
        expect_all_to_all(model, 0);
        cr_expect(model.manager().routes().routing == Routing::up_down);
    }
}

Test(dragonfly, drains_when_links_and_switches_fail_under_load) {
    for (const bool adaptive : {false, true}) {
        Model model(plan_from(dragonfly_72 + routed(adaptive) +
                              "sim.duration = '300us'\nflow = {u.load = 0.5, adverse.shift = 8}\n"
                              "event = [{at = '20us', do = 'fail link switch0 switch7'},\n"
                              "{at = '60us', do = 'fail link switch8 switch9'},\n"
                              "{at = '100us', do = 'fail switch switch21'},\n"
                              "{at = '200us', do = 'restore switch switch21'}]"));
        cr_expect_not(simulate(model).deadlocked);
        cr_expect_eq(model.total(Counter::SwPortCongestion), 0U);
        cr_expect(model.manager().routes().routing == Routing::dragonfly);
    }
}

Test(dragonfly, takes_as_many_scs_as_the_vls_and_buffers_allow) {
    for (const auto &[fabrics, vls, scs] :
         {std::array{4U, 31U, 3U}, {5, 31, 2}, {7, 31, 1}, {1, 2, 2}, {1, 1, 1}, {12, 8, 2}}) {
        std::string text = dragonfly_72 + routed(true) + fmt::format("link.vls = {}\n", vls);
        for (unsigned index = 0; index < fabrics; ++index)
            text += fmt::format("virtual_fabric.v{} = {{}}\n", index);
        const Model model(plan_from(text));
        const Routes &routes = model.manager().routes();
        cr_expect_eq(model.plan().policy.scs_per_fabric, scs, "%s", text.c_str());
        cr_expect_eq(model.plan().warnings.size(), scs < 3 ? 1U : 0U);
        cr_expect(routes.routing == (scs > 1 ? Routing::dragonfly : Routing::up_down));
        cr_expect(routes.credit_loop.empty());
    }
    const std::string refusal = refusal_of([] {
        plan_from(dragonfly_72 + std::string("link.vls = 1\nmanager.routing = 'dragonfly'"));
    });
    cr_expect(refusal.starts_with("test.toml:3: a dragonfly needs 3 VLs"), "%s", refusal.c_str());
}

} // namespace softhfi::fabric::test
