#pragma once

#include "fabric/plan/section.hpp"
#include "fabric/plan/topology.hpp"

namespace softhfi::fabric {

// The [topology] table of the fabric's file at `path`.
Topology read_topology(Section &section, const std::string &path);

} // namespace softhfi::fabric
