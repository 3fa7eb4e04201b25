#pragma once

#include "util/tpacf/estimate/box_grid.hpp"
#include "util/tpacf/estimate/estimator.hpp"

namespace softhfi::tpacf {

// Turns a run's counts into its estimate. It takes what it needs of the catalogues when it is made,
// so the counting may then move them out.
class Estimation {
public:
    // If the sources have no randoms, the binning must have a periodic box, whose analytic randoms
    // stand for them. A jackknife must then be in the patches of `grid`.
    Estimation(const Sources &sources, const std::optional<pairs::Binning> &binning,
               const std::optional<BoxGrid> &grid, const ArraysOf &arrays_of,
               const std::function<void()> &throw_if_cancelled = {});

    // Without a jackknife or `noise`, the errors are NaN.
    [[nodiscard]] Estimate of(Totals counted, size_t bins, CrossPairs cross_pairs, bool weighted,
                              const Noise &noise = {}) const;

private:
    Totals uniform_; // empty if there are randoms
};

} // namespace softhfi::tpacf
