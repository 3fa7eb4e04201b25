#pragma once

#include "util/tpacf/stats/bins.hpp"
#include "util/tpacf/stats/survey.hpp"

#include <array>

namespace softhfi::tpacf {

// The variance that w has because both the data and the randoms are finite sets of points. It
// leaves out the sample variance of the clustering itself.
class PoissonNoise {
public:
    PoissonNoise() = default; // for a jackknife, which does not use it

    // This reads the survey's catalogues, so call it before the counting moves them out.
    PoissonNoise(const Survey &survey, const std::vector<Term> &terms, const Bins &bins);

    // As the estimator's Noise.
    [[nodiscard]] double operator()(size_t bin, double w, double observed, double expected) const;

private:
    void measure_edge_effects(const Survey &survey, const Bins &bins);

    // For each pairing, the variance of its normalised count, divided by that count.
    std::array<double, pairing_names.size()> shot_{};
    double mixed_shot_ = 0; // the same for Landy and Szalay's 2 DR, or DR + RD

    // These are for Davis and Peebles's estimator only.
    std::vector<double> edge_variance_; // for each bin
    double data_noise_ = 0;             // one over the effective number of points
    double randoms_noise_ = 0;
};

} // namespace softhfi::tpacf
