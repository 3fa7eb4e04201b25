#pragma once

#include "util/tpacf/io/lengths.hpp"
#include "util/tpacf/io/values.hpp"

namespace softhfi::tpacf {

// Reads a file whose lines each hold one edge, or the two edges of one bin. The caller checks that
// they rise. Without a decimal mark, it throws if commas could be read in two ways. It
// also throws if the file states another unit than `unit`.
std::vector<double> read_edges(const std::string &path, Unit unit,
                               std::optional<char> decimal_mark);

// The same for lengths or mu. A unit that the file states is added to `unit`.
std::vector<double> read_edges_in_space(const std::string &path, CommonUnit &unit,
                                        std::optional<char> decimal_mark);

} // namespace softhfi::tpacf
