#pragma once

#include "util/tpacf/backend/ranks.hpp"
#include "util/tpacf/stats/settings.hpp"

namespace softhfi::tpacf {

// The whole of a run, from catalogues to files. Every rank calls it.
void measure(const Ranks &ranks, Settings settings);

} // namespace softhfi::tpacf
