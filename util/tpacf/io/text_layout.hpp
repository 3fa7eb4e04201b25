#pragma once

#include "util/tpacf/io/columns.hpp"

namespace softhfi::tpacf {

// How a text table is written, as judged from its start.
struct TextLayout {
    char delimiter = ' ';
    char decimal_mark = '.';
    Columns columns;
    size_t first_byte = 0; // of the rows
    uint64_t first_line = 1;
    std::optional<uint64_t> stated_rows;
    std::vector<uint64_t> bad_lines; // above the rows: each may be a title or a damaged row
};

// `head` is whole lines. Throws if it holds no table.
TextLayout find_layout(std::string_view head, const Reading &reading);

} // namespace softhfi::tpacf
