#pragma once

#include "util/fabric/engine/ticks.hpp"

#include <span>
#include <string>

namespace softhfi::fabric {

// What a modelled host adds to a message's time. Rates are in GB/s.
struct HostProfile {
    static HostProfile xeon();                        // with an OPA100 adapter: the default
    static HostProfile read(const std::string &path); // what it leaves out is the default's
    [[nodiscard]] std::string text() const;           // as read() takes it

    packet::HostCosts costs;
    Ticks pcie_latency;    // of both hosts together
    Ticks payload_latency; // more, for a packet that goes to an eager buffer
    double pcie_rate;
    Ticks local_latency;
};

} // namespace softhfi::fabric
