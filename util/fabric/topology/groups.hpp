#pragma once

#include "util/fabric/topology/topology.hpp"

namespace softhfi::fabric {

// Recognises a dragonfly by its cables: its switches fall into groups, with a cable between any two
// switches of a group, and between any two groups. Returns nothing for any other topology.
Groups find_groups(const Graph &graph);

} // namespace softhfi::fabric
