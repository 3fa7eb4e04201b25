#pragma once

#include "util/fabric/engine/ticks.hpp"

#include <array>

namespace softhfi::fabric {

// Beyond this, errors that the CRC cannot see are no longer rare, and replays crowd out all else.
constexpr double max_bit_error_rate = 1e-4;

constexpr std::array link_rates_gbps{100U, 200U, 400U};

// The hardware's latencies, rates and sizes, which are inputs to the model.
struct Hardware {
    [[nodiscard]] Ticks hop() const noexcept { return cable_delay + far_latency; }
    // Default buffers and thresholds grow by this, so that they take the same time to drain.
    [[nodiscard]] uint32_t rate_multiple() const noexcept {
        return link_gbps / link_rates_gbps.front();
    }

    unsigned link_gbps = link_rates_gbps.front(); // on all four lanes
    Ticks cable_delay = 10ns;
    Ticks near_latency = 100ns; // through a switch, within a group of four ports
    Ticks far_latency = 110ns;
    double switch_packet_rate = 195e6; // a second, on each port
    double hfi_packet_rate = 160e6;
    uint32_t buffer_credits = 2176;
    double bit_error_rate = 0;
    bool bit_exact = false; // build every LTP, even on a clean link

    static constexpr Ticks retraining = 1us;

    // Small packets may interrupt a large one, up to a total number of bytes.
    static constexpr uint32_t small_packet_bytes = 256;
    static constexpr uint32_t large_packet_bytes = 4096;
    static constexpr uint32_t preemption_limit_bytes = 4096;

    static constexpr Ticks head_lifetime = 8ms;
    static constexpr unsigned discards_until_stalled = 7;
};

} // namespace softhfi::fabric
