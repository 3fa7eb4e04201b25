#pragma once

#include "util/tpacf/io/catalogue.hpp"

namespace softhfi::tpacf {

// A catalogue in the caller's memory. Its numbers are finite.
struct Arrays {
    std::span<const Point> points;
    std::span<const double> weights;   // or none
    std::span<const uint16_t> patches; // or none

    [[nodiscard]] double weight(size_t row) const noexcept {
        return weights.empty() ? 1 : weights[row];
    }

    // A copy. If `on_sky`, it has each point's direction from the origin.
    [[nodiscard]] Catalogue catalogue(bool on_sky) const;
};

// The origin is given the direction of the x axis.
Point direction_of(const Point &point) noexcept;

} // namespace softhfi::tpacf
