#include "util/tpacf/estimate/neighbours.hpp"

#include <algorithm>
#include <utility>

namespace softhfi::tpacf {

NeighbourTree::NeighbourTree(Sample sample) : points_(std::move(sample)) {
    points_.erase(std::ranges::unique(points_, {}, &SampledPoint::hash).begin(), points_.end());
    axes_.resize(points_.size(), &Point::x);
    build(0, points_.size());
}

void NeighbourTree::build(size_t first, size_t end) {
    if (end - first < 2)
        return;
    const std::span range = std::span(points_).subspan(first, end - first);
    const size_t middle = first + range.size() / 2;
    double widest = 0;
    for (const auto axis : {&Point::x, &Point::y, &Point::z}) {
        double low = INFINITY;
        double high = -low;
        for (size_t i = 0; i < range.size(); i += 1 + range.size() / 32) {
            low = std::min(low, range[i].point.*axis);
            high = std::max(high, range[i].point.*axis);
        }
        if (high - low > widest) {
            widest = high - low;
            axes_[middle] = axis;
        }
    }
    std::ranges::nth_element(range, range.begin() + std::ssize(range) / 2, {},
                             [axis = axes_[middle]](const auto &one) { return one.point.*axis; });
    build(first, middle);
    build(middle + 1, end);
}

NeighbourTree::Neighbours NeighbourTree::nearest(const Point &position, bool others_only) const {
    Search search{position, others_only, {}};
    visit(0, points_.size(), search);
    return search.found;
}

void NeighbourTree::visit(size_t first, size_t end, Search &search) const {
    if (first == end)
        return;
    const size_t middle = first + (end - first) / 2;
    const SampledPoint &own = points_[middle];
    const double offset = search.position.*axes_[middle] - own.point.*axes_[middle];
    const std::array<std::pair<size_t, size_t>, 2> sides{{{first, middle}, {middle + 1, end}}};
    const size_t near = offset < 0 ? 0 : 1;
    visit(sides[near].first, sides[near].second, search);
    if (offset * offset >= search.found.back().squared_chord)
        return;

    Neighbour candidate{own.point.squared_chord_to(search.position), &own};
    if (candidate.squared_chord > 0 || !search.others_only)
        for (Neighbour &neighbour : search.found)
            if (candidate.squared_chord < neighbour.squared_chord)
                std::swap(candidate, neighbour);
    visit(sides[1 - near].first, sides[1 - near].second, search);
}

} // namespace softhfi::tpacf
