#include "util/tpacf/io/row_filter.hpp"

#include "util/tpacf/failure.hpp"

#include <algorithm>
#include <strings.h>

namespace softhfi::tpacf {
namespace {

// Rounding keeps the order of numbers, so only a tie needs a look at their digits.
std::partial_ordering compare_cell(const Row &row, size_t column, double value, const Cut &cut) {
    const std::partial_ordering order = value <=> row.as_stored(column, *cut.number);
    if (order != 0 || std::abs(value) < first_long_integer)
        return order;
    const auto cell = long_integer(row.text(column));
    const auto limit = long_integer(cut.text);
    if (!cell || !limit)
        return order;
    const auto magnitudes = std::pair(cell->size(), *cell) <=> std::pair(limit->size(), *limit);
    return value > 0 ? magnitudes : 0 <=> magnitudes;
}

// The bits of a whole number. A negative one is in two's complement, as FITS stores flags.
std::optional<uint64_t> bits_in(const Row &row, size_t column, double value) {
    if (value != std::floor(value))
        return {};
    if (std::abs(value) < first_long_integer)
        return static_cast<int64_t>(value);
    const std::string digits = long_integer(row.text(column)).value_or("");
    return value < 0 ? std::optional<uint64_t>(parse<int64_t>(digits)) : parse<uint64_t>(digits);
}

} // namespace

// One row's way through the cuts, in Kleene's logic: "and" gives the least of its sides, and "or"
// the greatest. Every comparison is visited, in the order of comparisons_.
class RowFilter::Trial {
public:
    enum Truth : uint8_t { no, unknown, yes };
    struct Outcome {
        Truth truth;
        size_t comparison = 0; // the one that is unknown
    };

    Trial(const RowFilter &filter, const Row &row, std::vector<bool> &matched)
        : filter_(filter), row_(row), matched_(matched) {}

    // `settled` says that the cuts before these have already decided.
    Outcome pass_all(const std::vector<Cut> &cuts, bool settled) {
        Outcome all{yes};
        for (const Cut &cut : cuts) {
            const bool idle = settled || all.truth == no;
            Outcome any{no, next_};
            if (cut.alternatives.empty())
                any.truth =
                    cut.number ? compare_number(next_++, idle) : compare_text(next_++, idle);
            for (const std::vector<Cut> &side : cut.alternatives)
                if (const Outcome one = pass_all(side, idle || any.truth == yes);
                    one.truth > any.truth)
                    any = one;
            if (any.truth < all.truth)
                all = any;
        }
        return all;
    }

private:
    [[nodiscard]] Truth compare_number(size_t comparison, bool idle) const {
        const Cut &cut = *filter_.comparisons_[comparison];
        const size_t column = filter_.places_[comparison];
        const double value = idle ? NAN : row_.number(column);
        if (std::isnan(value))
            return unknown;
        if (!cut.mask)
            return cut.keeps(compare_cell(row_, column, value, cut)) ? yes : no;
        const auto bits = bits_in(row_, column, value);
        return !bits ? unknown : cut.keeps((*bits & *cut.mask) <=> cut.bits) ? yes : no;
    }

    // An idle comparison still looks at the row, to learn whether its text occurs in the file.
    Truth compare_text(size_t comparison, bool idle) {
        if (idle && matched_[comparison])
            return unknown;
        const Cut &cut = *filter_.comparisons_[comparison];
        const size_t column = filter_.places_[comparison];
        const std::string cell = row_.text(column);
        const auto order = cell <=> row_.as_spelt(column, cut.text);
        if (order == 0)
            matched_[comparison] = true;
        else if (!idle)
            check_case(column, cell, cut);
        return cut.keeps(order) ? yes : no;
    }

    // A cell that differs from a cut's text only in case may or may not be meant, unless a cut
    // names it.
    void check_case(size_t column, const std::string &cell, const Cut &cut) const {
        if (cell.size() != cut.text.size() || strcasecmp(cell.c_str(), cut.text.c_str()) != 0)
            return;
        for (size_t other = 0; other < filter_.places_.size(); ++other)
            if (filter_.places_[other] == column && filter_.comparisons_[other]->text == cell)
                return;
        fail("{0} is {1} in some row, but the cut has {2}, and case matters: spell it as the file "
             "does, or add != {1} to --where to drop those rows",
             filter_.columns_.describe(column), excerpt(cell), excerpt(cut.text));
    }

    const RowFilter &filter_;
    const Row &row_;
    std::vector<bool> &matched_;
    size_t next_ = 0;
};

RowFilter::RowFilter(const std::vector<Cut> &cuts, const Columns &columns)
    : cuts_(cuts), columns_(columns), comparisons_(comparisons_in(cuts)) {
    for (const Cut *cut : comparisons_)
        places_.push_back(
            columns.require(cut->column, "; an option such as --data-where cuts one catalogue"));
}

RowFilter::Verdict RowFilter::judge(const Row &row, std::vector<bool> &matched) const {
    matched.resize(comparisons_.size());
    const auto [truth, comparison] = Trial(*this, row, matched).pass_all(cuts_, false);
    if (truth != Trial::unknown)
        return {truth == Trial::yes};
    return {false, describe_fault(columns_, row, places_[comparison],
                                  comparisons_[comparison]->mask
                                      ? "which is not a whole number of at most 64 bits"
                                      : "which is not a number")};
}

void check_cuts_matched(const Reading &reading, const Catalogue &catalogue) {
    const std::vector<const Cut *> comparisons = comparisons_in(reading.cuts);
    for (size_t i = 0; i < catalogue.cuts_matched.size(); ++i)
        if (const Cut &cut = *comparisons[i];
            !cut.number && !catalogue.cuts_matched[i] && !cut.text.empty())
            fail("{} is never the text {}, so that comparison does nothing: correct it, or give "
                 "this catalogue its own cuts with --{}-where",
                 excerpt(cut.column), excerpt(cut.text), reading.role);
}

} // namespace softhfi::tpacf
