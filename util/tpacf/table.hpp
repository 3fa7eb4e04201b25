#pragma once

#include "tpacf/bins.hpp"
#include "tpacf/estimator.hpp"

namespace softhfi::tpacf {

struct Result {
    const Settings &settings;
    const Bins &bins;
    const Survey &survey;
    Totals totals;
    std::optional<Estimate> estimate; // with randoms

    // The bins where w has no value, for want of random pairs, counted from 1: "1-3 and 7".
    [[nodiscard]] std::string flagged_bins() const;
};

// CSV, after comments that hold all that is needed to work w out again.
std::string format_table(const Result &result);
std::string format_covariance(const Result &result);

} // namespace softhfi::tpacf
