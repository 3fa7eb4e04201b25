#pragma once

#include "util/tpacf/io/row.hpp"

namespace softhfi::tpacf {

// The cuts of --where, applied to one table's columns.
class RowFilter {
public:
    // Throws if a column is missing. Both arguments must outlive it.
    RowFilter(const std::vector<Cut> &cuts, const Columns &columns);

    [[nodiscard]] const std::vector<size_t> &columns_used() const noexcept { return places_; }

    // A row has a fault only if a cell that cannot be compared would decide whether it is kept.
    struct Verdict {
        bool kept;
        Fault fault;
    };

    // Notes in `matched` the comparisons on text that find their text in this row.
    Verdict judge(const Row &row, std::vector<bool> &matched) const;

private:
    class Trial;

    const std::vector<Cut> &cuts_;
    const Columns &columns_;
    std::vector<const Cut *> comparisons_;
    std::vector<size_t> places_; // the column of each comparison
};

// Throws if a comparison found its text in no row of the catalogue.
void check_cuts_matched(const Reading &reading, const Catalogue &catalogue);

} // namespace softhfi::tpacf
