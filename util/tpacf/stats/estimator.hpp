#pragma once

#include "util/tpacf/stats/counts.hpp"
#include "util/tpacf/stats/survey.hpp"

#include <map>

namespace softhfi::tpacf {

// In a cross-correlation, dr is data with randoms2 and rd is randoms with data2.
enum class Pairing : uint8_t { dd, dr, rd, rr };
constexpr std::array<const char *, 4> pairing_names{"dd", "dr", "rd", "rr"};

// One count: within a file, or between two.
struct Term {
    Pairing pairing;
    const Source *a;
    const Source *b; // null within a file

    // The total weight of its pairs at any angle, in the rows that Counts has.
    [[nodiscard]] std::vector<double> norms() const;
    [[nodiscard]] double pairs() const noexcept;
};

// The counts that a survey needs, in an order that loads each random set only once.
std::vector<Term> terms_of(const Survey &survey);

// A pairing, summed over its terms.
struct Total {
    Counts counts;
    std::vector<double> norms;

    void add(const Term &term, const Counts &part);
};
using Totals = std::map<Pairing, Total>;

// Where a bin has no random pairs, or none with weight, these are NaN.
struct Estimate {
    std::string name;
    std::string formula; // in terms of the table's columns
    std::vector<double> w, error;
    std::vector<std::vector<double>> w_without; // w with each patch left out

    // The jackknife's covariance of two bins.
    [[nodiscard]] double covariance(size_t a, size_t b) const noexcept;
};

// Uses Landy and Szalay's estimator if RR was counted, and otherwise Davis and Peebles's.
Estimate estimate(const Totals &totals, size_t bins, CrossPairs cross_pairs, bool weighted);

} // namespace softhfi::tpacf
