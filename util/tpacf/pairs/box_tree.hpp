#pragma once

#include "util/tpacf/pairs/binning.hpp"
#include "util/tpacf/pairs/order.hpp"

namespace softhfi::pairs {

// A box whose faces are square to the axes.
struct Bounds {
    Vector low, high;

    void include(const Bounds &other) noexcept {
        for (size_t axis = 0; axis < 3; ++axis) {
            low[axis] = std::min(low[axis], other.low[axis]);
            high[axis] = std::max(high[axis], other.high[axis]);
        }
    }

    // The least separation along each axis from the image of `other` that lies `shift` away. It is
    // rounded as Binning::bin_of() rounds, so no pair's is less.
    [[nodiscard]] Vector gap_to(const Bounds &other, const Vector &shift) const noexcept {
        const auto gap = [&](size_t axis) {
            const double apart = std::max((low[axis] - other.high[axis]) - shift[axis],
                                          shift[axis] - (high[axis] - other.low[axis]));
            return (apart + std::abs(apart)) / 2; // a compiler would branch on a maximum with 0
        };
        return {gap(0), gap(1), gap(2)};
    }
};

// A k-d tree of boxes for each patch: for points in space what Tree is for points on the sphere.
// A point's place is its leaf's number times leaf_size, plus its vector lane.
class BoxTree {
public:
    struct Node {
        Bounds bounds;
        uint32_t points;
        uint32_t first_leaf;
        uint32_t child; // the first of two in a row; 0 in a leaf
        uint32_t patch;
    };

    // Idle vector lanes lie beyond every edge.
    struct alignas(64) Leaf {
        std::array<std::array<double, leaf_size>, 3> at;
    };

    // The set has at least one point, and no coordinate beyond greatest_length.
    BoxTree(const PointSet &set, const ThreadPool &pool);

    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] bool weighted() const noexcept { return !weights_.empty(); }
    [[nodiscard]] const Bounds &bounds() const noexcept { return bounds_; }
    [[nodiscard]] std::span<const Node> roots() const noexcept { return {nodes_.data(), roots_}; }
    [[nodiscard]] std::span<const Node> children(const Node &node) const noexcept {
        return {nodes_.data() + node.child, node.child == 0 ? 0U : 2U};
    }
    // The largest subtrees of up to `points` points, which is at least leaf_size.
    [[nodiscard]] std::vector<const Node *> branches(size_t points) const;
    // Appends those that are under one node.
    void list_branches(const Node &node, size_t points, std::vector<const Node *> &list) const;

    [[nodiscard]] std::span<const Node> nodes() const noexcept { return nodes_.all(); }
    [[nodiscard]] std::span<const Leaf> leaves() const noexcept { return leaves_.all(); }
    [[nodiscard]] std::span<const double> weights() const noexcept { return weights_.all(); }

    [[nodiscard]] const Leaf &leaf(uint32_t number) const noexcept { return leaves_[number]; }
    [[nodiscard]] Vector point(uint32_t place) const noexcept {
        const auto &[x, y, z] = leaves_[place / leaf_size].at;
        return {x[place % leaf_size], y[place % leaf_size], z[place % leaf_size]};
    }
    [[nodiscard]] double weight(uint32_t place) const noexcept {
        return weighted() ? weights_[place] : 1;
    }

private:
    void lay_out(Node &node, Run run, uint32_t patch, std::vector<std::pair<Node *, Run>> &leaves);
    void fill_leaf(Node &node, const PointSet &set, std::span<const uint32_t> indices) noexcept;

    size_t size_;
    uint32_t roots_ = 0;
    uint32_t next_node_ = 0;
    Bounds bounds_{};
    Array<Node> nodes_; // the roots come first, and children after their parent
    Array<Leaf> leaves_;
    Array<double> weights_; // by place
};

// The own tree, whose branches are the units of work, and the other. The denser tree's leaves are
// smaller, so fewer points out of reach lie around them.
inline std::pair<const BoxTree &, const BoxTree &> pair_up(const BoxTree &a,
                                                           const BoxTree &b) noexcept {
    return {a.size() >= b.size() ? a : b, a.size() >= b.size() ? b : a};
}

} // namespace softhfi::pairs
