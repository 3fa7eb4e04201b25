#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace softhfi {

using TextRow = std::vector<std::string>;

// Returns a line for each row, with the columns lined up and every cell made printable.
// `alignment` has '<' or '>' for each column. If a row has fewer cells than that, its last is a
// remark, which widens no column.
std::vector<std::string> line_up(std::vector<TextRow> rows, std::string_view alignment,
                                 std::string_view between = " ");

// The same as one text, indented to stand under a heading.
std::string indented_table(std::vector<TextRow> rows, std::string_view alignment);

} // namespace softhfi
