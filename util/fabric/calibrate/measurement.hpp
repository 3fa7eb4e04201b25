#pragma once

#include <compare>
#include <cstdint>

namespace softhfi::fabric {

// One row of a benchmark between two ranks.
struct Experiment {
    static constexpr uint32_t ping_pong = 0;

    auto operator<=>(const Experiment &) const = default;

    uint32_t window; // the messages that are sent before each reply, or ping_pong
    uint64_t bytes;
};

struct Measurement {
    Experiment experiment;
    double seconds; // for each message: half a round trip, or its share of a window
};

} // namespace softhfi::fabric
