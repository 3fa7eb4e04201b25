#pragma once

#include <atomic>
#include <pthread.h>
#include <sched.h>

namespace softhfi::verbs {

// The lock of the whole device. Polling holds it nearly all the time, for a moment each time.
class DeviceLock {
public:
    [[nodiscard]] bool try_lock() noexcept {
        // Acquire pairs with the release in unlock().
        return !held_.load(std::memory_order_relaxed) &&
               !held_.exchange(true, std::memory_order_acquire);
    }

    // A thread that polls lets those that wait go first, or they might never get a turn.
    void lock() noexcept {
        if (!is_wanted() && try_lock()) [[likely]]
            return;
        if (is_wanted())
            sched_yield();
        waiting_.fetch_add(1, std::memory_order_relaxed);
        for (unsigned tries = 0; !try_lock(); ++tries)
            if (tries >= spins_before_yield)
                sched_yield();
        waiting_.fetch_sub(1, std::memory_order_relaxed);
    }

    void unlock() noexcept { held_.store(false, std::memory_order_release); }

    [[nodiscard]] bool is_wanted() const noexcept {
        return waiting_.load(std::memory_order_relaxed) > 0;
    }

private:
    static constexpr unsigned spins_before_yield = 500;

    std::atomic<bool> held_{false};
    std::atomic<unsigned> waiting_{0};
};

// Programs cancel the threads that poll. The provider makes system calls where an adapter's library
// makes none, and a thread must not end in one of those.
class Uncancellable {
public:
    Uncancellable() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    Uncancellable(const Uncancellable &) = delete;
    Uncancellable &operator=(const Uncancellable &) = delete;
    ~Uncancellable() noexcept(false) { pthread_setcancelstate(before_, nullptr); }

private:
    int before_ = 0;
};

} // namespace softhfi::verbs
