#pragma once

#include "util/tpacf/pairs/array.hpp"
#include "util/tpacf/pairs/geometry.hpp"

#include <cstdint>

namespace softhfi::pairs {

// Points as the host gave them. A patch is a part of the sky for the jackknife, which
// <softhfi/pairs.h> calls a region.
struct PointSet {
    Array<Point> points;
    Array<double> weights;   // empty: all 1
    Array<uint16_t> patches; // empty: all 0

    [[nodiscard]] size_t size() const noexcept { return points.size(); }
    [[nodiscard]] double weight(size_t i) const noexcept {
        return weights.empty() ? 1 : weights[i];
    }
    [[nodiscard]] unsigned patch(size_t i) const noexcept {
        return patches.empty() ? 0 : patches[i];
    }
};

} // namespace softhfi::pairs
