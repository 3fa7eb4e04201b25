#pragma once

#include "util/tpacf/pairs/order.hpp"

#include <array>

namespace softhfi::pairs {

// A value for each point of a leaf, one to a vector lane.
template <class T> using Lanes = std::array<T, leaf_size>;

// A leaf's points, exactly. Idle vector lanes are far off the sphere, beyond every edge.
struct alignas(64) Leaf {
    Lanes<double> x, y, z;

    [[nodiscard]] Point point(size_t lane) const noexcept { return {x[lane], y[lane], z[lane]}; }
};

// The same points in single precision, measured from the leaf's centre.
struct alignas(64) Sketch {
    Lanes<float> x, y, z;
};

struct alignas(64) Node {
    Cap cap;
    double weight;
    uint32_t points;
    uint32_t first_leaf;
    uint32_t end_leaf;
    uint32_t child; // the first of two in a row; 0 in a leaf
    uint32_t patch;

    [[nodiscard]] bool is_leaf() const noexcept { return child == 0; }
};

// A k-d tree of caps for each patch, so that all of a node's pairs go to one row of the result.
class Tree {
public:
    Tree(const PointSet &set, const ThreadPool &pool);

    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] bool weighted() const noexcept { return !weights_.empty(); }
    [[nodiscard]] std::span<const Node> nodes() const noexcept { return nodes_.all(); }
    [[nodiscard]] std::span<const Node> roots() const noexcept { return nodes().first(roots_); }
    // Small subtrees that hold each point once: the units of work.
    [[nodiscard]] std::span<const uint32_t> branches() const noexcept { return branches_; }

    [[nodiscard]] std::span<const Leaf> leaves() const noexcept { return leaves_.all(); }
    [[nodiscard]] std::span<const Sketch> sketches() const noexcept { return sketches_.all(); }
    [[nodiscard]] std::span<const Lanes<double>> weights() const noexcept { return weights_.all(); }
    [[nodiscard]] const Lanes<double> &weights_of(uint32_t leaf) const noexcept;
    [[nodiscard]] const Node &node_of(uint32_t leaf) const noexcept {
        return nodes_[leaf_nodes_[leaf]];
    }

private:
    void lay_out(uint32_t index, Run run, uint32_t patch, std::vector<Run> &leaf_runs);
    void list_branches(uint32_t index);
    void fill_leaf(uint32_t leaf, const PointSet &set, std::span<const uint32_t> indices);
    void enclose(Node &node) const noexcept;

    size_t size_;
    uint32_t roots_ = 0;
    uint32_t next_node_ = 0;
    Array<Node> nodes_; // the roots come first
    Array<Leaf> leaves_;
    Array<Sketch> sketches_;
    Array<Lanes<double>> weights_; // zero in idle lanes
    std::vector<uint32_t> leaf_nodes_;
    std::vector<uint32_t> branches_;
};

} // namespace softhfi::pairs
