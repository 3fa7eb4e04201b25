#pragma once

#include "util/tpacf/estimate/arrays.hpp"
#include "util/tpacf/estimate/source.hpp"

namespace softhfi::tpacf {

// A source's points, which stay in memory for as long as the pointer is held.
using ArraysOf = std::function<std::shared_ptr<const Arrays>(const Source &)>;

// Throws if data and their randoms, or data and their periodic box, plainly fill different places.
// There is a binning in three dimensions. If `on_sky`, the sources must have their samples.
void check_coverage(const Sources &sources, const std::vector<std::string> &patch_names,
                    const std::optional<pairs::Binning> &binning, bool on_sky,
                    const ArraysOf &arrays_of);

} // namespace softhfi::tpacf
