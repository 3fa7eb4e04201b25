#pragma once

#include "accel/device/pairs/walk.hpp"

namespace softhfi::pairs {

// The vector code. Highway picks the instruction set at run time.

// Adds each pair of two leaves that is below the last edge to its slot.
void bin_leaves(const TreePair &trees, const NodePair &pair, Edges edges, bool angles,
                std::span<Sum> slots) noexcept;

// A leaf, made ready to have many points held against it.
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
