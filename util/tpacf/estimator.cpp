#include "tpacf/estimator.hpp"

#include "tpacf/failure.hpp"

namespace softhfi::tpacf {
namespace {

// Applies the estimator to the pairings' shares of their norms.
double correlation(const Totals &totals, auto &&share) {
    const Pairing divisor = totals.contains(Pairing::rr) ? Pairing::rr : Pairing::dr;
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

// Of the pairs with one point in the region that is left out, the share that goes with it. The
// matched share is Mohammad and Percival's (2022), which makes them vary as much as they should.
double crossing_share(CrossPairs cross_pairs, size_t regions) noexcept {
    const auto count = static_cast<double>(regions);
    return cross_pairs == CrossPairs::simple ? 1 : count / (2 + std::numbers::sqrt2 * (count - 1));
}

std::vector<double> w_without(const Totals &totals, size_t bins, size_t region, double crossing) {
    const size_t inside = 1 + 2 * region;
    std::vector<double> w;
    w.reserve(bins);
    for (size_t bin = 0; bin < bins; ++bin) {
        w.push_back(correlation(totals, [&](Pairing pairing) {
            const auto &[counts, norms] = totals.at(pairing);
            const auto &all = counts[bin];
            const auto &both = counts[inside * bins + bin];
            const auto &one = counts[(inside + 1) * bins + bin];
            const bool none_left = all.pairs == both.pairs + (crossing == 1 ? one.pairs : 0);
            return (none_left ? 0 : all.weight - both.weight - crossing * one.weight) /
                   (norms[0] - norms[inside] - crossing * norms[inside + 1]);
        }));
    }
    return w;
}

} // namespace

std::vector<double> Term::norms() const {
    const Source &other = b != nullptr ? *b : *a;
    const auto among = [&](const Moments &one, const Moments &two) {
        return b != nullptr ? one.weight * two.weight
                            : (one.weight * one.weight - one.squared_weight) / 2;
    };
    std::vector<double> norms{among(a->moments, other.moments)};
    for (size_t region = 0; region < a->by_region.size(); ++region) {
        const Moments &one = a->by_region[region];
        const Moments &two = other.by_region[region];
        const double outward = one.weight * (other.moments.weight - two.weight);
        const double inward = two.weight * (a->moments.weight - one.weight);
        norms.insert(norms.end(), {among(one, two), b != nullptr ? outward + inward : outward});
    }
    return norms;
}

double Term::pairs() const noexcept {
    const auto size = static_cast<double>(a->size);
    return size * (b != nullptr ? static_cast<double>(b->size) : (size - 1) / 2);
}

std::vector<Term> terms_of(const Survey &survey) {
    const Source *const one = survey.sources(data).data();
    const Source *const two =
        survey.sources(data2).empty() ? nullptr : survey.sources(data2).data();
    const auto &sets = survey.sources(randoms);
    const auto &sets2 = survey.sources(randoms2);
    std::vector<Term> terms{{Pairing::dd, one, two}};
    for (size_t i = 0; i < std::max(sets.size(), sets2.size()); ++i) {
        if (two == nullptr) {
            terms.push_back({Pairing::dr, one, &sets[i]});
            terms.push_back({Pairing::rr, &sets[i], nullptr});
            continue;
        }
        if (i < sets2.size())
            terms.push_back({Pairing::dr, one, &sets2[i]});
        if (i < sets.size())
            terms.push_back({sets2.empty() ? Pairing::dr : Pairing::rd, &sets[i], two});
        if (!sets.empty() && !sets2.empty()) // the shorter list's last set meets all the rest
            terms.push_back({Pairing::rr, &sets[std::min(i, sets.size() - 1)],
                             &sets2[std::min(i, sets2.size() - 1)]});
    }
    return terms;
}

void Total::add(const Term &term, const Counts &part) {
    add_counts(counts, part);
    const std::vector<double> more = term.norms();
    norms.resize(more.size());
    for (size_t row = 0; row < more.size(); ++row)
        norms[row] += more[row];
}

double Estimate::covariance(size_t a, size_t b) const noexcept {
    const auto regions = static_cast<double>(w_without.size());
    double mean_a = 0;
    double mean_b = 0;
    for (const std::vector<double> &sample : w_without) {
        mean_a += sample[a] / regions;
        mean_b += sample[b] / regions;
    }
    double sum = 0;
    for (const std::vector<double> &sample : w_without)
        sum += (sample[a] - mean_a) * (sample[b] - mean_b);
    return sum * (regions - 1) / regions;
}

Estimate estimate(const Totals &totals, size_t bins, CrossPairs cross_pairs, bool weighted) {
    Estimate estimate;
    describe(totals, weighted, estimate);
    const Total &dd = totals.at(Pairing::dd);
    const size_t regions = dd.norms.size() / 2;
    for (size_t region = 0; region < regions; ++region)
        estimate.w_without.push_back(
            w_without(totals, bins, region, crossing_share(cross_pairs, regions)));

    for (size_t bin = 0; bin < bins; ++bin) {
        const double w = correlation(totals, [&](Pairing pairing) {
            return totals.at(pairing).counts[bin].weight / totals.at(pairing).norms[0];
        });
        const auto pairs = static_cast<double>(dd.counts[bin].pairs);
        estimate.w.push_back(w);
        estimate.error.push_back(regions > 0 ? std::sqrt(estimate.covariance(bin, bin))
                                 : pairs > 0 ? std::abs(1 + w) / std::sqrt(pairs)
                                             : NAN);
    }
    return estimate;
}

} // namespace softhfi::tpacf
