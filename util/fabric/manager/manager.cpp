#include "util/fabric/manager/manager.hpp"

namespace softhfi::fabric {
namespace {

constexpr size_t max_outstanding = 32;
constexpr Ticks hold_off = 5us; // so that one sweep sees all the links of a failed switch

template <class Octet> Bytes bytes_in(const std::vector<Octet> &table) noexcept {
    return std::as_bytes(std::span(table));
}

} // namespace

Manager::Manager(Simulator &simulator, Adapter &adapter, Policy policy, Torus torus)
    : simulator_(simulator), adapter_(adapter), policy_(std::move(policy)),
      torus_(std::move(torus)), start_(simulator.events, Phase::control, [this] { sweep(); }),
      response_timer_(simulator.events, Phase::control, [this] { give_up(); }) {
    adapter.to_manager = [this](const Smp &smp) { receive(smp); };
    ask_for_sweep();
}

Ticks Manager::timeout() const noexcept {
    return 500us + 4 * max_smp_hops * simulator_.hardware.hop();
}

void Manager::set_buffers(size_t virtual_fabric, BufferShare share) {
    Policy changed = policy_;
    changed.virtual_fabrics[virtual_fabric].buffer = share;
    changed.check_buffers(simulator_.hardware.buffer_credits);
    policy_.virtual_fabrics[virtual_fabric].buffer = share;
    ask_for_sweep();
}

void Manager::ask_for_sweep() {
    stale_ = true;
    if (!sweeping_)
        start_.set_by(simulator_.now() + hold_off);
}

void Manager::sweep() {
    sweeping_ = true;
    stale_ = false;
    subnet_.nodes.assign(subnet_.nodes.size(), {});
    frontier_.clear();
    probe({}, {});
    then(&Manager::explore);
}

// Asks which node is at the end of a path whose last hop leaves by `from`.
void Manager::probe(End from, const Path &path) {
    backlog_.push_back({{{.out = path}}, [this, from](const Smp &reply) {
                            const auto info = reply.as<NodeInfo>();
                            if (info.guid >= subnet_.nodes.size()) {
                                subnet_.nodes.resize(info.guid + 1);
                                found_.resize(info.guid + 1);
                            }
                            Graph::Node &node = subnet_.nodes[info.guid];
                            if (node.peers.empty()) {
                                node = {info.is_switch, std::vector<End>(info.ports + 1)};
                                found_[info.guid] = {info, reply.out};
                                frontier_.push_back(info.guid);
                            }
                            if (from)
                                subnet_.join(from,
                                             {info.guid, static_cast<uint8_t>(reply.modifier)});
                        }});
}

void Manager::explore() {
    for (const NodeId node : std::exchange(frontier_, {})) {
        const auto &[info, path] = found_[node];
        for (unsigned port = 1; port <= info.ports && path.length < max_smp_hops; ++port) {
            const End from{node, static_cast<uint8_t>(port)};
            if (!info.up[port] || subnet_.peer(from))
                continue;
            Path further = path;
            further.push(from.port);
            probe(from, further);
        }
    }
    then(backlog_.empty() ? &Manager::configure : &Manager::explore);
}

void Manager::configure() {
    if (lids_.of_node.empty())
        lids_ = Lids(subnet_, policy_); // once, so that no host's address ever changes
    routes_ = compute_routes(subnet_, lids_, policy_, torus_);
    const BufferControl buffers = policy_.buffer_control();
    for (NodeId node = 0; node < subnet_.nodes.size(); ++node) {
        if (subnet_.nodes[node].peers.empty())
            continue;
        const bool is_switch = subnet_.nodes[node].is_switch;
        if (is_switch || node == adapter_.guid())
            set(node, Attribute::trap_route, 0, bytes_of(found_[node].path));
        set(node, Attribute::node_settings, 0, bytes_of(settings_for(node)));
        set(node, Attribute::vl_tables, 0, bytes_of(policy_.vl_tables(is_switch)));
        set(node, Attribute::buffer_control, 0, bytes_of(buffers));
        if (is_switch)
            configure_switch(node);
        set_state(node, PortState::armed);
    }
    then(&Manager::activate);
}

void Manager::configure_switch(NodeId node) {
    subnet_.for_each_cable(node, [&](uint8_t port, End peer) {
        if (!subnet_.is_switch(peer))
            set(node, Attribute::partitions, port, bytes_of(partitions_for(peer.node)));
    });
    const SwitchTables &tables = routes_.tables[node];
    set_table(node, Attribute::forwarding, tables.forwarding);
    if (policy_.adaptive_interval != never) {
        set_table(node, Attribute::lid_groups, tables.lid_groups);
        for (size_t group = 0; group < tables.port_groups.size(); ++group)
            set(node, Attribute::port_group, group, bytes_in(tables.port_groups[group]));
        if (!policy_.dragonfly.empty()) {
            set_table(node, Attribute::host_paths, tables.paths[0]);
            set_table(node, Attribute::local_paths, tables.paths[1]);
            set(node, Attribute::ingress, 0, bytes_in(tables.ingress)); // none turns them off
        }
    }
    for (size_t group = 0; group < tables.multicast.size(); ++group)
        set(node, Attribute::multicast, group, bytes_in(tables.multicast[group]));
    if (policy_.scs_per_fabric > 1)
        configure_sc_changes(node);
}

// There is a map for each ScChange that the topology uses.
void Manager::configure_sc_changes(NodeId node) {
    const ScChange last = policy_.dragonfly.empty() ? ScChange::second : ScChange::next;
    const unsigned count = policy_.scs_per_fabric;
    for (size_t change = 0; change <= static_cast<size_t>(last); ++change) {
        PerVl<uint8_t> map = identity_map;
        for (size_t index = 0; index < policy_.virtual_fabrics.size(); ++index)
            for (unsigned which = 0; which < count; ++which)
                map[policy_.sc(index, which)] =
                    policy_.sc(index, changed_sc(static_cast<ScChange>(change), which, count));
        set(node, Attribute::sc_map, change, bytes_of(map));
    }
    const auto &changes = routes_.tables[node].sc_changes;
    const std::vector<ScChange> none(subnet_.nodes[node].peers.size());
    subnet_.for_each_cable(node, [&](uint8_t in, End) {
        set(node, Attribute::sc_map_choice, in, bytes_in(changes.empty() ? none : changes[in]));
    });
}

void Manager::activate() {
    for (NodeId node = 0; node < subnet_.nodes.size(); ++node)
        if (!subnet_.nodes[node].peers.empty())
            set_state(node, PortState::active);
    then(&Manager::finish);
}

void Manager::finish() {
    sweeping_ = false;
    ++sweeps_;
    if (stale_)
        ask_for_sweep();
}

NodeSettings Manager::settings_for(NodeId node) const {
    NodeSettings settings{lids_.of_node[node], subnet_.nodes[node].is_switch ? 0 : policy_.lmc,
                          lids_.first, lids_.routed, policy_.adaptive_interval};
    for (size_t sl = 0; sl < vl_count; ++sl)
        settings.sl_to_sc[sl] = policy_.sc(sl < policy_.virtual_fabrics.size() ? sl : 0);
    return settings;
}

Partitions Manager::partitions_for(NodeId hfi) const {
    Partitions partitions{lids_.of_node[hfi], lids_.each};
    size_t count = 0;
    for (size_t index = 0; index < policy_.virtual_fabrics.size(); ++index)
        if (policy_.virtual_fabrics[index].members[hfi] != Membership::none)
            partitions.keys[count++] = policy_.pkey(index, hfi);
    partitions.keys[count] = management_partition | (hfi == adapter_.guid() ? full_member : 0);
    return partitions;
}

void Manager::set(NodeId node, Attribute attribute, size_t modifier, Bytes data) {
    const uint64_t key =
        uint64_t{node} << 40 | uint64_t{static_cast<uint8_t>(attribute)} << 32 | modifier;
    const size_t hash =
        std::hash<std::string_view>{}({reinterpret_cast<const char *>(data.data()), data.size()});
    const auto known = written_.find(key);
    if (known != written_.end() && known->second == hash)
        return;
    written_.erase(key); // until it is confirmed, the node may have either value
    backlog_.push_back({{{.method = Method::set,
                          .attribute = attribute,
                          .modifier = static_cast<uint32_t>(modifier),
                          .out = found_[node].path},
                         {data.begin(), data.end()}},
                        [this, key, hash](const Smp &) { written_[key] = hash; }});
}

void Manager::set_table(NodeId node, Attribute attribute, const std::vector<uint8_t> &table) {
    for (size_t at = 0; at < table.size(); at += max_smp_data)
        set(node, attribute, at,
            bytes_in(table).subspan(at, std::min(max_smp_data, table.size() - at)));
}

void Manager::set_state(NodeId node, PortState state) {
    if (!found_[node].info.all_active)
        backlog_.push_back({{{.method = Method::set,
                              .attribute = Attribute::port_state,
                              .modifier = static_cast<uint32_t>(state),
                              .out = found_[node].path}},
                            [](const Smp &) {}});
}

void Manager::then(Step step) {
    next_step_ = step;
    pump();
}

void Manager::pump() {
    last_heard_ = simulator_.now();
    for (; !backlog_.empty() && outstanding_.size() < max_outstanding; backlog_.pop_front()) {
        Request &request = backlog_.front();
        request.smp.transaction = ++transactions_;
        outstanding_.emplace(transactions_, std::move(request.reply));
        adapter_.submit(request.smp);
    }
    if (outstanding_.empty())
        (this->*next_step_)();
    else
        response_timer_.set_by(last_heard_ + timeout());
}

void Manager::receive(const Smp &smp) {
    if (smp.method == Method::trap) {
        const auto info = smp.as<NodeInfo>();
        if (info.guid >= found_.size() || info.link_changes > found_[info.guid].info.link_changes)
            ask_for_sweep();
    } else if (auto answered = outstanding_.extract(smp.transaction)) {
        answered.mapped()(smp);
        pump();
    }
}

void Manager::give_up() {
    if (outstanding_.empty())
        return;
    if (const Ticks limit = last_heard_ + timeout(); limit > simulator_.now()) {
        response_timer_.set(limit);
        return;
    }
    outstanding_.clear();
    backlog_.clear();
    sweep();
}

} // namespace softhfi::fabric
