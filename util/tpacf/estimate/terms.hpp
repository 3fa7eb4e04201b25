#pragma once

#include "util/tpacf/estimate/counts.hpp"
#include "util/tpacf/estimate/source.hpp"

#include <map>

namespace softhfi::tpacf {

// In a cross-correlation, dr is data with randoms2 and rd is randoms with data2.
enum class Pairing : uint8_t { dd, dr, rd, rr };
constexpr std::array<const char *, 4> pairing_names{"dd", "dr", "rd", "rr"};

// One count: within a file, or between two.
struct Term {
    Pairing pairing;
    const Source *a;
    const Source *b;   // null within a file
    Counts self_pairs; // in a cross-correlation, those of the points that both files hold

    // The total weight of its pairs at any angle, in the rows that Counts has.
    [[nodiscard]] std::vector<double> norms() const;
    [[nodiscard]] double pairs() const noexcept;

    // Takes the self-pairs out of a count whose first bin starts at 0.
    void remove_self_pairs(Counts &counts) const;
};

// A source's points as they are counted.
using CatalogueOf = std::function<std::shared_ptr<const Catalogue>(const Source &)>;

// The counts that the sources need, in an order that loads each random set only once. Only a
// cross-correlation needs the points, to find its self-pairs.
std::vector<Term> terms_of(const Sources &sources, size_t patches, const CatalogueOf &catalogue_of);

// Throws if the pairs of some pairing have no weight in all.
void check_norms(const std::vector<Term> &terms);

// A pairing, summed over its terms.
struct Total {
    Counts counts;
    std::vector<double> norms;

    void add(const Term &term, const Counts &part);
};
using Totals = std::map<Pairing, Total>;

} // namespace softhfi::tpacf
