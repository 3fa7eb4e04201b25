#include "util/tpacf/io/row.hpp"

#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {

std::string describe_fault(const Columns &columns, const Row &row, size_t column,
                           std::string_view what) {
    const std::string text = row.text(column);
    if (text.empty())
        return fmt::format("{} is empty", columns.describe(column));
    return fmt::format("{} is {}, {}", columns.describe(column), excerpt(text), what);
}

void report_bad_row(const Reading &reading, std::string_view place, std::string_view fault,
                    Catalogue &catalogue) {
    if (!reading.skip_bad)
        fail("{}: {} (--skip-bad leaves such rows out)", place, fault);
    catalogue.first_bad_row = fmt::format("{}: {}", place, fault);
}

} // namespace softhfi::tpacf
