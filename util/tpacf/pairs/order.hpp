#pragma once

#include "util/tpacf/pairs/point_set.hpp"
#include "util/tpacf/pairs/thread_pool.hpp"

#include <utility>
#include <vector>

namespace softhfi::pairs {

constexpr uint32_t leaf_size = 32;

// Consecutive places in an Order.
struct Run {
    uint32_t first = 0;
    uint32_t count = 0;

    [[nodiscard]] uint32_t leaves() const noexcept { return (count + leaf_size - 1) / leaf_size; }

    // The first half is whole leaves, so that only a patch's last leaf has idle vector lanes.
    [[nodiscard]] std::pair<Run, Run> halves() const noexcept {
        const uint32_t left = leaves() / 2 * leaf_size;
        return {{first, left}, {first + left, count - left}};
    }
};

// Points sorted by patch, and within each so that the halves of a run, and theirs in turn, lie on
// either side of a plane. It depends on the points alone, so all accelerators find the same one.
struct Order {
    // The points are sorted in single precision, as measured from `origin`.
    Order(const PointSet &set, const ThreadPool &pool, const Point &origin = {});

    Array<uint32_t> indices;
    std::vector<Run> patches; // by number; some may be empty
};

} // namespace softhfi::pairs
