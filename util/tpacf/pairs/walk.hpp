#pragma once

#include "util/tpacf/pairs/histograms.hpp"
#include "util/tpacf/pairs/tree.hpp"

#include <functional>

namespace softhfi::pairs {

// The pairs that have one point in each tree. If the trees are the same object, each pair of
// different points belongs to the later one's leaf.
struct TreePair {
    const Tree &own; // work is shared out by this one's branches
    const Tree &other;

    [[nodiscard]] bool same() const noexcept { return &own == &other; }
    [[nodiscard]] bool weighted() const noexcept { return own.weighted() || other.weighted(); }
};

// Two nodes whose pairs all lie in the slots from `first_slot` to `last_slot`.
struct NodePair {
    const Node *own;
    const Node *other;
    uint32_t first_slot;
    uint32_t last_slot;
};

inline Sum all_pairs(const Node &a, const Node &b) noexcept {
    return {uint64_t{a.points} * b.points, a.weight * b.weight};
}

// The classic dual tree. It finds a branch's pairs below the last of `edges`, and hands them over
// as nodes that fall in one slot, or else as leaves.
struct Walk {
    TreePair trees;
    Edges edges;
    bool every_pair; // hand over leaves even within a bin, because angles are wanted
    std::function<void(const NodePair &)> on_whole;
    std::function<void(const NodePair &)> on_leaves;

    void from(const Node &branch) const;
    void descend(NodePair pair) const;
};

} // namespace softhfi::pairs
