#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace softhfi::verbs {

class Device; // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final.
using Clock = std::chrono::steady_clock;

// An adapter works while the program makes no call, and this thread stands in for that. It sleeps
// until the provider has something, and then polls for a while. Each such waking costs the sender a
// system call, so while the program polls for itself, the thread only looks in once a millisecond.
class ProgressThread {
public:
    explicit ProgressThread(Device &device);
    ProgressThread(const ProgressThread &) = delete;
    ProgressThread &operator=(const ProgressThread &) = delete;
    ~ProgressThread();

    void start();
    void stop() noexcept;

    // The rest are for the program's calls, which hold the device's lock.

    // Notes a poll. True if the caller should run the timers.
    bool polled() noexcept {
        polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
        return timers_due_.load(std::memory_order_relaxed) && timers_due_.exchange(false);
    }

    void timer_started() noexcept {
        if (sleeps_for_ever_) [[unlikely]]
            wake();
    }

    // The program may sleep on a completion queue that is armed, so the thread stays alert.
    void queue_armed() noexcept;
    void queue_disarmed() noexcept { --armed_queues_; }

private:
    void run() noexcept;
    void nap_while_program_polls() noexcept;
    bool serve(bool program_was_busy);
    bool program_has_polled() noexcept;
    void sleep(int descriptor, int timeout_ms) const noexcept;
    void wake() noexcept;

    Device &device_;
    int bell_; // an eventfd that ends a sleep
    std::atomic<uint64_t> polls_{0};
    uint64_t polls_seen_ = 0;
    std::atomic<unsigned> armed_queues_{0};
    std::atomic<bool> timers_due_{false};
    std::atomic<bool> napping_{false};
    std::atomic<bool> stopping_{false};
    bool sleeps_for_ever_ = false; // The device's lock guards this.
    std::thread thread_;
};

} // namespace softhfi::verbs
