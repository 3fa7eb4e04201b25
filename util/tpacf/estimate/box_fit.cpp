#include "util/tpacf/estimate/box_fit.hpp"

#include "util/tpacf/failure.hpp"

#include <algorithm>

namespace softhfi::tpacf {

void BoxFit::add(std::span<const Point> points, std::string_view name) {
    if (!box_ || points.empty())
        return;
    constexpr std::array coordinates{&Point::x, &Point::y, &Point::z};
    for (size_t axis = 0; axis < 3; ++axis) {
        const auto coordinate = coordinates[axis];
        const auto [first, last] = std::ranges::minmax(points, {}, coordinate);
        const Range own{first.*coordinate, last.*coordinate};
        const Range before = ranges_[axis];
        const Range all{std::min(before.low, own.low), std::max(before.high, own.high)};
        const double side = (*box_)[axis];
        if (all.high - all.low > side)
            fail("the points do not fit in the box: {} runs from {} to {} in {}{}, and the side is "
                 "{}. If the box is right, wrap the points into it",
                 "xyz"[axis], own.low, own.high, name,
                 own.high - own.low > side
                     ? ""
                     : fmt::format(" but from {} to {} in the rest", before.low, before.high),
                 side);
        ranges_[axis] = all;
    }
}

} // namespace softhfi::tpacf
