#pragma once

#include "util/tpacf/estimate/arrays.hpp"
#include "util/tpacf/pairs/binning.hpp"

namespace softhfi::tpacf {

// These find a wrong unit of length, cosmology, cut in redshift or box, which the footprints on the
// sky do not show. They compare only where the points of some weight begin and end.

// Throws if much of the data lies beyond the randoms, or much of the randoms beyond the data: in
// distance from the origin if `on_sky`, and otherwise along an axis.
void check_extents(const Arrays &galaxies, const std::string &galaxies_name, const Arrays &set,
                   const std::string &set_name, bool on_sky);

// Throws if the data leave more of a side of the box empty than their voids explain.
void check_fills_box(const Arrays &galaxies, const std::string &name, const pairs::Vector &box);

} // namespace softhfi::tpacf
