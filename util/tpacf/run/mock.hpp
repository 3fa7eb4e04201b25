#pragma once

#include "util/tpacf/estimate/settings.hpp"

namespace softhfi::tpacf {

// Writes the tables data, randoms, and expected with the w that they should give.
void write_mock(const MockSettings &settings);

} // namespace softhfi::tpacf
