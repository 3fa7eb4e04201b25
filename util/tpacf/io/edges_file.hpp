#pragma once

#include <optional>
#include <string>
#include <vector>

namespace softhfi::tpacf {

// Reads a file whose lines each hold one edge, or the two edges of one bin. The caller checks that
// they rise. Without a decimal mark, it throws if commas could be read in two ways.
std::vector<double> read_edges(const std::string &path, std::optional<char> decimal_mark);

} // namespace softhfi::tpacf
