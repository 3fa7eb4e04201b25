#pragma once

#include "util/fabric/calibrate/host_path.hpp"
#include "util/fabric/calibrate/measurement.hpp"
#include "util/fabric/driver/host_profile.hpp"

namespace softhfi::fabric {

constexpr size_t largest_eager_message = 64000; // as psm::Sender has it

// The seconds for each message that softhfi predict would give, worked out without running a
// job. It charges packets as a job does, but has its own short account of the protocols, which
// tests/util/fabric/calibrate.bats holds to real predictions.
double estimate(const Experiment &experiment, const HostProfile &profile, const HostPath &path);

} // namespace softhfi::fabric
