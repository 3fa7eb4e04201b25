#pragma once

#include "util/tpacf/estimate/source.hpp"

namespace softhfi::tpacf {

// Throws if data and their randoms, or data and their periodic box, plainly fill different places.
// There is a binning in three dimensions. If `on_sky`, the sources must have their samples.
void check_coverage(const Sources &sources, const std::vector<std::string> &patch_names,
                    const std::optional<pairs::Binning> &binning, bool on_sky,
                    const ArraysOf &arrays_of);

} // namespace softhfi::tpacf
