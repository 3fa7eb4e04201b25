#pragma once

#include "util/tpacf/estimate/estimator.hpp"
#include "util/tpacf/library/counter.hpp"

namespace softhfi::tpacf {

// A correlation function to measure. Data and data2 are one catalogue each. Without randoms there
// must be a periodic box and no patches, and the random pairs are then known from the bins'
// volumes.
struct Study {
    ByRole<std::vector<Arrays>> catalogues;
    std::vector<std::string> patch_names; // none without a jackknife
    CrossPairs cross_pairs = CrossPairs::match;
    bool on_sky = true; // the points are seen from the origin
    bool checks_footprints = true;
};

struct Correlation {
    Totals totals; // of the pairs that were counted
    Estimate estimate;
};

// Without a jackknife, the estimate's errors are NaN.
Correlation correlate(const Study &study, const Counter &counter, const OnProgress &on_progress);

} // namespace softhfi::tpacf
