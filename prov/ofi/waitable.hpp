#pragma once

#include "prov/ofi/host.hpp"
#include "prov/ofi/object.hpp"

#include <mutex>
#include <vector>

namespace softhfi::ofi {

class WaitSet;

// An object that the application can wait on: a completion queue, counter, event queue or wait set.
//
// A thread that waits polls for a moment and then sleeps on the wait object. The service thread
// makes progress meanwhile, woken by the peers.
class Waitable : public Object {
public:
    enum class State : uint8_t {
        ready,
        progressing, // not ready, but progress was made
        idle,
    };

    // Makes progress. With `to_sleep`, an idle domain is left to the service thread.
    virtual State check(bool to_sleep) = 0;

    // For fi_poll. A counter overrides it, so that a wait and a poll each see every change.
    virtual bool poll() { return check(false) == State::ready; }

    // For fi_trywait: whether it is safe to sleep on the native wait object.
    [[nodiscard]] bool may_sleep();
    void control(int command, void *argument) override;

protected:
    explicit Waitable(Host &host) noexcept : host_(host) {}
    // A wait set may call check() at any time between these two.
    void open_wait_object(fi_wait_obj kind, fid_wait *set);
    void leave_set() noexcept;

    [[nodiscard]] WaitObject *wait_object() const noexcept { return wait_object_.get(); }
    void wake_waiters() const noexcept {
        if (wait_object_)
            wait_object_->wake();
    }

    // Repeats step(to_sleep), which is like check(), until it is ready. False if time ran out,
    // which a negative timeout never does. Without a wait object it can only poll and yield.
    bool wait(int timeout_ms, auto &&step) {
        using namespace std::chrono_literals;
        constexpr Time spin = 30us; // about what falling asleep and waking would cost

        const Time start = host_.now();
        const Deadline deadline = timeout_ms < 0 ? Deadline{} : start + timeout_ms * 1ms;
        for (Time moved_at = start;;) {
            const Time now = host_.now();
            const bool to_sleep = wait_object_ && now - moved_at > spin;
            const uint64_t wake_count = wait_object_ ? wait_object_->wake_count() : 0;
            const State state = step(to_sleep);
            if (state == State::ready || (deadline && host_.now() >= *deadline))
                return state == State::ready;
            if (state == State::progressing)
                moved_at = now;
            else if (to_sleep)
                host_.wait_until(deadline, *wait_object_, wake_count);
            else if (!wait_object_ && now - moved_at > spin)
                host_.yield();
        }
    }

private:
    friend class WaitSet;

    Host &host_;
    std::shared_ptr<WaitObject> wait_object_;
    WaitSet *set_ = nullptr;
};

} // namespace softhfi::ofi
