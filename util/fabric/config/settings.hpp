#pragma once

#include "util/fabric/config/plan.hpp"
#include "util/fabric/config/section.hpp"

namespace softhfi::fabric {

// All the tables of a fabric's file but [topology], which the plan has already.
void read_settings(Section &file, Plan &plan);

} // namespace softhfi::fabric
