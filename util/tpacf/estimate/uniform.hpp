#pragma once

// The analytic randoms of a periodic box.

#include "util/tpacf/estimate/arrays.hpp"
#include "util/tpacf/estimate/box_grid.hpp"
#include "util/tpacf/estimate/terms.hpp"

#include <functional>

namespace softhfi::tpacf {

// Each bin's volume, with the box's as its norm. Without a jackknife, estimate() needs only this as
// Pairing::dr.
Total uniform_pairs(const pairs::Binning &binning);

// For a jackknife in the patches of `grid`, adds the DR, RD and RR that endless randoms would give.
// `data2` is null in an auto-correlation. `throw_if_cancelled` is called often, if there is one.
//
// The data are needed because a box that lacks a patch has edges. The scatter of DD / RR alone
// would then follow the density near those edges, which the whole box's estimate does not feel, and
// the errors would be several times too large. Landy and Szalay's DR takes that term out.
void add_uniform_pairs(Totals &totals, const pairs::Binning &binning, const BoxGrid &grid,
                       const Arrays &data, const Arrays *data2,
                       const std::function<void()> &throw_if_cancelled = {});

} // namespace softhfi::tpacf
