#pragma once

#include "util/tpacf/stats/settings.hpp"

namespace softhfi::tpacf {

// Writes data.csv, randoms.csv, and expected.csv with the w that they should give.
void write_mock(const MockSettings &settings);

} // namespace softhfi::tpacf
