#pragma once

#include <chrono>
#include <cstdint>

namespace softhfi::packet {

// Modelled time. At 300 ticks a nanosecond, a flit takes whole ticks on 1, 2, 3 or 4 lanes.
using Ticks = std::chrono::duration<int64_t, std::ratio<1, 300'000'000'000>>;

constexpr Ticks never = Ticks::max();

// The time that so many bytes take at a rate in GB/s.
constexpr Ticks time_for(size_t bytes, double rate) noexcept {
    return std::chrono::duration_cast<Ticks>(
        std::chrono::duration<double, std::nano>(static_cast<double>(bytes) / rate));
}

// What the CPU of a modelled host spends on its messages. The costs include the MPI library's own.
// Rates are in GB/s. softhfi_predict(7) explains each under the key that sets it.
struct HostCosts {
    double cpu_speed;
    Ticks poll;
    Ticks send;
    Ticks receive;
    Ticks control;
    Ticks progress_delay;
    Ticks pio_packet;
    double pio_rate;
    double copy_rate;
    uint64_t sdma_above;
    Ticks sdma_call;
    Ticks sdma_start;
    double pin_rate;
    Ticks tid_call;
    double local_rate;
};

} // namespace softhfi::packet
