#pragma once

#include "util/tpacf/estimate/source.hpp"

namespace softhfi::tpacf {

// Throws if some random set and its data cover different parts of the sky, or if a label from
// --regions lies in different places in two files. It looks only at the sources' samples, so it
// finds a wrong file, cap or unit, and not a small hole in a mask.
void check_footprints(const Sources &sources, const std::vector<std::string> &patch_names);

} // namespace softhfi::tpacf
