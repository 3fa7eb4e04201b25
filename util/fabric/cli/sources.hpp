#pragma once

#include "util/fabric/cli/options.hpp"

// Turns the name that a user gives into a plan. It may be a file, a generator or a shipped
// scenario.
namespace softhfi::fabric {

FabricFile open_source(const std::string &source);
Plan plan_of(const Options &options);
void list_scenarios();

} // namespace softhfi::fabric
