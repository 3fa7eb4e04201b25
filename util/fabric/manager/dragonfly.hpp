#pragma once

#include "util/fabric/manager/sc_change.hpp"
#include "util/fabric/switch/smp.hpp"

namespace softhfi::fabric {

// The rules of routing in a dragonfly, after Kim, Dally, Scott and Abts (ISCA 2008). A packet takes
// its next SC after each global link, so no buffer waits for one that comes earlier on a path:
//
//   minimal                   local 0, global 0, local 1
//   through a third group     local 0, global 0, local 1, global 1, local 2
//   through a third switch    local 0, local 1
//
// Failures can make longer paths, so the manager still checks for credit loops.
class Dragonfly {
public:
    Dragonfly(const Graph &graph, const Groups &groups) : graph_(graph), groups_(groups) {}

    [[nodiscard]] ScChange change(NodeId node, uint8_t in, uint8_t out) const noexcept;
    [[nodiscard]] Ingress ingress(End in) const noexcept;

    // Chooses the destination switch for the calls below.
    void aim_at(NodeId target);
    // Whether a hop lies on a path with the fewest global links, and among those the fewest links.
    [[nodiscard]] bool is_minimal(NodeId from, NodeId to) const noexcept {
        return cost_[to] + hop_cost(from, to) == cost_[from];
    }
    // Whether a packet that is still in its first SC may take a hop, minimal or not.
    [[nodiscard]] bool may_take(Ingress ingress, NodeId from, NodeId to) const noexcept;

private:
    static constexpr unsigned global_cost = max_switches; // more than any path's local links

    [[nodiscard]] unsigned hop_cost(NodeId from, NodeId to) const noexcept {
        return groups_[from] == groups_[to] ? 1 : global_cost;
    }
    [[nodiscard]] bool is_way_out(NodeId from, NodeId to) const noexcept {
        return groups_[from] != groups_[to] && cost_[to] < 2 * global_cost;
    }

    const Graph &graph_;
    const Groups &groups_;
    NodeId target_ = no_node;
    std::vector<unsigned> cost_; // by node, as is the next
    std::vector<bool> has_way_out_;
};

} // namespace softhfi::fabric
