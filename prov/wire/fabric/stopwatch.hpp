#pragma once

#include "prov/base/clock.hpp"

#include <optional>

namespace softhfi::wire {

// What a CPU clock reads, or nothing if its thread has ended.
std::optional<Time> read_cpu_clock(clockid_t clock) noexcept;

// Measures the CPU time of one thread, in laps. Any thread may read it.
//
// Reading a CPU clock is a system call, which would swamp a short lap. So a lap goes by the wall,
// and only one that is long enough to hide a switch of threads has its time off the CPU taken out.
class Stopwatch {
public:
    // The first lap has what the thread has ever computed, as far as that fits after `since`.
    Stopwatch(clockid_t thread, Time since) noexcept
        : thread_(thread), lap_began_(since), marked_at_(since) {}

    [[nodiscard]] Time lap_began() const noexcept { return lap_began_; }

    // `count_helpers` may give the number of other threads that work for this one. They are taken
    // to have a core each, so the lap is then at least their mean.
    Time lap(unsigned (*count_helpers)() = nullptr) noexcept;

private:
    clockid_t thread_;
    Time lap_began_;
    Time marked_at_; // when the two below were read
    Time thread_mark_{};
    std::optional<Time> process_mark_;
};

} // namespace softhfi::wire
