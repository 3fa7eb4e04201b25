#pragma once

#include "util/fabric/model/fabric.hpp"

namespace softhfi::fabric {

// The topology, with its links coloured by load.
std::string draw_svg(const Fabric &fabric);

} // namespace softhfi::fabric
