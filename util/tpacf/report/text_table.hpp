#pragma once

#include "util/tpacf/report/table_file.hpp"

namespace softhfi::tpacf {

// The notes come first, each in a comment.
std::string encode_csv(const OutputTable &table);

// Astropy's Enhanced CSV, version 1.0: the same rows, after a header in YAML.
std::string encode_ecsv(const OutputTable &table);

} // namespace softhfi::tpacf
