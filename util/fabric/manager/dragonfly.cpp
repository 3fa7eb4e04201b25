#include "util/fabric/manager/dragonfly.hpp"

#include <queue>

namespace softhfi::fabric {

Ingress Dragonfly::ingress(End in) const noexcept {
    const End peer = graph_.peer(in);
    if (!graph_.is_switch(peer))
        return Ingress::host;
    return groups_[peer.node] == groups_[in.node] ? Ingress::local : Ingress::global;
}

ScChange Dragonfly::change(NodeId node, uint8_t in, uint8_t out) const noexcept {
    const Ingress from = ingress({node, in});
    const Ingress to = ingress({node, out});
    if (from == Ingress::host || to == Ingress::host)
        return ScChange::first;
    if (from == Ingress::global)
        return ScChange::next;
    return to == Ingress::local ? ScChange::second : ScChange::keep;
}

void Dragonfly::aim_at(NodeId target) {
    target_ = target;
    cost_.assign(graph_.nodes.size(), Graph::unreachable);
    has_way_out_.assign(graph_.nodes.size(), false);
    cost_[target] = 0;
    using Reached = std::pair<unsigned, NodeId>;
    std::priority_queue<Reached, std::vector<Reached>, std::greater<>> nearest;
    for (nearest.emplace(0, target); !nearest.empty();) {
        const Reached reached = nearest.top();
        const NodeId node = reached.second;
        nearest.pop();
        if (reached.first != cost_[node])
            continue;
        graph_.for_each_cable(node, [&](uint8_t, End peer) {
            if (!graph_.is_switch(peer))
                return;
            if (is_way_out(peer.node, node))
                has_way_out_[peer.node] = true;
            if (const unsigned cost = cost_[node] + hop_cost(peer.node, node);
                cost < cost_[peer.node])
                nearest.emplace(cost_[peer.node] = cost, peer.node);
        });
    }
}

// A packet for another group leaves its own at the first or the second switch, for any group that
// has a cable to the target's. A packet for its own group may pass one other switch.
bool Dragonfly::may_take(Ingress ingress, NodeId from, NodeId to) const noexcept {
    if (groups_[from] == groups_[target_])
        return ingress == Ingress::host && cost_[to] <= 1;
    if (groups_[from] == groups_[to])
        return ingress == Ingress::host && has_way_out_[to];
    return is_way_out(from, to);
}

} // namespace softhfi::fabric
