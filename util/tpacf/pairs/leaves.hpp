#pragma once

#include "util/tpacf/pairs/walk.hpp"

namespace softhfi::pairs {

// The vector code. Highway picks the instruction set at run time.

// Adds each pair of two leaves that is below the last edge to its slot.
void bin_leaves(const TreePair &trees, const NodePair &pair, Edges edges, bool angles,
                std::span<Sum> slots) noexcept;

// Leaves in columns, which are padded to whole vectors.
struct LeafList {
    void assign(const Tree &tree, std::span<const uint32_t> indices);

    std::vector<uint32_t> nodes;
    std::vector<double> x, y, z, radius, points, weight, leaf;
};

// Looks at the listed leaves whose numbers are below `end_leaf`. Those wholly below the edge from
// `own` are added to `whole`. Those that straddle it are counted, and their nodes go to `open`,
// which needs room for the padded list.
size_t classify_leaves(const Node &own, const Edge &edge, const LeafList &list, uint32_t end_leaf,
                       uint32_t *open, Sum &whole) noexcept;

// A leaf with precomputed terms, so that many points can be compared with it quickly.
struct Probe {
    void prepare(const Tree &tree, uint32_t leaf, bool weighted) noexcept;

    const Node *node;
    const Leaf *exact;
    // For point b of the sketch: -2b, and |b|^2.
    std::array<std::array<float, 4>, leaf_size> terms;
    // The weight of any set of points, by the four bytes of its mask.
    std::array<std::array<double, 256>, leaf_size / 8> subset_weights;
    double squared_weights;
};

// The pairs below `edge` between the probe and the listed nodes of `tree`, which are leaves.
Sum count_below(const Probe &probe, const Edge &edge, const Tree &tree,
                std::span<const uint32_t> leaves, bool weighted) noexcept;

} // namespace softhfi::pairs
