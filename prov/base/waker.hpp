#pragma once

namespace softhfi {

// Makes progress for an endpoint while its application does not. This base class does nothing,
// which suits a simulation, since that polls every endpoint itself.
class Waker {
public:
    virtual ~Waker() = default;

    // Asks for progress whenever the descriptor becomes readable.
    virtual void watch(int /*fd*/) {}
    // Asks for progress only the next time that it is readable.
    virtual void watch_once(int /*fd*/) noexcept {}
    // Like watch(), but an event also calls Gate::request_report().
    virtual void watch_report_requests(int /*fd*/) {}
    virtual void forget(int /*fd*/) noexcept {}
    // Asks for progress within milliseconds, because a timer is running.
    virtual void wake_soon() noexcept {}
};

} // namespace softhfi
