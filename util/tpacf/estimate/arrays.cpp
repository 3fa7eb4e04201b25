#include "util/tpacf/estimate/arrays.hpp"

#include <algorithm>

namespace softhfi::tpacf {

Catalogue Arrays::catalogue(bool on_sky) const {
    Catalogue copy{.points = {points.begin(), points.end()},
                   .weights = {weights.begin(), weights.end()},
                   .patches = {patches.begin(), patches.end()}};
    if (on_sky)
        std::ranges::transform(points, copy.points.begin(), direction_of);
    return copy;
}

Point direction_of(const Point &point) noexcept {
    const double length = std::hypot(point.x, point.y, point.z);
    if (length == 0)
        return {1, 0, 0};
    // A unit vector stays as it is, so that its pairs are those that the command finds.
    return std::abs(length - 1) < 1e-15
               ? point
               : Point{point.x / length, point.y / length, point.z / length};
}

} // namespace softhfi::tpacf
