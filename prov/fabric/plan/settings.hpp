#pragma once

#include "fabric/plan/plan.hpp"
#include "fabric/plan/section.hpp"

namespace softhfi::fabric {

// All the tables of a fabric's file but [topology], which the plan has already.
void read_settings(Section &file, Plan &plan);

} // namespace softhfi::fabric
