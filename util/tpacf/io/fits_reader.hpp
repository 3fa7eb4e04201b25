#pragma once

#include "util/tpacf/io/catalogue.hpp"

namespace softhfi::tpacf {

// If the path names no table, this reads the only one, or else the only one that has coordinates.
Catalogue read_fits(const TablePath &path, const Reading &reading);

} // namespace softhfi::tpacf
