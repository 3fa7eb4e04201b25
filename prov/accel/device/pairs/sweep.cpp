#include "accel/device/pairs/sweep.hpp"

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
    probes_.resize(std::max<size_t>(probes_.size(), branch.end_leaf - branch.first_leaf));
    for (uint32_t leaf = branch.first_leaf; leaf < branch.end_leaf; ++leaf)
        probes_[leaf - branch.first_leaf].prepare(trees_.own, leaf, trees_.weighted());
}

Sum Sweep::below(const Edge &edge, const Node &root) {
    edge_ = &edge;
    sum_ = {};
    with_room(lists_, 1)[0] = static_cast<uint32_t>(&root - trees_.other.nodes().data());
    if (edge.squared() > 0)
        visit(*branch_, 0, 1);
    return sum_;
}

void Sweep::visit(const Node &own, size_t first, size_t end) {
    const size_t new_end = refine(own, first, end);
    if (new_end == end)
        return;
    if (own.is_leaf()) {
        meet_leaves(own, std::span(lists_).first(new_end).subspan(end));
        return;
    }
    for (const Node &child : trees_.own.nodes().subspan(own.child, 2))
        visit(child, end, new_end);
}

// Tests the parent's list against `own`. What is wholly below the edge is counted, and what
// straddles it is split until it is about as small as `own`, and listed from `end` on.
size_t Sweep::refine(const Node &own, size_t first, size_t end) {
    const Node *const nodes = trees_.other.nodes().data();
    const Edge edge = *edge_;
    const Cap cap = own.cap;
    const double split_above = own.is_leaf() ? 0 : cap.radius;
    const uint32_t first_own = trees_.same() ? own.first_leaf : UINT32_MAX;
    const uint32_t end_own = trees_.same() ? own.end_leaf : UINT32_MAX;

    size_t pending = end - first;
    std::copy_n(&lists_[first], pending, with_room(pending_, pending));
    uint64_t points = 0;
    double weight = 0;
    for (size_t next = 0; next < pending;) {
        const size_t round = pending - next;
        uint32_t *const queue = with_room(pending_, pending + 2 * round);
        uint32_t *const list = with_room(lists_, end + round);
        for (const size_t stop = pending; next < stop; ++next) {
            const uint32_t index = queue[next];
            const Node &other = nodes[index];
            const double apart = squared_chord(cap.centre, other.cap.centre);
            const double radii = cap.radius + other.cap.radius;
            const auto bit = [](bool condition) { return static_cast<uint32_t>(condition); };
            const uint32_t whole =
                bit(apart < edge.all_below(radii)) & bit(other.end_leaf <= first_own);
            const uint32_t open =
                bit(apart <= edge.none_beyond(radii)) & bit(other.first_leaf < end_own) & ~whole;
            const uint32_t split = bit(!other.is_leaf()) & bit(other.cap.radius > split_above);
            points += whole * other.points;
            weight += whole * other.weight;
            queue[pending] = other.child;
            queue[pending + 1] = other.child + 1;
            pending += 2 * (open & split);
            list[end] = index;
            end += open & ~split;
        }
    }
    sum_ += {points * own.points, weight * own.weight};
    return end;
}

void Sweep::meet_leaves(const Node &own, std::span<uint32_t> others) {
    const Probe &probe = probes_[own.first_leaf - branch_->first_leaf];
    if (trees_.same()) {
        const auto index = static_cast<uint32_t>(&own - trees_.own.nodes().data());
        if (const auto self = std::ranges::find(others, index); self != others.end()) {
            std::swap(*self, others.back());
            // This counts each pair twice, and each point with itself.
            const Sum square =
                count_below(probe, *edge_, trees_.own, others.last(1), trees_.weighted());
            sum_ += {(square.pairs - own.points) / 2, (square.weight - probe.squared_weights) / 2};
            others = others.first(others.size() - 1);
        }
    }
    if (!others.empty())
        sum_ += count_below(probe, *edge_, trees_.other, others, trees_.weighted());
}

} // namespace softhfi::pairs
