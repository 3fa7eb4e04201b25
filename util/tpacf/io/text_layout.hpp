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
    std::vector<std::string> remarks;
};

// `head` is whole lines. Throws if it holds no table.
TextLayout find_layout(std::string_view head, const Reading &reading);

} // namespace softhfi::tpacf
