#pragma once

#include "util/fabric/calibrate/estimate.hpp"

namespace softhfi::fabric {

// The profile whose estimates are nearest to the measurements, by the squares of the logarithms of
// their ratios. Where those leave a setting open, it keeps the proportions of `start`.
HostProfile fit_profile(const std::vector<Measurement> &measurements, const HostProfile &start,
                        const HostPath &path);

} // namespace softhfi::fabric
