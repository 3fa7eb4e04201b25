#pragma once

#include <chrono>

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
        return std::chrono::steady_clock::now().time_since_epoch();
    }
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
