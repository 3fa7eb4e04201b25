#pragma once

#include "util/tpacf/pairs/array.hpp"
#include "util/tpacf/pairs/geometry.hpp"

#include <cstdint>

namespace softhfi::pairs {

// Points as the host gave them.
struct PointSet {
    Array<Point> points;
    Array<double> weights;   // empty: all 1
    Array<uint16_t> regions; // empty: all 0

    [[nodiscard]] size_t size() const noexcept { return points.size(); }
    [[nodiscard]] double weight(size_t i) const noexcept {
        return weights.empty() ? 1 : weights[i];
    }
    [[nodiscard]] unsigned region(size_t i) const noexcept {
        return regions.empty() ? 0 : regions[i];
    }
};

} // namespace softhfi::pairs
