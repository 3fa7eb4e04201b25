#pragma once

#include "util/tpacf/estimate/estimator.hpp"
#include "util/tpacf/stats/bins.hpp"
#include "util/tpacf/stats/survey.hpp"

namespace softhfi::tpacf {

// What a run has measured.
struct Result {
    const Settings &settings;
    const Bins &bins;
    const Survey &survey;
    std::string length_unit;      // in three dimensions, if some input states it
    Totals totals;                // of the pairs that were counted
    std::optional<Total> uniform; // the bins' volumes, in a box without randoms
    std::optional<Estimate> estimate;
    std::optional<Estimate> summary; // the multipoles or wp, if they were asked for
};

} // namespace softhfi::tpacf
