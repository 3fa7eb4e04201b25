#pragma once

#include "util/fabric/cli/options.hpp"

// From what the user names to a plan: files, generators and the shipped scenarios.
namespace softhfi::fabric {

FabricFile open_source(const std::string &source);
Plan plan_of(const Options &options);
void list_scenarios();

} // namespace softhfi::fabric
