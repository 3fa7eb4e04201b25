// The plain double loop in three dimensions: what the other engines must equal.

#include "util/tpacf/pairs/space_engine.hpp"

#include <mutex>

namespace softhfi::pairs {
namespace {

Vector position(const PointSet &set, size_t i) noexcept {
    return {set.points[i].x, set.points[i].y, set.points[i].z};
}

Bounds bounds_of(const PointSet &set) noexcept {
    Bounds bounds{position(set, 0), position(set, 0)};
    for (size_t i = 1; i < set.size(); ++i)
        bounds.include({position(set, i), position(set, i)});
    return bounds;
}

// The shift to the image of `b` that is nearest to `a`.
Vector nearest_image(const Vector &a, const Vector &b, const std::optional<Vector> &box) noexcept {
    Vector shift{};
    for (size_t axis = 0; box && axis < 3; ++axis)
        if (const double apart = a[axis] - b[axis]; std::abs(apart) > (*box)[axis] / 2)
            shift[axis] = std::copysign((*box)[axis], apart);
    return shift;
}

} // namespace

std::vector<Sum> count_by_reference(const PointSet &a, const PointSet &b,
                                    const SpaceRequest &request, const ThreadPool &pool) {
    const Binning &binning = request.binning;
    check_fit(bounds_of(a), bounds_of(b), binning);
    // The threads share one result, since with patches it can be large.
    Histograms histograms(binning.size() + 1, request.patches);
    std::mutex mutex;
    pool.for_each(a.size(), [&](size_t i, unsigned) {
        if (!request.has_unit(i))
            return;
        request.on_progress(static_cast<double>(i) / static_cast<double>(a.size()));
        const Vector one = position(a, i);
        std::vector<std::pair<size_t, size_t>> partners; // with their bins
        for (size_t j = 0, end = &a == &b ? i : b.size(); j < end; ++j) {
            const Vector two = position(b, j);
            if (const auto bin = binning.bin_of(one, two, nearest_image(one, two, binning.box())))
                partners.emplace_back(j, *bin);
        }
        const std::scoped_lock lock(mutex);
        for (const auto &[j, bin] : partners)
            histograms.add(a.patch(i), b.patch(j), bin + 1, {1, a.weight(i) * b.weight(j)});
    });
    return histograms.bins();
}

} // namespace softhfi::pairs
