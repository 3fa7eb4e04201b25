#include "util/fabric/manager/routing.hpp"

#include <span>
#include <utility>

namespace softhfi::fabric {
namespace {

// A channel is a trunk with one of a virtual fabric's VLs. It depends on each channel that its
// packets may take next. All virtual fabrics follow the same routes, and those that share VLs use
// them alike, so one stands for all.
class Dependencies {
public:
    Dependencies(const Graph &graph, const Routes &routes, unsigned vls)
        : graph_(graph), routes_(routes), vls_(vls), first_(graph.nodes.size()) {
        for (NodeId node = 0; node < graph.nodes.size(); ++node) {
            first_[node] = static_cast<uint32_t>(channels_.size());
            if (graph.nodes[node].is_switch)
                for (unsigned index = 0; index < vls * graph.nodes[node].peers.size(); ++index)
                    channels_.push_back({{node, static_cast<uint8_t>(index / vls)}});
        }
    }

    // Follows the packets for one destination from a switch with hosts, until they reach a channel
    // that has been visited for that destination. `exits` gives the ports by which they may leave a
    // switch, from the port on which they came and their VL.
    void follow(NodeId source, uint32_t destination, auto &&exits) {
        for (Arrival at{{source, 0}};; pending_.pop_back()) {
            for (const uint8_t port : exits(at.in, at.vl))
                if (graph_.is_switch(graph_.peer({at.in.node, port})))
                    leave(at, port, destination);
            if (pending_.empty())
                return;
            at = pending_.back();
        }
    }

    // Searches depth first, and consumes the dependencies as it goes.
    std::vector<End> find_cycle() {
        std::vector<Channel *> path;
        for (Channel &start : channels_) {
            for (path = {&start}; !path.empty();) {
                Channel &channel = *path.back();
                channel.on_path = !channel.next.empty();
                if (channel.next.empty()) {
                    path.pop_back();
                    continue;
                }
                Channel &next = channels_[channel.next.back()];
                channel.next.pop_back();
                if (next.on_path) {
                    std::vector<End> cycle;
                    for (auto at = std::ranges::find(path, &next); at != path.end(); ++at)
                        cycle.push_back((*at)->port);
                    return cycle;
                }
                path.push_back(&next);
            }
        }
        return {};
    }

private:
    struct Channel {
        End port;
        uint32_t last_destination = UINT32_MAX;
        bool on_path = false;
        std::vector<uint32_t> next;
    };
    struct Arrival {
        End in;
        Channel *held = nullptr;
        unsigned vl = 0; // among those of the virtual fabric
    };

    void leave(const Arrival &at, uint8_t port, uint32_t destination) {
        const auto &changes = routes_.tables[at.in.node].sc_changes;
        const unsigned vl =
            changes.empty() ? 0 : changed_sc(changes[at.in.port][port], at.vl, vls_);
        const uint32_t wanted = first_[at.in.node] + vls_ * port + vl;
        if (at.held != nullptr && std::ranges::find(at.held->next, wanted) == at.held->next.end())
            at.held->next.push_back(wanted);
        Channel &channel = channels_[wanted];
        if (std::exchange(channel.last_destination, destination) != destination)
            pending_.push_back({graph_.peer(channel.port), &channel, vl});
    }

    const Graph &graph_;
    const Routes &routes_;
    unsigned vls_;
    std::vector<uint32_t> first_; // each node's first channel
    std::vector<Channel> channels_;
    std::vector<Arrival> pending_;
};

// The hosts of one switch often have the same paths but for the last hop, which is in no loop.
bool repeats_last_lid(const Graph &graph, const Routes &routes, uint32_t lid, bool detours) {
    const auto same = [&](const Ports &table) {
        return table.empty() || table[lid] == table[lid - 1];
    };
    for (NodeId node = 0; node < graph.nodes.size(); ++node) {
        const SwitchTables &tables = routes.tables[node];
        if (tables.forwarding.empty())
            continue;
        const auto ends_here = [&](uint32_t each) {
            return !graph.is_switch(graph.peer({node, tables.forwarding[each]}));
        };
        const bool grouped = detours && tables.lid_groups[lid] != 0;
        if (!same(tables.lid_groups) || !std::ranges::all_of(tables.paths, same) ||
            !(grouped || same(tables.forwarding) || (ends_here(lid) && ends_here(lid - 1))))
            return false;
    }
    return true;
}

} // namespace

std::vector<End> find_credit_loop(const Graph &graph, const Routes &routes, unsigned vls,
                                  bool detours) {
    std::vector<NodeId> sources;
    for (const Graph::Node &node : graph.nodes)
        if (!node.is_switch && node.ports() > 0 && node.peers[1])
            sources.push_back(node.peers[1].node);
    if (sources.empty())
        return {};
    std::ranges::sort(sources);
    sources.erase(std::unique(sources.begin(), sources.end()), sources.end());

    Dependencies dependencies(graph, routes, vls);
    const auto lids = static_cast<uint32_t>(routes.tables[sources.front()].forwarding.size());
    for (uint32_t lid = 0; lid < lids; ++lid) {
        if (lid > 0 && repeats_last_lid(graph, routes, lid, detours))
            continue;
        const auto exits = [&](End in, unsigned vl) -> std::span<const uint8_t> {
            const SwitchTables &tables = routes.tables[in.node];
            if (detours && vl == 0 && !tables.ingress.empty())
                if (const auto ingress = static_cast<size_t>(tables.ingress[in.port]);
                    ingress < tables.paths.size() && tables.paths[ingress][lid] != 0)
                    return tables.port_groups[tables.paths[ingress][lid]];
            if (detours && tables.lid_groups[lid] != 0)
                return tables.port_groups[tables.lid_groups[lid]];
            return {&tables.forwarding[lid], 1};
        };
        for (const NodeId source : sources)
            dependencies.follow(source, lid, exits);
    }
    for (uint32_t group = 0; group < routes.tables[sources.front()].multicast.size(); ++group) {
        const auto exits = [&](End in, unsigned) {
            Ports ports = routes.tables[in.node].multicast[group];
            std::erase(ports, in.port);
            return ports;
        };
        for (const NodeId source : sources)
            dependencies.follow(source, lids + group, exits);
    }
    return dependencies.find_cycle();
}

} // namespace softhfi::fabric
