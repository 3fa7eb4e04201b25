#include "util/tpacf/estimate/box_grid.hpp"

#include "util/tpacf/failure.hpp"

#include <softhfi/pairs.h>

namespace softhfi::tpacf {

BoxGrid::BoxGrid(const pairs::Vector &box, unsigned count) : box_(box) {
    if (count < 2 || count > SOFTHFI_PAIRS_MAX_REGIONS)
        fail("a jackknife needs from 2 to {} regions, and not {}", SOFTHFI_PAIRS_MAX_REGIONS,
             count);
    for (const double side : box)
        if (!(side >= pairs::least_edge && side <= pairs::greatest_length))
            fail("the box's sides must be from {} to {}, and one is {}", pairs::least_edge,
                 pairs::greatest_length, side);
    double least_surface = HUGE_VAL;
    for (unsigned x = 1; x <= count; ++x) {
        for (unsigned y = 1; x * y <= count; ++y) {
            const unsigned z = count / (x * y);
            const double surface = x / box[0] + y / box[1] + z / box[2];
            // Of shapes that differ only by rounding, the first is kept.
            if (x * y * z == count && surface < least_surface * (1 - 1e-12)) {
                least_surface = surface;
                shape_ = {x, y, z};
            }
        }
    }
}

uint16_t BoxGrid::of(const Point &point) const noexcept {
    const pairs::Vector place = place_of(point);
    size_t patch = 0;
    for (size_t axis = 0; axis < 3; ++axis)
        patch = patch * shape_[axis] + static_cast<size_t>(place[axis]);
    return static_cast<uint16_t>(patch);
}

pairs::Vector BoxGrid::place_of(const Point &point) const noexcept {
    pairs::Vector place{point.x, point.y, point.z};
    for (size_t axis = 0; axis < 3; ++axis) {
        const double turns = place[axis] / box_[axis];
        // Just below 0, the difference rounds to 1.
        place[axis] =
            std::min(turns - std::floor(turns), 1 - 1e-15) * static_cast<double>(shape_[axis]);
    }
    return place;
}

} // namespace softhfi::tpacf
