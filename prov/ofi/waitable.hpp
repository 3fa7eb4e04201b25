#pragma once

#include "prov/ofi/bell.hpp"
#include "prov/ofi/object.hpp"

#include <mutex>
#include <vector>

namespace softhfi::ofi {

class WaitSet;

// Something that has news now and then: a completion queue, counter, event queue or wait set.
//
// A thread that waits polls for a moment and then sleeps on the bell. The service thread makes
// progress meanwhile, woken by the peers.
class Waitable : public Object {
public:
    enum class State : uint8_t {
        news,
        moving, // none yet, but progress was made
        still,
    };

    // Makes progress. With `to_sleep`, a still domain is left to the service thread.
    virtual State look(bool to_sleep) = 0;

    // For a poll set, whose news a wait must not use up.
    virtual bool poll() { return look(false) == State::news; }

    // For fi_trywait: whether it is safe to sleep on the native wait object.
    [[nodiscard]] bool may_sleep();
    void control(int command, void *argument) override;

protected:
    Waitable() noexcept = default;
    // A wait set may call look() at any time between these two.
    void open_bell(fi_wait_obj kind, fid_wait *set);
    void leave_set() noexcept;

    [[nodiscard]] Bell *bell() const noexcept { return bell_.get(); }
    void ring() const noexcept {
        if (bell_)
            bell_->wake();
    }

    // Repeats step(to_sleep), which is like look(), until it has news. False if time ran out.
    // Without a wait object it can only poll and yield.
    bool wait(int timeout_ms, auto &&step) {
        using namespace std::chrono_literals;
        constexpr Time spin = 30us; // about what falling asleep and waking would cost

        const Deadline deadline = deadline_in(timeout_ms);
        for (Time moved_at = SteadyClock().now();;) {
            const Time now = SteadyClock().now();
            const bool to_sleep = bell_ && now - moved_at > spin;
            const uint64_t rings = bell_ ? bell_->rings() : 0;
            const State state = step(to_sleep);
            if (state == State::news || has_passed(deadline))
                return state == State::news;
            if (state == State::moving)
                moved_at = now;
            else if (to_sleep)
                bell_->sleep(rings, deadline);
            else if (!bell_ && now - moved_at > spin)
                sched_yield();
        }
    }

private:
    friend class WaitSet;

    std::shared_ptr<Bell> bell_;
    WaitSet *set_ = nullptr;
};

} // namespace softhfi::ofi
