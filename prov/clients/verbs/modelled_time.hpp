#pragma once

extern "C" {
#include "prov/base/clock_hook.h"
}

namespace softhfi::verbs {

// On a modelled fabric, softhfi also preloads the library that gives a program virtual time, and
// this is its table. Otherwise it is null.
const AdapterClock *adapter_clock() noexcept;

// Keeps the time of a verb apart from the program's computing, while it lasts.
class TimedCall {
public:
    TimedCall(const AdapterClock *clock, const MpiCall &call) noexcept
        : clock_(clock), is_timed_(clock != nullptr && clock->enter(&call)) {}
    TimedCall(const TimedCall &) = delete;
    TimedCall &operator=(const TimedCall &) = delete;
    ~TimedCall() {
        if (clock_ != nullptr) [[unlikely]]
            clock_->leave(is_timed_);
    }

private:
    const AdapterClock *clock_;
    bool is_timed_;
};

// Their sites tell them apart in a recording.
constexpr MpiCall polling_verb{"ibv_poll_cq", call_tests, 1};
constexpr MpiCall posting_verb{"ibv_post", call_waits, 2};
constexpr MpiCall other_verb{"ibv_control", call_waits, 3};

} // namespace softhfi::verbs
