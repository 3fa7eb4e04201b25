#pragma once

#include "util/tpacf/estimate/box_grid.hpp"
#include "util/tpacf/estimate/estimator.hpp"
#include "util/tpacf/library/counter.hpp"

namespace softhfi::tpacf {

// A correlation function to measure. Data and data2 are one catalogue each. If neither has randoms
// there must be a periodic box, and the random pairs are then known from the bins' volumes.
struct Study {
    Catalogues catalogues;
    std::vector<std::string> patch_names; // none without a jackknife
    std::optional<BoxGrid> grid;          // the patches, for a jackknife without randoms
    bool brings_patches = false;          // they were made beforehand, and may not fit the randoms
    CrossPairs cross_pairs = CrossPairs::match;
    bool on_sky = true; // the points are seen from the origin
    bool checks_footprints = true;
};

struct Correlation {
    Totals totals; // of the pairs that were counted
    Estimate estimate;
};

// The counter must have been made for the study's catalogues and patches. Without a jackknife, the
// estimate's errors are NaN.
Correlation correlate(const Study &study, Counter &counter, const OnProgress &on_progress);

} // namespace softhfi::tpacf
