#pragma once

#include <string>
#include <vector>

namespace softhfi::tpacf {

// From a file with one edge a line, or with each bin's two. They may not rise.
std::vector<double> read_edges(const std::string &path);

} // namespace softhfi::tpacf
