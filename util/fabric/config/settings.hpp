#pragma once

#include "util/fabric/config/plan.hpp"
#include "util/fabric/config/section.hpp"

namespace softhfi::fabric {

// Reads every table of a fabric file except [topology], which must be in the plan already.
void read_settings(Section &file, Plan &plan);

} // namespace softhfi::fabric
