#include "prov/wire/fabric/stopwatch.hpp"

#include <utility>

namespace softhfi::wire {
namespace {

constexpr Time longest_unchecked_lap = std::chrono::microseconds(4);

// What a lap measures if nothing happens in it: a reading of the clock, and the way there and back.
Time empty_lap() noexcept {
    static const Time least = [] {
        Time found = Time::max();
        for (int tries = 0; tries < 32; ++tries) {
            const Time start = SteadyClock().now();
            found = std::min(found, SteadyClock().now() - start);
        }
        return 2 * found;
    }();
    return least;
}

} // namespace

std::optional<Time> read_cpu_clock(clockid_t clock) noexcept {
    timespec time{};
    if (clock_gettime(clock, &time) != 0)
        return std::nullopt;
    return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
}

Time Stopwatch::lap(unsigned (*count_helpers)()) noexcept {
    const Time now = SteadyClock().now();
    const Time length = now - std::exchange(lap_began_, now);
    if (length < longest_unchecked_lap)
        return std::max(length - empty_lap(), Time{});

    const Time used = read_cpu_clock(thread_).value_or(thread_mark_) - thread_mark_;
    Time result = length - (now - marked_at_ - used);
    thread_mark_ += used;
    if (count_helpers != nullptr) {
        const Time process = read_cpu_clock(CLOCK_PROCESS_CPUTIME_ID).value_or(Time{});
        if (const unsigned helpers = count_helpers(); helpers > 0 && process_mark_)
            result = std::max(result, (process - *process_mark_ - used) / helpers);
        process_mark_ = process;
    }
    lap_began_ = marked_at_ = SteadyClock().now();
    return std::clamp(result, Time{}, length);
}

} // namespace softhfi::wire
