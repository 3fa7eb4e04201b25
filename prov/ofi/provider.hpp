#pragma once

#include "prov/base/parameters.hpp"

namespace softhfi::ofi {

constexpr const char *provider_name = "softhfi";

// The parameters as they are now. A bad one is named on stderr, and an Error is thrown.
Parameters read_parameters();

} // namespace softhfi::ofi
