#pragma once

#include "util/fabric/model/model.hpp"
#include "util/fabric/report/tables.hpp"

namespace softhfi::fabric {

// The topology, with its links coloured by load.
std::string draw_svg(const Model &model);

} // namespace softhfi::fabric
