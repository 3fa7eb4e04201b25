#include "util/tpacf/pairs/tree.hpp"

#include <numeric>
#include <ranges>

namespace softhfi::pairs {
namespace {

constexpr uint32_t branch_leaves = 16;
constexpr double far_away = 1e3;

constexpr Lanes<double> unit_weights = [] {
    Lanes<double> weights{};
    weights.fill(1);
    return weights;
}();

// The point of the sphere that lies over the middle of the box around some points.
Point middle_of(auto &&points) noexcept {
    Point low = points[0];
    Point high = low;
    for (const Point point : points) {
        low = {std::min(low.x, point.x), std::min(low.y, point.y), std::min(low.z, point.z)};
        high = {std::max(high.x, point.x), std::max(high.y, point.y), std::max(high.z, point.z)};
    }
    const Point sum{low.x + high.x, low.y + high.y, low.z + high.z};
    const double length = std::sqrt(squared_chord(sum, {}));
    return length < 1e-3 ? points[0] : Point{sum.x / length, sum.y / length, sum.z / length};
}

} // namespace

Tree::Tree(const PointSet &set, const ThreadPool &pool) : size_(set.size()) {
    const Order order(set, pool);
    size_t leaves = 0;
    for (const Run &run : order.patches) {
        leaves += run.leaves();
        roots_ += run.count > 0 ? 1 : 0;
    }
    nodes_ = Array<Node>(2 * leaves - roots_);
    leaves_ = Array<Leaf>(leaves);
    sketches_ = Array<Sketch>(leaves);
    weights_ = Array<Lanes<double>>(set.weights.empty() ? 0 : leaves);

    std::vector<Run> leaf_runs;
    next_node_ = roots_;
    for (uint32_t patch = 0, root = 0; patch < order.patches.size(); ++patch) {
        if (order.patches[patch].count > 0) {
            lay_out(root, order.patches[patch], patch, leaf_runs);
            list_branches(root++);
        }
    }
    pool.for_each_in_blocks(leaves, [&](uint32_t leaf) {
        const Run run = leaf_runs[leaf];
        // The next leaf's points lie anywhere in the input.
        const Run next = leaf_runs[std::min<size_t>(leaf + 1, leaves - 1)];
        for (const uint32_t index : order.indices.all().subspan(next.first, next.count)) {
            __builtin_prefetch(&set.points[index].x);
            __builtin_prefetch(&set.points[index].z);
        }
        fill_leaf(leaf, set, order.indices.all().subspan(run.first, run.count));
    });
    pool.for_each_in_blocks(nodes_.size(), [&](uint32_t index) {
        if (!nodes_[index].is_leaf())
            enclose(nodes_[index]);
    });
}

const Lanes<double> &Tree::weights_of(uint32_t leaf) const noexcept {
    return weighted() ? weights_[leaf] : unit_weights;
}

void Tree::lay_out(uint32_t index, Run run, uint32_t patch, std::vector<Run> &leaf_runs) {
    const auto first = static_cast<uint32_t>(leaf_runs.size());
    Node &node = nodes_[index];
    node = {
        .points = run.count, .first_leaf = first, .end_leaf = first + run.leaves(), .patch = patch};
    if (run.leaves() == 1) {
        leaf_runs.push_back(run);
        leaf_nodes_.push_back(index);
        return;
    }
    node.child = std::exchange(next_node_, next_node_ + 2);
    const auto [left, right] = run.halves();
    lay_out(node.child, left, patch, leaf_runs);
    lay_out(node.child + 1, right, patch, leaf_runs);
}

void Tree::list_branches(uint32_t index) {
    const Node &node = nodes_[index];
    if (node.end_leaf - node.first_leaf <= branch_leaves) {
        branches_.push_back(index);
        return;
    }
    list_branches(node.child);
    list_branches(node.child + 1);
}

void Tree::fill_leaf(uint32_t leaf, const PointSet &set, std::span<const uint32_t> indices) {
    Lanes<Point> points;
    points.fill({far_away, far_away, far_away});
    for (size_t lane = 0; lane < indices.size(); ++lane)
        points[lane] = set.points[indices[lane]];

    Node &node = nodes_[leaf_nodes_[leaf]];
    const Point centre = middle_of(std::span(points).first(indices.size()));
    double furthest = 0;
    for (size_t lane = 0; lane < indices.size(); ++lane)
        furthest = std::max(furthest, squared_chord(centre, points[lane]));
    node.cap = {centre, std::sqrt(furthest) + slack};

    Leaf &exact = leaves_[leaf];
    Sketch &sketch = sketches_[leaf];
    for (size_t lane = 0; lane < leaf_size; ++lane) {
        const Point point = points[lane];
        exact.x[lane] = point.x;
        exact.y[lane] = point.y;
        exact.z[lane] = point.z;
        sketch.x[lane] = static_cast<float>(point.x - centre.x);
        sketch.y[lane] = static_cast<float>(point.y - centre.y);
        sketch.z[lane] = static_cast<float>(point.z - centre.z);
    }

    node.weight = node.points;
    if (weighted()) {
        for (size_t lane = 0; lane < indices.size(); ++lane)
            weights_[leaf][lane] = set.weights[indices[lane]];
        node.weight = std::reduce(weights_[leaf].begin(), weights_[leaf].end());
    }
}

// Fits the cap to the node's leaves. Fitting it to the two children would make it looser at every
// level.
void Tree::enclose(Node &node) const noexcept {
    const auto leaves = std::span(leaf_nodes_).first(node.end_leaf).subspan(node.first_leaf);
    const Point centre = middle_of(
        leaves | std::views::transform([&](uint32_t index) { return nodes_[index].cap.centre; }));
    double radius = 0;
    double weight = 0;
    for (const uint32_t index : leaves) {
        const Cap &cap = nodes_[index].cap;
        radius = std::max(radius, std::sqrt(squared_chord(centre, cap.centre)) + cap.radius);
        weight += nodes_[index].weight;
    }
    node.cap = {centre, radius};
    node.weight = weight;
}

} // namespace softhfi::pairs
