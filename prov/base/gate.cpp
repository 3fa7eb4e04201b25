#include "prov/base/gate.hpp"

#include "prov/base/clock.hpp"
#include "prov/base/error.hpp"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace softhfi {
namespace {

using namespace std::chrono_literals;

constexpr Time longest_turn = 2ms; // other domains wait for the service thread meanwhile
constexpr Time linger = 50us;      // a peer's answer is likely within this
constexpr unsigned spins_before_yield = 200;

bool membarrier(int command) noexcept {
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

} // namespace

Gate::Gate(Client &client, Locking wanted_locking) noexcept
    : locking_(wanted_locking == Locking::none &&
                       membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
                   ? Locking::none
                   : Locking::spin),
      client_(client) {}

void Gate::observe(Observer &observer) noexcept {
    observer_ = &observer;
    locking_ = Locking::spin;
    signals_.fetch_or(observed);
}

bool Gate::enter() noexcept {
    if (observer_ != nullptr && !is_forked())
        observer_->entering();
    for (unsigned tries = 0;; ++tries) {
        if ((signals_.load(std::memory_order_relaxed) & forked) != 0)
            return false;
        if (locking_ == Locking::spin) {
            if (!locked_.load(std::memory_order_relaxed) &&
                !locked_.exchange(true, std::memory_order_acquire))
                break;
        } else {
            presence_.store(Presence::inside);
            if ((signals_.load() & wanted) == 0)
                break;
        }
        presence_.store(Presence::nearby, std::memory_order_release); // asks the service to go
        if (tries >= spins_before_yield)
            sched_yield();
    }
    if (take_progress_request())
        client_.full_progress();
    return true;
}

void Gate::leave_to_sleep() noexcept {
    enable_auto_progress();
    client_.arm_wakeups();
    presence_.store(Presence::away, std::memory_order_release); // pairs with take_over()
    if (locking_ == Locking::spin)
        locked_.store(false, std::memory_order_release);
    if (observer_ != nullptr)
        observer_->left();
}

bool Gate::take_progress_request() noexcept {
    return (signals_.load(std::memory_order_relaxed) & progress_due) != 0 &&
           (signals_.fetch_and(static_cast<uint8_t>(~progress_due)) & progress_due) != 0;
}

bool Gate::take_over() noexcept {
    Presence seen = Presence::nearby;
    if (presence_.compare_exchange_strong(seen, Presence::away) || seen != Presence::away)
        return false;
    if (locked_.exchange(true, std::memory_order_acquire))
        return false;
    if (locking_ == Locking::spin)
        return true;
    signals_.fetch_or(wanted);
    if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) && presence_.load() == Presence::away)
        return true;
    release();
    return false;
}

bool Gate::lock_control(Time limit) noexcept {
    if (observer_ == nullptr || is_forked())
        return seize(limit);
    observer_->entering();
    return seize(); // the observer lets only one thread in
}

void Gate::unlock() noexcept {
    release();
    if (observer_ != nullptr)
        observer_->left();
}

bool Gate::seize(Time limit) noexcept {
    if (is_forked())
        return false;
    const auto yield_within_limit = [limit, start = SteadyClock().now()] {
        sched_yield();
        return SteadyClock().now() - start < limit;
    };
    while (locked_.exchange(true, std::memory_order_acquire)) {
        Presence seen = Presence::away;
        presence_.compare_exchange_strong(seen, Presence::nearby); // asks the service to go
        if (!yield_within_limit())
            return false;
    }
    if (locking_ == Locking::none) {
        signals_.fetch_or(wanted);
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
        while (presence_.load() == Presence::inside) {
            if (!yield_within_limit()) {
                release();
                return false;
            }
        }
    }
    return true;
}

void Gate::release() noexcept {
    if (locking_ == Locking::none)
        signals_.fetch_and(static_cast<uint8_t>(~wanted));
    locked_.store(false, std::memory_order_release);
}

bool Gate::progress_if_idle() noexcept {
    if (!take_over()) { // the application is active, so it can make the progress
        const bool unanswered = (signals_.fetch_or(progress_due) & progress_due) != 0;
        return unanswered || auto_progress();
    }
    take_progress_request();
    const bool moved = client_.full_progress();
    if (moved) {
        const SteadyClock clock;
        const Time start = clock.now();
        for (Time now = start, last_move = start;
             now - last_move < linger && now - start < longest_turn &&
             presence_.load(std::memory_order_relaxed) == Presence::away;
             now = clock.now())
            if (client_.full_progress())
                last_move = clock.now();
    }
    client_.arm_wakeups();
    release();
    return moved;
}

ControlLock::ControlLock(Gate &gate) : gate_(gate) {
    if (!gate_.lock_control())
        throw Error(error_bad_state, "this object belongs to the parent process");
}

void GateLock::wait_to_enter() {
    if (!gate_.enter())
        throw Error(error_bad_state, "this object belongs to the parent process");
}

} // namespace softhfi
