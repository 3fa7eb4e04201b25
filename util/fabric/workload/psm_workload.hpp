#pragma once

#include "util/fabric/workload/simulation.hpp"

namespace softhfi::fabric {

// Refuses a flow that cannot run. Only a simulation asks, since jobs do not use a file's flows.
void check_psm_flow(const Plan &plan, const Flow &flow);

// Tagged messages through the provider's own PSM and HFI code, in the model's time.
std::unique_ptr<Workload> psm_workload(Model &model, const Flow &flow);

} // namespace softhfi::fabric
