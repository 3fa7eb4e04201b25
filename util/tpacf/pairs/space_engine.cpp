#include "util/tpacf/pairs/space_engine.hpp"

#include "util/tpacf/pairs/refuse.hpp"

namespace softhfi::pairs {

void SpaceRequest::check_size() const {
    if (patches > most_patches)
        refuse("there are {} regions, and the limit is {}", patches, most_patches);
    if (binning.size() * patches > most_cells)
        refuse("there are {} bins in each of {} regions, and the limit is {} in all",
               binning.size(), patches, most_cells);
}

std::vector<Sum> SpaceRequest::empty_result() const {
    const size_t cells = (1 + 2 * patches) * binning.size();
    std::vector<Sum> sums;
    sums.reserve(cells);
    ask_for_huge_pages(sums.data(), cells * sizeof(Sum));
    sums.resize(cells);
    return sums;
}

// The units depend on the tree alone. They are small enough that each slice has some, and no
// smaller, since the leaves of a branch find most of their neighbours in the cache.
std::vector<const BoxTree::Node *> SpaceRequest::share_of(const BoxTree &own) const {
    const auto all = own.branches(std::clamp<size_t>(own.size() / slice_count, leaf_size, 512));
    std::vector<const BoxTree::Node *> share;
    for (size_t unit = 0; unit < all.size(); ++unit)
        if (has_unit(unit))
            share.push_back(all[unit]);
    return share;
}

std::vector<Branches> runs_of(Branches share, size_t points) {
    std::vector<Branches> runs;
    while (!share.empty()) {
        size_t count = 0;
        for (size_t taken = 0;
             taken < points && count < share.size() && share[count]->patch == share[0]->patch;)
            taken += share[count++]->points;
        runs.push_back(share.first(count));
        share = share.subspan(count);
    }
    return runs;
}

Bounds bounds_of(Branches run) noexcept {
    Bounds bounds = run[0]->bounds;
    for (const BoxTree::Node *branch : run)
        bounds.include(branch->bounds);
    return bounds;
}

std::vector<Vector> images_near(const Bounds &own, const Bounds &other, const Binning &binning) {
    const int most = binning.box() ? 1 : 0;
    const Vector sides = binning.box().value_or(Vector{});
    std::vector<Vector> shifts;
    for (int x = -most; x <= most; ++x)
        for (int y = -most; y <= most; ++y)
            for (int z = -most; z <= most; ++z)
                if (const Vector shift{x * sides[0], y * sides[1], z * sides[2]};
                    binning.within_reach(own.gap_to(other, shift)))
                    shifts.push_back(shift);
    return shifts;
}

void check_points(const PointSet &set) {
    if (set.size() > most_points)
        refuse("a catalogue has {} points, and the limit is {}", set.size(), most_points);
    for (size_t i = 0; i < set.size(); ++i) {
        const auto [x, y, z] = set.points[i];
        for (const double value : {x, y, z, set.weight(i)})
            if (!(std::abs(value) <= greatest_length))
                refuse("point {} has a coordinate or weight of {}, and the limit is {}", i, value,
                       greatest_length);
    }
}

// Points that spread wider than the box are more likely in other units than meant to be wrapped.
void check_fit(Bounds bounds, const Bounds &other, const Binning &binning) {
    bounds.include(other);
    for (size_t axis = 0; binning.box() && axis < 3; ++axis)
        if (const double side = (*binning.box())[axis]; bounds.high[axis] - bounds.low[axis] > side)
            refuse("the points do not fit in the box: {} runs from {} to {}, and the side is {}. "
                   "If the box is right, wrap the points into it",
                   "xyz"[axis], bounds.low[axis], bounds.high[axis], side);
}

std::vector<Sum> count_in_space(const PointSet &a, const PointSet &b, const SpaceRequest &request,
                                const ThreadPool &pool) {
    request.check_size();
    const auto check = [&](const PointSet &set) {
        check_points(set);
        for (size_t i = 0; i < set.patches.size(); ++i)
            if (set.patch(i) >= std::max<size_t>(request.patches, 1))
                refuse("point {} is in region {}, and there are {}", i, set.patch(i),
                       request.patches);
    };
    check(a);
    if (&a != &b)
        check(b);
    if (a.size() == 0 || b.size() == 0)
        return request.empty_result();

    const BoxTree one(a, pool);
    request.on_progress(0);
    std::optional<BoxTree> two;
    return count_on_cpu(one, &a == &b ? one : two.emplace(b, pool), request, pool);
}

} // namespace softhfi::pairs
