#include "util/tpacf/pairs/walk.hpp"

namespace softhfi::pairs {

void Walk::from(const Node &branch) const {
    for (const Node &root : trees.other.roots())
        descend({&branch, &root, 0, static_cast<uint32_t>(edges.size())});
}

void Walk::descend(NodePair pair) const {
    const Node &own = *pair.own;
    const Node &other = *pair.other;
    if (trees.same() && other.first_leaf >= own.end_leaf)
        return;

    const double apart = squared_chord(own.cap.centre, other.cap.centre);
    const double radii = own.cap.radius + other.cap.radius;
    if (apart > edges.back().none_beyond(radii))
        return;
    const Edges open = edges.first(pair.last_slot).subspan(pair.first_slot);
    const auto first = std::ranges::partition_point(
        open, [&](const Edge &edge) { return apart > edge.none_beyond(radii); });
    const auto last = std::partition_point(
        first, open.end(), [&](const Edge &edge) { return apart >= edge.all_below(radii); });
    pair.first_slot = static_cast<uint32_t>(first - edges.begin());
    pair.last_slot = static_cast<uint32_t>(last - edges.begin());

    const bool overlap = trees.same() && other.end_leaf > own.first_leaf;
    if (first == last && !overlap && (!every_pair || pair.last_slot == 0)) {
        on_whole(pair);
    } else if (own.is_leaf() && other.is_leaf()) {
        on_leaves(pair);
    } else if (other.is_leaf() || (!own.is_leaf() && own.cap.radius > other.cap.radius)) {
        for (const Node &child : trees.own.nodes().subspan(own.child, 2))
            descend({&child, &other, pair.first_slot, pair.last_slot});
    } else {
        for (const Node &child : trees.other.nodes().subspan(other.child, 2))
            descend({&own, &child, pair.first_slot, pair.last_slot});
    }
}

} // namespace softhfi::pairs
