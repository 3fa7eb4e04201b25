#include "util/tpacf/io/row.hpp"

#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {

std::string describe_fault(const Columns &columns, const Row &row, size_t column,
                           std::string_view what) {
    const std::string text = row.text(column);
    if (text.empty())
        return fmt::format("{} is empty", columns.describe(column));
    const char other_mark = row.decimal_mark == '.' ? ',' : '.';
    const bool has_other_mark =
        !parse_number(text, row.decimal_mark) && parse_number(text, other_mark);
    return fmt::format("{} is {}, {}{}", columns.describe(column), excerpt(text), what,
                       !has_other_mark     ? ""
                       : other_mark == ',' ? " unless you give --decimal comma"
                                           : " unless you give --decimal point");
}

void report_bad_row(const Reading &reading, std::string_view place, std::string_view fault,
                    Catalogue &catalogue) {
    if (!reading.skip_bad)
        fail("{}: {} (--skip-bad leaves such rows out)", place, fault);
    catalogue.first_bad_row = fmt::format("{}: {}", place, fault);
}

} // namespace softhfi::tpacf
