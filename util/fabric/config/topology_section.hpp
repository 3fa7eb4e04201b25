#pragma once

#include "util/fabric/config/section.hpp"
#include "util/fabric/topology/topology.hpp"

namespace softhfi::fabric {

// The [topology] table of the fabric's file at `path`.
Topology read_topology(Section &section, const std::string &path);

} // namespace softhfi::fabric
