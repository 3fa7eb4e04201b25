#pragma once

#include <string>
#include <vector>

namespace softhfi {

using TextRow = std::vector<std::string>;

// A process may have any name, and control characters in it must not reach the terminal.
std::string printable(std::string text);

// Lines in which the columns line up. `alignment` has '<' or '>' for each column. A row with fewer
// cells ends in a remark, which widens no column.
std::vector<std::string> line_up(const std::vector<TextRow> &rows, std::string_view alignment,
                                 std::string_view between = " ");

} // namespace softhfi
