#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace softhfi {

using Time = std::chrono::nanoseconds; // since an arbitrary start; also used for durations

// Protocols never ask the system for the time, so that they can run in virtual time too.
class Clock {
public:
    virtual ~Clock() = default;
    [[nodiscard]] virtual Time now() const noexcept = 0;
};

class SteadyClock final : public Clock {
public:
    [[nodiscard]] Time now() const noexcept override {
        // The call is our own, since libsofthfi-clock.so gives virtual time to all other callers.
        timespec time{};
        clock_gettime(CLOCK_MONOTONIC, &time);
        return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
    }
};

// When progress is next due if no news comes.
struct Timers {
    void include(const Timers &other) noexcept {
        work = std::min(work, other.work);
        keepalive = std::min(keepalive, other.keepalive);
    }

    Time work = Time::max();
    Time keepalive = Time::max(); // only to find out whether a silent peer still lives
};

// Stands still until its owner moves it.
class VirtualClock final : public Clock {
public:
    [[nodiscard]] Time now() const noexcept override { return now_; }
    void advance(Time step) noexcept { now_ += step; }

private:
    Time now_{};
};

} // namespace softhfi
