#include "fabric/manager/routing.hpp"

#include <utility>

namespace softhfi::fabric {
namespace {

// A channel is a trunk with one of a virtual fabric's two SCs. It depends on each channel that its
// packets may take next. All virtual fabrics follow the same routes, so one stands for all.
class Dependencies {
public:
    Dependencies(const Graph &graph, const Torus *sc_changes)
        : graph_(graph), sc_changes_(sc_changes), first_(graph.nodes.size()) {
        for (NodeId node = 0; node < graph.nodes.size(); ++node) {
            first_[node] = static_cast<uint32_t>(channels_.size());
            if (graph.nodes[node].is_switch)
                for (unsigned index = 0; index < 2 * graph.nodes[node].peers.size(); ++index)
                    channels_.push_back({{node, static_cast<uint8_t>(index / 2)}});
        }
    }

    // Follows a LID from a switch with hosts, until the way is one that the LID has taken before.
    void follow(const Routes &routes, NodeId source, uint32_t lid) {
        Channel *held = nullptr;
        bool second = false;
        for (End in{source, 0}; graph_.is_switch(in);) {
            const End out{in.node, routes.tables[in.node].forwarding[lid]};
            if (!graph_.is_switch(graph_.peer(out)))
                return;
            if (sc_changes_ != nullptr) {
                const Torus::Change change = sc_changes_->change(in.node, in.port, out.port);
                second = change == Torus::Change::keep ? second : change == Torus::Change::second;
            }
            const uint32_t wanted = first_[out.node] + 2U * out.port + (second ? 1 : 0);
            if (held != nullptr && std::ranges::find(held->next, wanted) == held->next.end())
                held->next.push_back(wanted);
            held = &channels_[wanted];
            if (std::exchange(held->last_lid, lid) == lid)
                return;
            in = graph_.peer(out);
        }
    }

    // Depth first, using up the dependencies as it goes.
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
        uint32_t last_lid = UINT32_MAX;
        bool on_path = false;
        std::vector<uint32_t> next;
    };

    const Graph &graph_;
    const Torus *sc_changes_;
    std::vector<uint32_t> first_; // each node's first channel
    std::vector<Channel> channels_;
};

} // namespace

std::vector<End> find_credit_loop(const Graph &graph, const Routes &routes,
                                  const Torus *sc_changes) {
    std::vector<NodeId> sources;
    for (const Graph::Node &node : graph.nodes)
        if (!node.is_switch && node.ports() > 0 && node.peers[1])
            sources.push_back(node.peers[1].node);
    if (sources.empty())
        return {};
    std::ranges::sort(sources);
    sources.erase(std::unique(sources.begin(), sources.end()), sources.end());

    Dependencies dependencies(graph, sc_changes);
    for (uint32_t lid = 0; lid < routes.tables[sources.front()].forwarding.size(); ++lid)
        for (const NodeId source : sources)
            dependencies.follow(routes, source, lid);
    return dependencies.find_cycle();
}

} // namespace softhfi::fabric
