#include "util/tpacf/pairs/box_tree.hpp"

namespace softhfi::pairs {

BoxTree::BoxTree(const PointSet &set, const ThreadPool &pool) : size_(set.size()) {
    const Order order(set, pool, set.points[0]);
    std::vector<uint32_t> patches;
    size_t leaf_count = 0;
    for (uint32_t patch = 0; patch < order.patches.size(); ++patch) {
        leaf_count += order.patches[patch].leaves();
        if (order.patches[patch].count > 0)
            patches.push_back(patch);
    }
    next_node_ = roots_ = static_cast<uint32_t>(patches.size());
    nodes_ = Array<Node>(2 * leaf_count - roots_);
    leaves_ = Array<Leaf>(leaf_count);
    weights_ = Array<double>(set.weights.empty() ? 0 : leaf_count * leaf_size);

    std::vector<std::pair<Node *, Run>> leaves;
    for (uint32_t root = 0; root < roots_; ++root)
        lay_out(nodes_[root], order.patches[patches[root]], patches[root], leaves);
    pool.for_each_in_blocks(leaf_count, [&](size_t leaf) {
        const auto [node, run] = leaves[leaf];
        fill_leaf(*node, set, order.indices.all().subspan(run.first, run.count));
    });
    for (size_t index = nodes_.size(); index-- > 0;) {
        if (Node &node = nodes_[index]; node.child != 0) {
            node.bounds = nodes_[node.child].bounds;
            node.bounds.include(nodes_[node.child + 1].bounds);
        }
    }
    bounds_ = nodes_[0].bounds;
    for (const Node &root : roots())
        bounds_.include(root.bounds);
}

void BoxTree::lay_out(Node &node, Run run, uint32_t patch,
                      std::vector<std::pair<Node *, Run>> &leaves) {
    node = {
        .points = run.count, .first_leaf = static_cast<uint32_t>(leaves.size()), .patch = patch};
    if (run.leaves() == 1) {
        leaves.emplace_back(&node, run);
        return;
    }
    node.child = std::exchange(next_node_, next_node_ + 2);
    lay_out(nodes_[node.child], run.halves().first, patch, leaves);
    lay_out(nodes_[node.child + 1], run.halves().second, patch, leaves);
}

void BoxTree::fill_leaf(Node &node, const PointSet &set,
                        std::span<const uint32_t> indices) noexcept {
    auto &at = leaves_[node.first_leaf].at;
    for (auto &column : at)
        column.fill(1e6 * greatest_length);
    for (size_t lane = 0; lane < indices.size(); ++lane) {
        const Point &point = set.points[indices[lane]];
        at[0][lane] = point.x;
        at[1][lane] = point.y;
        at[2][lane] = point.z;
        if (weighted())
            weights_[node.first_leaf * leaf_size + lane] = set.weights[indices[lane]];
    }
    for (size_t axis = 0; axis < 3; ++axis) {
        const auto [low, high] = std::ranges::minmax(std::span(at[axis]).first(indices.size()));
        node.bounds.low[axis] = low;
        node.bounds.high[axis] = high;
    }
}

std::vector<const BoxTree::Node *> BoxTree::branches(size_t points) const {
    std::vector<const Node *> list;
    for (const Node &root : roots())
        list_branches(root, points, list);
    return list;
}

void BoxTree::list_branches(const Node &node, size_t points,
                            std::vector<const Node *> &list) const {
    if (node.points <= points)
        list.push_back(&node);
    else
        for (const Node &child : children(node))
            list_branches(child, points, list);
}

} // namespace softhfi::pairs
