#pragma once

#include "util/tpacf/report/table_file.hpp"

namespace softhfi::tpacf {

bool writes_fits() noexcept; // false in a build without CFITSIO

// An empty primary HDU, and a binary table whose header holds the notes.
std::string encode_fits(const OutputTable &table);

} // namespace softhfi::tpacf
