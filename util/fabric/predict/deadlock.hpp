#pragma once

#include "util/common/json.hpp"
#include "util/fabric/driver/process.hpp"

namespace softhfi::fabric {

// Who waits for whom, by rank, from the reports of processes that can never go on.
Json describe_deadlock(const std::vector<const Process *> &processes);
std::string deadlock_text(const Json &ranks);

} // namespace softhfi::fabric
