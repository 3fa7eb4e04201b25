#pragma once

#include "util/tpacf/report/result.hpp"
#include "util/tpacf/report/table_file.hpp"

namespace softhfi::tpacf {

// One function of a result, as a table names it and lays it out: w or xi in the bins, or the
// multipoles, or wp. It refers to the result.
struct Statistic {
    static Statistic in_bins(const Result &result);
    static Statistic summary(const Result &result);

    // Each says in text which rows lack a value, and why.
    [[nodiscard]] std::vector<Note> flags() const;

    const Result &result;
    const Estimate *estimate; // null if there are only counts
    std::string table_name, symbol, keyword,
        description; // The keyword is the symbol in a FITS header.
    size_t rows;
    std::vector<OutputColumn> axes;           // They say which bin each row is.
    std::string_view unit;                    // of the function
    std::string no_value = "no random pairs"; // why it may be NaN
};

// "theta", "s" or "rp".
std::string first_axis_name(const Bins &bins);

// The edges of bins of angle.
std::vector<OutputColumn> edge_columns(const Bins &bins);

} // namespace softhfi::tpacf
