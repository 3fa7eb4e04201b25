#pragma once

#include "util/tpacf/estimate/settings.hpp"

namespace softhfi::tpacf {

// Counts one sky in ever faster ways, and prints the speed of each.
void time_steps(const StepsSettings &settings);

} // namespace softhfi::tpacf
