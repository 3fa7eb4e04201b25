#pragma once

#include "util/tpacf/estimate/sky.hpp"
#include "util/tpacf/report/statistic.hpp"

namespace softhfi::tpacf {

// A table reads its cells from the arguments that made it, so those must outlive it.

// Its notes hold all that is needed to work the estimate out again.
OutputTable result_table(const Result &result);

// The multipoles or wp.
OutputTable summary_table(const Result &result);

// In CSV it is the bare matrix, and in the other formats it has the bins' edges too.
OutputTable covariance_table(const Statistic &statistic, TableFormat format);

// The region of each of a source's points. The catalogue must have its rows' numbers.
OutputTable object_regions_table(const Settings &settings, const Survey &survey,
                                 const Source &source, const Catalogue &catalogue);

std::vector<OutputColumn> position_columns(const std::function<SkyPosition(size_t row)> &position,
                                           int decimals);

// The source's name, size, columns and cuts, in words.
std::string describe_source(const Settings &settings, const Source &source);

} // namespace softhfi::tpacf
