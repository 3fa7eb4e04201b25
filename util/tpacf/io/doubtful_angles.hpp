#pragma once

// Signs that coordinates without a unit, which were taken for degrees, are in some other unit.

#include "util/tpacf/io/catalogue.hpp"

#include <algorithm>

namespace softhfi::tpacf {

// In degrees, from -180 to 180.
inline double signed_ra_of(const Point &point) noexcept {
    return std::atan2(point.y, point.x) / degrees.radians();
}

// True if the numbers could all be radians. Nobody writes those as whole numbers.
inline bool may_be_radians(std::span<const Point> points) {
    const auto dec_of = [](const Point &point) { return std::asin(point.z) / degrees.radians(); };
    const auto in_range = [&](const Point &point) {
        return std::abs(signed_ra_of(point)) < 6.284 && std::abs(dec_of(point)) < 1.571;
    };
    const auto is_whole = [&](const Point &point) {
        return std::abs(std::remainder(signed_ra_of(point), 1)) < 1e-9 &&
               std::abs(std::remainder(dec_of(point), 1)) < 1e-9;
    };
    return std::ranges::all_of(points, in_range) && !std::ranges::all_of(points, is_whole);
}

inline bool has_ra_within_24(std::span<const Point> points) {
    const double slope = std::tan(24.000001 * degrees.radians());
    return std::ranges::all_of(points,
                               [&](const Point &p) { return p.y >= 0 && p.y <= slope * p.x; });
}

// True if the RAs run from 0 to 24 and no further, as those of the whole sky do in hours.
inline bool may_be_hours(std::span<const Point> points) {
    if (points.size() < 50 || !has_ra_within_24(points))
        return false;
    const auto [west, east] = std::ranges::minmax(points, {}, signed_ra_of);
    return signed_ra_of(west) < 1 && signed_ra_of(east) > 23;
}

} // namespace softhfi::tpacf
