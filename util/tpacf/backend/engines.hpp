#pragma once

#include "util/tpacf/estimate/settings.hpp"

namespace softhfi::tpacf {

// Reads ENGINE[/THREADS], with commas between. It throws UsageFailure, which names `option`.
std::vector<AcceleratorChoice> engines_named(std::string_view list, std::string_view option);

} // namespace softhfi::tpacf
