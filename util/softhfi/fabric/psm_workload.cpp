#include "softhfi/fabric/psm_workload.hpp"

#include "fabric/refuse.hpp"

namespace softhfi::fabric {
std::unique_ptr<Workload> psm_workload(Fabric & /*fabric*/, const Flow & /*flow*/) {
    refuse("this build cannot simulate PSM");
}
} // namespace softhfi::fabric
