// Let p be the share of all pairs that falls in a bin. Among unclustered points, a weighted count
// over its norm N has two kinds of variance:
//
//   shot noise     p (1 - p) S / N^2, where S sums the squared weights of all the pairs
//   edge effects   because a point near the edge of the footprint has fewer neighbours than others
//
// The shot noises of DD, DR and RR are independent, and reach w through the estimator's
// derivatives. The edge effects cancel in Landy and Szalay's estimator, but not in Davis and
// Peebles's.

#include "util/tpacf/stats/poisson.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

constexpr size_t index_of(Pairing pairing) noexcept {
    return static_cast<size_t>(pairing);
}

constexpr double square(double value) noexcept {
    return value * value;
}

// Weights that vary across the sky make the two weights of a close pair alike. This gives the
// factor by which that raises the shot noise, from the pairs within each of a few cells. It pairs
// even hashes with odd ones, so that no point meets itself.
double weight_pattern_factor(const Sample &a, const Sample &b) {
    const size_t cells = std::bit_floor(std::min({a.size(), b.size(), size_t{4096}}) / 32);
    if (cells < 2)
        return 1;
    const Patches patches(points_of(b), static_cast<unsigned>(cells));
    const auto sums_of = [&](const Sample &sample, uint64_t parity) {
        std::vector<Moments> sums(cells + 1); // the last is their total
        for (const SampledPoint &one : sample)
            if (one.hash % 2 == parity)
                for (const size_t cell : {size_t{patches.of(one.point)}, cells})
                    sums[cell].add(std::abs(one.weight));
        return sums;
    };
    const std::vector<Moments> sums_a = sums_of(a, 0);
    const std::vector<Moments> sums_b = sums_of(b, 1);
    const auto share_within_cells = [&](double Moments::*sum) {
        double within = 0;
        for (size_t cell = 0; cell < cells; ++cell)
            within +=
                sums_a[cell].*sum / sums_a[cells].*sum * (sums_b[cell].*sum / sums_b[cells].*sum);
        return within;
    };
    const double factor =
        share_within_cells(&Moments::squared_weight) / share_within_cells(&Moments::weight);
    return std::isnormal(factor) ? factor : 1;
}

double self_weight(const Term &term) noexcept {
    return term.self_pairs.empty() ? 0 : term.self_pairs[0].weight;
}

// S over the square of `norm`. Two points that both files hold make the same pair twice.
double shot_noise(const Term &term, double norm) {
    const Moments &one = term.a->moments;
    const Moments &two = term.b != nullptr ? term.b->moments : one;
    const double ordered_pairs = one.squared_weight / norm * (two.squared_weight / norm);
    if (term.b != nullptr)
        return ordered_pairs + square(self_weight(term) / norm);
    return ordered_pairs / 2 * (1 - one.squared_weight / square(one.weight)); // less the diagonal
}

// For each bin, how much the share of `centres` at that distance varies from place to place, beyond
// its shot noise. The places are a few hundred randoms.
std::vector<double> neighbour_variance(const Sample &randoms, const Catalogue &centres,
                                       double centres_weight, const std::vector<double> &edges) {
    const size_t bins = edges.size() - 1;
    Sample probes(randoms.begin(), randoms.begin() + std::min<ptrdiff_t>(std::ssize(randoms), 400));
    const auto height = [](const SampledPoint &probe) { return probe.point.z; };
    std::ranges::sort(probes, {}, height);
    const double reach = std::sqrt(edges.back());

    std::vector<Moments> neighbours(probes.size() * bins);
    for (size_t row = 0; row < centres.points.size(); ++row) {
        const Point &centre = centres.points[row];
        const double share = centres.weight(row) / centres_weight;
        for (auto probe = std::ranges::lower_bound(probes, centre.z - reach, {}, height);
             probe != probes.end() && probe->point.z <= centre.z + reach; ++probe) {
            const double squared = centre.squared_chord_to(probe->point);
            if (squared < edges.front() || squared >= edges.back())
                continue;
            const auto bin = std::ranges::upper_bound(edges, squared) - edges.begin() - 1;
            neighbours[(probe - probes.begin()) * bins + bin].add(share);
        }
    }

    std::vector<double> variances;
    for (size_t bin = 0; bin < bins; ++bin) {
        double total = 0;
        double sum = 0;
        double sum_of_squares = 0;
        for (size_t i = 0; i < probes.size(); ++i) {
            const Moments &near = neighbours[i * bins + bin];
            const double weight = std::abs(probes[i].weight);
            total += weight;
            sum += weight * near.weight;
            sum_of_squares += weight * (square(near.weight) - near.squared_weight);
        }
        variances.push_back(std::max(0.0, sum_of_squares / total - square(sum / total)));
    }
    return variances;
}

} // namespace

PoissonNoise::PoissonNoise(const Survey &survey, const std::vector<Term> &terms, const Bins &bins) {
    std::array<double, pairing_names.size()> norms{};
    std::array<double, pairing_names.size()> patterns{};
    for (const Term &term : terms) {
        const size_t pairing = index_of(term.pairing);
        norms[pairing] += term.norms()[0];
        if (patterns[pairing] == 0)
            patterns[pairing] =
                survey.weighted()
                    ? weight_pattern_factor(term.a->sample,
                                            (term.b != nullptr ? term.b : term.a)->sample)
                    : 1;
    }
    double shared_randoms = 0;
    for (const Term &term : terms) {
        const size_t pairing = index_of(term.pairing);
        shot_[pairing] += patterns[pairing] * shot_noise(term, norms[pairing]);
        shared_randoms += term.pairing == Pairing::rr ? self_weight(term) : 0;
    }

    const size_t dr = index_of(Pairing::dr);
    const size_t rd = index_of(Pairing::rd);
    if (norms[index_of(Pairing::rr)] == 0)
        measure_edge_effects(survey, bins);
    else if (norms[rd] == 0)
        mixed_shot_ = 4 * shot_[dr];
    else // A shared galaxy and a shared random make a pair that is in both DR and RD.
        mixed_shot_ =
            shot_[dr] + shot_[rd] +
            2 * patterns[dr] * (self_weight(terms[0]) / norms[dr]) * (shared_randoms / norms[rd]);
}

void PoissonNoise::measure_edge_effects(const Survey &survey, const Bins &bins) {
    const bool first_has_randoms = !survey.sources(randoms).empty();
    const Source &galaxies = survey.sources(first_has_randoms ? data : data2)[0];
    const Source &centres = survey.sources(first_has_randoms ? data2 : data)[0];
    const std::vector<Source> &sets = survey.sources(randoms_for(galaxies.role));
    Moments all_sets;
    for (const Source &set : sets) {
        all_sets.weight += set.moments.weight;
        all_sets.squared_weight += set.moments.squared_weight;
    }
    data_noise_ = galaxies.moments.squared_weight / square(galaxies.moments.weight);
    randoms_noise_ = all_sets.squared_weight / square(all_sets.weight);
    edge_variance_ = neighbour_variance(sets[0].sample, *survey.peek(centres),
                                        centres.moments.weight, bins.squared_chords());
}

double PoissonNoise::operator()(size_t bin, double w, double observed, double expected) const {
    // Clustering adds pairs, and so noise. A bin that happens to have few is no better known for
    // it.
    const double data_share = std::max(observed, expected);
    const double data_shot = data_share * shot_[index_of(Pairing::dd)];
    if (edge_variance_.empty()) {
        const double randoms_shot = mixed_shot_ + square(1 - w) * shot_[index_of(Pairing::rr)];
        return (1 - expected) * (data_shot + expected * randoms_shot) / square(expected);
    }
    const double randoms_shot = square(1 + w) * shot_[index_of(Pairing::dr)];
    const double edges = edge_variance_[bin] * (data_noise_ + square(1 + w) * randoms_noise_);
    return ((1 - expected) * (data_shot + expected * randoms_shot) + edges) / square(expected);
}

} // namespace softhfi::tpacf
