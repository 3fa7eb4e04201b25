#pragma once

#include "util/tpacf/estimate/terms.hpp"

#include <functional>

namespace softhfi::tpacf {

// Where a bin has no random pairs, or none with weight, these are NaN. An error is also NaN where
// the bin has so few pairs that the error would come out as 0.
struct Estimate {
    std::string name;
    std::string formula; // in terms of the table's columns
    std::vector<double> w, error;
    std::vector<std::vector<double>> w_without; // w with each patch left out

    // The jackknife's covariance of two bins.
    [[nodiscard]] double covariance(size_t a, size_t b) const;
    // The same for the whole matrix, and much faster.
    void
    for_each_covariance_row(const std::function<void(const std::vector<double> &)> &take) const;
};

// The variance of a bin's w. `observed` is DD over its norm, and `expected` is the same for the
// count that the estimator divides by.
using Noise = std::function<double(size_t bin, double w, double observed, double expected)>;

// Uses Landy and Szalay's estimator if RR was counted, and otherwise Davis and Peebles's. The
// errors are the jackknife's if the totals have patches, and otherwise come from `noise`.
Estimate estimate(const Totals &totals, size_t bins, CrossPairs cross_pairs, bool weighted,
                  const Noise &noise);

} // namespace softhfi::tpacf
