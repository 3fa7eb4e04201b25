#pragma once

#include "fabric/simulation.hpp"

namespace softhfi::fabric {

// Tagged messages through the provider's own PSM and HFI code, in the model's time.
std::unique_ptr<Workload> psm_workload(Fabric &fabric, const Flow &flow);

} // namespace softhfi::fabric
