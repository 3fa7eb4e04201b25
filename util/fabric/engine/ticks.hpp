#pragma once

#include <chrono>
#include <cstdint>

namespace softhfi::fabric {

using namespace std::chrono_literals;

// Modelled time. At 300 ticks a nanosecond, a flit takes whole ticks on 1, 2, 3 or 4 lanes.
using Ticks = std::chrono::duration<int64_t, std::ratio<1, 300'000'000'000>>;

constexpr Ticks never = Ticks::max();

constexpr double seconds(Ticks time) noexcept {
    return std::chrono::duration<double>(time).count();
}

constexpr Ticks from_seconds(double time) noexcept {
    return std::chrono::round<Ticks>(std::chrono::duration<double>(time));
}

} // namespace softhfi::fabric
