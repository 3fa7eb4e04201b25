#pragma once

#include "util/tpacf/stats/bins.hpp"
#include "util/tpacf/stats/estimator.hpp"

namespace softhfi::tpacf {

// Some bins that lack a value, and why.
struct Flag {
    std::string_view key;
    std::string text;
};

struct Result {
    const Settings &settings;
    const Bins &bins;
    const Survey &survey;
    Totals totals;
    std::optional<Estimate> estimate; // with randoms

    [[nodiscard]] std::vector<Flag> flags() const;
};

// CSV, after comments that hold all that is needed to work w out again.
std::string format_table(const Result &result);
std::string format_covariance(const Result &result);

} // namespace softhfi::tpacf
