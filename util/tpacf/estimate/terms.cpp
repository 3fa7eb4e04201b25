#include "util/tpacf/estimate/terms.hpp"

#include "util/tpacf/estimate/shared_points.hpp"
#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {

std::vector<double> Term::norms() const {
    const Source &other = b != nullptr ? *b : *a;
    const auto among = [&](const Moments &one, const Moments &two) {
        return b != nullptr ? one.weight * two.weight
                            : (one.weight * one.weight - one.squared_weight) / 2;
    };
    std::vector<double> norms{among(a->moments, other.moments)};
    for (size_t patch = 0; patch < a->by_patch.size(); ++patch) {
        const Moments &one = a->by_patch[patch];
        const Moments &two = other.by_patch[patch];
        const double outward = one.weight * (other.moments.weight - two.weight);
        const double inward = two.weight * (a->moments.weight - one.weight);
        norms.insert(norms.end(), {among(one, two), b != nullptr ? outward + inward : outward});
    }
    for (size_t row = 0; row < self_pairs.size(); ++row)
        norms[row] -= self_pairs[row].weight;
    return norms;
}

void Term::remove_self_pairs(Counts &counts) const {
    for (size_t row = 0; row < self_pairs.size(); ++row) {
        softhfi_pairs_bin &first = counts[row * (counts.size() / self_pairs.size())];
        first.pairs -= self_pairs[row].pairs;
        const double left = first.weight - self_pairs[row].weight;
        const bool rounding = std::abs(left) <= 1e-12 * std::abs(first.weight);
        first.weight = first.pairs == 0 || rounding ? 0 : left;
    }
}

double Term::pairs() const noexcept {
    const auto size = static_cast<double>(a->size);
    return size * (b != nullptr ? static_cast<double>(b->size) : (size - 1) / 2);
}

std::vector<Term> terms_of(const Sources &sources, size_t patches,
                           const CatalogueOf &catalogue_of) {
    const Source *const one = sources[data].data();
    const Source *const two = sources[data2].empty() ? nullptr : sources[data2].data();
    const auto &sets = sources[randoms];
    const auto &sets2 = sources[randoms2];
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
    if (two != nullptr)
        for (Term &term : terms)
            term.self_pairs =
                count_self_pairs(*catalogue_of(*term.a), *catalogue_of(*term.b), patches);
    return terms;
}

void check_norms(const std::vector<Term> &terms) {
    Totals totals;
    for (const Term &term : terms)
        totals[term.pairing].add(term, {});
    for (const Term &term : terms)
        if (!(totals[term.pairing].norms[0] > 0))
            fail("the counts cannot be normalised: the {} pairs of {} have no weight in all",
                 pairing_names[static_cast<size_t>(term.pairing)], term.a->path);
}

void Total::add(const Term &term, const Counts &part) {
    add_counts(counts, part);
    const std::vector<double> more = term.norms();
    norms.resize(more.size());
    for (size_t row = 0; row < more.size(); ++row)
        norms[row] += more[row];
}

} // namespace softhfi::tpacf
