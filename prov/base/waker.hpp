#pragma once

namespace softhfi {

// Whoever makes progress for an endpoint while its application does not. This one does nothing,
// which suits a simulation, whose owner polls every endpoint.
class Waker {
public:
    virtual ~Waker() = default;

    virtual void watch(int /*fd*/) {}               // tend whenever it has news
    virtual void watch_once(int /*fd*/) noexcept {} // tend when it is next readable; then forget it
    virtual void forget(int /*fd*/) noexcept {}
    virtual void wake_soon() noexcept {} // a timer is running: tend within milliseconds
};

} // namespace softhfi
