#include "util/tpacf/pairs/sweep.hpp"

namespace softhfi::pairs {
namespace {

uint32_t *with_room(std::vector<uint32_t> &list, size_t size) {
    if (list.size() < size) [[unlikely]]
        list.resize(2 * size);
    return list.data();
}

} // namespace

void Sweep::start(const Node &branch) {
    branch_ = &branch;
    listed_root_ = nullptr;
    probes_.resize(std::max<size_t>(probes_.size(), branch.end_leaf - branch.first_leaf));
    for (uint32_t leaf = branch.first_leaf; leaf < branch.end_leaf; ++leaf)
        probes_[leaf - branch.first_leaf].prepare(trees_.own, leaf, trees_.weighted());
}

Sum Sweep::below(const Edge &edge, const Node &root) {
    Sum sum;
    if (edge.squared() == 0)
        return sum;
    if (&root != listed_root_ || edge.squared() > listed_below_) {
        sum = list_straddlers(edge, root);
        listed_root_ = &root;
        listed_below_ = sum.pairs == 0 ? edge.squared() : 0;
    }
    if (list_.nodes.empty())
        return sum;

    uint32_t *const found = with_room(found_, list_.x.size());
    for (const Probe &probe : std::span(probes_).first(branch_->end_leaf - branch_->first_leaf)) {
        const uint32_t end_leaf = trees_.same() ? probe.node->first_leaf : UINT32_MAX;
        const size_t count = classify_leaves(*probe.node, edge, list_, end_leaf, found, sum);
        if (count > 0)
            sum += count_below(probe, edge, trees_.other, {found, count}, trees_.weighted());
        if (trees_.same() && root.patch == branch_->patch)
            sum += within(probe, edge);
    }
    return sum;
}

// Returns the pairs of the nodes that are wholly below the edge. Whether a node is cannot be
// predicted, so the loop decides by arithmetic rather than by jumps.
Sum Sweep::list_straddlers(const Edge &edge, const Node &root) {
    const Node *const nodes = trees_.other.nodes().data();
    const Cap cap = branch_->cap;
    const uint32_t first_own = trees_.same() ? branch_->first_leaf : UINT32_MAX;
    const uint32_t end_own = trees_.same() ? branch_->end_leaf : UINT32_MAX;
    const auto bit = [](bool condition) { return static_cast<uint32_t>(condition); };

    uint64_t points = 0;
    double weight = 0;
    size_t leaves = 0;
    with_room(queue_, 1)[0] = static_cast<uint32_t>(&root - nodes);
    for (size_t next = 0, end = 1; next < end;) {
        uint32_t *const queue = with_room(queue_, end + 2 * (end - next));
        uint32_t *const found = with_room(found_, leaves + (end - next));
        for (const size_t level_end = end; next < level_end; ++next) {
            const uint32_t index = queue[next];
            const Node &other = nodes[index];
            const double apart = squared_chord(cap.centre, other.cap.centre);
            const double radii = cap.radius + other.cap.radius;
            const uint32_t whole =
                bit(apart < edge.all_below(radii)) & bit(other.end_leaf <= first_own);
            const uint32_t open =
                bit(apart <= edge.none_beyond(radii)) & bit(other.first_leaf < end_own) & ~whole;
            points += whole * other.points;
            weight += whole * other.weight;
            queue[end] = other.child;
            queue[end + 1] = other.child + 1;
            end += 2 * (open & bit(!other.is_leaf()));
            found[leaves] = index;
            leaves += open & bit(other.is_leaf());
        }
    }
    list_.assign(trees_.other, std::span(found_).first(leaves));
    return {points * branch_->points, weight * branch_->weight};
}

// Against itself, a leaf counts each pair twice and each point once.
Sum Sweep::within(const Probe &probe, const Edge &edge) const noexcept {
    const Node &leaf = *probe.node;
    const auto index = static_cast<uint32_t>(&leaf - trees_.own.nodes().data());
    const Sum square = edge.all_below(2 * leaf.cap.radius) > 0
                           ? all_pairs(leaf, leaf)
                           : count_below(probe, edge, trees_.own, {&index, 1}, trees_.weighted());
    const double twice = square.weight - probe.squared_weights;
    const bool only_rounding = std::abs(twice) <= 0x1p-48 * probe.squared_weights;
    return {(square.pairs - leaf.points) / 2, only_rounding ? 0 : twice / 2};
}

} // namespace softhfi::pairs
