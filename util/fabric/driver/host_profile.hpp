#pragma once

#include "util/fabric/engine/ticks.hpp"

#include <span>
#include <string>

namespace softhfi::fabric {

// What a modelled host adds to a message's time. Rates are in GB/s.
struct HostProfile {
    // The bounds of a file's settings.
    static constexpr Ticks least_latency = 1ns;
    static constexpr Ticks most_time = 10ms;
    static constexpr double least_rate = 1e-3;
    static constexpr double most_rate = 1e6;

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
