#pragma once

#include "util/fabric/topology/topology.hpp"

// Topologies from what ibnetdiscover(8) prints.
namespace softhfi::fabric {

bool looks_like_ibnetdiscover(std::string_view text);
Topology read_ibnetdiscover(std::string_view text, const std::string &path); // `path` is for errors

} // namespace softhfi::fabric
