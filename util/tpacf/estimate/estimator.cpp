#include "util/tpacf/estimate/estimator.hpp"

#include "util/tpacf/failure.hpp"

#include <numeric>

namespace softhfi::tpacf {
namespace {

Pairing divisor_of(const Totals &totals) {
    return totals.contains(Pairing::rr) ? Pairing::rr : Pairing::dr;
}

// Applies the estimator. `share` gives a pairing's count divided by its norm.
double correlation(const Totals &totals, auto &&share) {
    const Pairing divisor = divisor_of(totals);
    const double expected = share(divisor);
    if (expected == 0 || !std::isfinite(expected))
        return NAN;
    if (divisor == Pairing::dr)
        return share(Pairing::dd) / expected - 1;
    const double rd = share(totals.contains(Pairing::rd) ? Pairing::rd : Pairing::dr);
    return (share(Pairing::dd) - share(Pairing::dr) - rd) / expected + 1;
}

void describe(const Totals &totals, bool weighted, Estimate &estimate) {
    const auto share = [&](const char *name) {
        return fmt::format("{0}{1}/{0}_norm", name, weighted ? "_weighted" : "");
    };
    if (!totals.contains(Pairing::rr)) {
        estimate.name = "Davis-Peebles";
        estimate.formula = fmt::format("({}) / ({}) - 1", share("dd"), share("dr"));
        return;
    }
    const std::string mixed =
        totals.contains(Pairing::rd) ? share("dr") + " - " + share("rd") : "2*" + share("dr");
    estimate.name = "Landy-Szalay";
    estimate.formula = fmt::format("({} - {}) / ({}) + 1", share("dd"), mixed, share("rr"));
}

// When a patch is left out, this share of the pairs with just one point in it is removed too. The
// matched share is Mohammad and Percival's (2022), which gives those pairs their right variance.
double crossing_share(CrossPairs cross_pairs, size_t patches) noexcept {
    const auto count = static_cast<double>(patches);
    return cross_pairs == CrossPairs::simple ? 1 : count / (2 + std::numbers::sqrt2 * (count - 1));
}

// Counts divided by their norms. Weighted sums are found by subtraction: a bin's from the sums
// below its edges, and a jackknife sample's from the whole. A sum that should be 0 is then rounding
// error, and dividing by it would give a false w, so it is set to 0.
class Shares {
public:
    Shares(const Totals &totals, size_t bins, bool weighted) : totals_(totals), bins_(bins) {
        for (const auto &[pairing, total] : totals) {
            double below = 0;
            for (size_t bin = 0; bin < bins; ++bin) {
                below += std::abs(total.counts[bin].weight);
                rounding_[pairing].push_back(weighted ? 1e-12 * below : 0);
            }
        }
    }

    [[nodiscard]] double whole(Pairing pairing, size_t bin) const {
        const auto &[counts, norms] = totals_.at(pairing);
        return zero_within(rounding_.at(pairing)[bin], counts[bin].weight) / norms[0];
    }

    [[nodiscard]] double without(Pairing pairing, size_t bin, size_t patch, double crossing) const {
        const auto &[counts, norms] = totals_.at(pairing);
        // Row 0 has all pairs. Each patch then has a row of its own pairs, and one of those that
        // cross.
        const size_t inside = 1 + 2 * patch;
        const auto &all = counts[bin];
        const auto &both = counts[inside * bins_ + bin];
        const auto &one = counts[(inside + 1) * bins_ + bin];
        const bool none_left = all.pairs == both.pairs + (crossing == 1 ? one.pairs : 0);
        const double left = none_left ? 0 : all.weight - both.weight - crossing * one.weight;
        return zero_within(rounding_.at(pairing)[bin], left) /
               zero_within(1e-12 * norms[0],
                           norms[0] - norms[inside] - crossing * norms[inside + 1]);
    }

private:
    static double zero_within(double rounding, double sum) noexcept {
        return std::abs(sum) <= rounding ? 0 : sum;
    }

    const Totals &totals_;
    size_t bins_;
    std::map<Pairing, std::vector<double>> rounding_; // for each bin
};

// How far each sample lies from their mean in one bin. They are NaN if its error is.
std::vector<double> deviations_in(const Estimate &estimate, size_t bin) {
    const size_t patches = estimate.w_without.size();
    double mean = std::isnan(estimate.error[bin]) ? NAN : 0;
    for (const std::vector<double> &sample : estimate.w_without)
        mean += sample[bin] / static_cast<double>(patches);
    std::vector<double> deviations;
    deviations.reserve(patches);
    for (const std::vector<double> &sample : estimate.w_without)
        deviations.push_back(sample[bin] - mean);
    return deviations;
}

double covariance_of(const std::vector<double> &a, const std::vector<double> &b) noexcept {
    const auto patches = static_cast<double>(a.size());
    return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0) * (patches - 1) / patches;
}

} // namespace

double Estimate::covariance(size_t a, size_t b) const {
    return covariance_of(deviations_in(*this, a), deviations_in(*this, b));
}

void Estimate::for_each_covariance_row(
    const std::function<void(const std::vector<double> &)> &take) const {
    std::vector<std::vector<double>> bins;
    bins.reserve(error.size());
    for (size_t bin = 0; bin < error.size(); ++bin)
        bins.push_back(deviations_in(*this, bin));
    std::vector<double> row(bins.size());
    for (const std::vector<double> &one : bins) {
        for (size_t other = 0; other < bins.size(); ++other)
            row[other] = covariance_of(one, bins[other]);
        take(row);
    }
}

Estimate estimate(const Totals &totals, size_t bins, CrossPairs cross_pairs, bool weighted,
                  const Noise &noise) {
    Estimate estimate;
    describe(totals, weighted, estimate);
    const Total &dd = totals.at(Pairing::dd);
    const size_t patches = dd.norms.size() / 2;
    const Shares shares(totals, bins, weighted);
    const double crossing = crossing_share(cross_pairs, patches);
    estimate.w_without.resize(patches);
    for (size_t patch = 0; patch < patches; ++patch)
        for (size_t bin = 0; bin < bins; ++bin)
            estimate.w_without[patch].push_back(correlation(totals, [&](Pairing pairing) {
                return shares.without(pairing, bin, patch, crossing);
            }));

    estimate.error.resize(bins);
    for (size_t bin = 0; bin < bins; ++bin) {
        const double w =
            correlation(totals, [&](Pairing pairing) { return shares.whole(pairing, bin); });
        estimate.w.push_back(w);
        const double observed = shares.whole(Pairing::dd, bin);
        // Without data pairs, the jackknife's samples would differ only by the randoms' noise.
        const double variance = patches == 0
                                    ? noise(bin, w, observed, shares.whole(divisor_of(totals), bin))
                                : observed != 0 ? estimate.covariance(bin, bin)
                                                : 0;
        // Equal samples leave a variance of rounding errors.
        const bool known = variance > 1e-28 * (1 + w * w);
        estimate.error[bin] = known ? std::sqrt(variance) : NAN;
    }
    return estimate;
}

} // namespace softhfi::tpacf
