#pragma once

#include "util/tpacf/io/catalogue.hpp"

#include <fmt/format.h>

namespace softhfi::tpacf {

inline double dot(const Point &a, const Point &b) noexcept {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

inline Point plus(const Point &a, double times, const Point &b) noexcept {
    return {a.x + times * b.x, a.y + times * b.y, a.z + times * b.z};
}

inline Point cross(const Point &a, const Point &b) noexcept {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// For a bin's edge. Half a turn is infinite, so that antipodes fall below it.
inline double squared_chord_of(double angle, Unit unit) noexcept {
    const double chord = 2 * std::sin(angle * unit.radians() / 2);
    return angle >= unit.half_turn * (1 - 1e-14) ? INFINITY : chord * chord;
}

// In degrees.
struct SkyPosition {
    double ra, dec;

    // The RA is from 0 to 360. The direction may have any length.
    static SkyPosition of(const Point &direction) noexcept {
        const double ra = std::atan2(direction.y, direction.x) / degrees.radians();
        return {ra < 0 ? ra + 360 : ra,
                std::atan2(direction.z, std::hypot(direction.x, direction.y)) / degrees.radians()};
    }

    [[nodiscard]] Point point() const noexcept {
        return Point::at(ra * degrees.radians(), dec * degrees.radians());
    }
};

inline std::string describe_position(const Point &point) {
    const auto [ra, dec] = SkyPosition::of(point);
    return fmt::format("RA {:.2f}, declination {:.2f}", ra, dec);
}

} // namespace softhfi::tpacf
