#pragma once

#include "util/tpacf/pairs/binning.hpp"
#include "util/tpacf/pairs/histograms.hpp"
#include "util/tpacf/pairs/point_set.hpp"
#include "util/tpacf/pairs/thread_pool.hpp"

namespace softhfi::pairs {

constexpr size_t most_points = size_t{1} << 31; // in one set
constexpr size_t most_patches = 10'000;
constexpr size_t most_cells = 5'000'000; // bins times patches

// What to count in three dimensions.
struct SpaceRequest {
    Binning binning;
    size_t patches = 0; // more than any point's patch; 0 for totals alone
    // Called often, from any thread, with the share of the work that is done. It may throw, to
    // abandon the count.
    std::function<void(double done)> on_progress = [](double) {};
};

// Counts the pairs within `a` if `b` is the same object, and otherwise between them. The result has
// the rows of Histograms, each with the binning's bins. Input that has no right answer is refused
// with std::invalid_argument.
std::vector<Sum> count_in_space(const PointSet &a, const PointSet &b, const SpaceRequest &request,
                                const ThreadPool &pool);

} // namespace softhfi::pairs
