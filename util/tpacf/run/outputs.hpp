#pragma once

#include "util/tpacf/report/table.hpp"

namespace softhfi::tpacf {

// Throws now if an output could not be written, or would replace an input or another output.
void check_outputs(const Settings &settings);

// Writes the files of --save-regions, --save-data-regions and the like. It reads the survey's
// catalogues, so call it before the counting moves them out.
void write_regions(const Settings &settings, const Survey &survey);

// Writes the tables, their covariances and the plot.
void write_result(const Result &result);

} // namespace softhfi::tpacf
