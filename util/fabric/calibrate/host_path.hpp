#pragma once

#include "util/fabric/config/plan.hpp"

namespace softhfi::fabric {

// The idle fabric between the hosts of a job's first two ranks.
struct HostPath {
    static HostPath measure(const Plan &plan); // by sending packets through its model

    // How long a packet with this payload holds the link.
    [[nodiscard]] Ticks link_time(size_t payload) const noexcept;

    Ticks flight; // what a packet takes beyond its link_time()
    double seconds_a_flit;
    size_t most_payload;
};

} // namespace softhfi::fabric
