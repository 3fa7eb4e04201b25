#pragma once

#include "util/tpacf/io/catalogue.hpp"

namespace softhfi::tpacf {

// Reads the first table that has coordinates, or else the first table.
Catalogue read_fits(const std::string &path, const Reading &reading);

} // namespace softhfi::tpacf
