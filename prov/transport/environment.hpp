#pragma once

#include "prov/base/clock.hpp"
#include "prov/base/counters.hpp"
#include "prov/base/waker.hpp"

#include <utility>

namespace softhfi::transport {

// Whoever has stopped polling a transport.
class Poller {
public:
    virtual void resume_polling() noexcept = 0;

protected:
    ~Poller() = default;
};

// What every part of a transport is given: the time, the counters, and ways to ask for polls.
struct Environment {
    Time read_clock() noexcept { return now = clock.now(); }

    // Call this when there is new work, in case nobody is polling.
    void resume() noexcept {
        if (poller != nullptr) [[unlikely]]
            std::exchange(poller, nullptr)->resume_polling();
    }

    bool busy = false;        // the next poll has more to do than look at the header queues
    Poller *poller = nullptr; // set while the transport rests
    Time now{};               // as last read
    const Clock &clock;
    Waker &waker;
    Counters &counters;
    const Time peer_timeout;
};

} // namespace softhfi::transport
