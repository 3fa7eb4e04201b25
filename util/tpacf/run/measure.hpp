#pragma once

#include "util/tpacf/backend/ranks.hpp"
#include "util/tpacf/estimate/settings.hpp"

namespace softhfi::tpacf {

// Reads the catalogues, counts their pairs and writes the results. Every rank calls it.
void measure(const Ranks &ranks, Settings settings);

} // namespace softhfi::tpacf
