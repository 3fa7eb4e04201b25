#pragma once

#include "util/tpacf/io/columns.hpp"

namespace softhfi::tpacf {

// One row of a table, in any format.
class Row {
public:
    [[nodiscard]] virtual double number(size_t column) const = 0; // NaN if it is none
    [[nodiscard]] virtual std::string text(size_t column) const = 0;
    // A limit as this column would store it, so that 0.1 equals a single-precision 0.1.
    [[nodiscard]] virtual double as_stored(size_t /*column*/, double value) const { return value; }

    // A cut's text as this column would spell it, so that "true" equals a FITS logical's T.
    [[nodiscard]] virtual std::string_view as_spelt(size_t /*column*/,
                                                    std::string_view text) const {
        return text;
    }

    char decimal_mark = '.';

protected:
    ~Row() = default;
};

// Why a row is bad, if it is.
using Fault = std::optional<std::string>;

// As in `"dec" is "91", WHAT`.
[[gnu::cold]] std::string describe_fault(const Columns &columns, const Row &row, size_t column,
                                         std::string_view what);

// Throws for the first bad row, which is at `place`. With --skip-bad it only notes the row.
void report_bad_row(const Reading &reading, std::string_view place, std::string_view fault,
                    Catalogue &catalogue);

} // namespace softhfi::tpacf
