#pragma once

#include <optional>
#include <string>
#include <vector>

namespace softhfi::tpacf {

// Reads a file whose lines each hold one edge, or the two edges of one bin. The caller checks that
// they rise.
std::vector<double> read_edges(const std::string &path, std::optional<char> decimal_mark);

} // namespace softhfi::tpacf
