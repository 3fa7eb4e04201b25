#include "prov/clients/verbs/progress_thread.hpp"

#include "prov/base/signals_blocked.hpp"
#include "prov/clients/verbs/device.hpp"
#include "prov/clients/verbs/failure.hpp"

#include <poll.h>
#include <sys/eventfd.h>

namespace softhfi::verbs {
namespace {

using namespace std::chrono_literals;

constexpr int tick_ms = 1;
constexpr auto linger = 200us; // A peer's next request is likely within this.
constexpr auto linger_in_transfer = 2ms;
constexpr unsigned futile_wakings_before_nap = 4;

} // namespace

ProgressThread::ProgressThread(Device &device)
    : device_(device), bell_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

void ProgressThread::start() {
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
    pthread_setname_np(thread_.native_handle(), "softhfi0");
}

ProgressThread::~ProgressThread() {
    stop();
    close(bell_);
}

void ProgressThread::stop() noexcept {
    if (stopping_.exchange(true) || !thread_.joinable())
        return;
    eventfd_write(bell_, 1);
    thread_.join();
}

void ProgressThread::wake() noexcept {
    sleeps_for_ever_ = false;
    eventfd_write(bell_, 1);
}

void ProgressThread::queue_armed() noexcept {
    // Either we see the nap, or nap_while_program_polls() sees the count.
    ++armed_queues_;
    if (napping_)
        wake();
}

bool ProgressThread::program_has_polled() noexcept {
    const uint64_t polls = polls_.load(std::memory_order_relaxed);
    return std::exchange(polls_seen_, polls) != polls;
}

void ProgressThread::sleep(int descriptor, int timeout_ms) const noexcept {
    std::array<pollfd, 2> sources{{{bell_, POLLIN}, {descriptor, POLLIN}}};
    poll(sources.data(), sources.size(), timeout_ms);
    if (eventfd_t rings = 0; sources[0].revents != 0)
        eventfd_read(bell_, &rings);
}

void ProgressThread::run() noexcept {
    for (unsigned futile = 0; !stopping_;) {
        try {
            const bool polled = program_has_polled();
            futile = serve(polled) || !polled ? 0 : futile + 1;
        } catch (const std::exception &failure) {
            explain(failure.what());
            sleep(-1, tick_ms);
        }
        if (futile >= futile_wakings_before_nap) {
            nap_while_program_polls();
            futile = 0;
        }
    }
}

void ProgressThread::nap_while_program_polls() noexcept {
    napping_ = true;
    while (!stopping_ && armed_queues_ == 0 && program_has_polled()) {
        timers_due_ = true;
        sleep(-1, tick_ms);
    }
    napping_ = false;
}

// Works until there is no more to do, and then sleeps once. True if there was any work.
bool ProgressThread::serve(bool program_was_busy) {
    const uint64_t polls_before = polls_.load(std::memory_order_relaxed);
    Clock::time_point last_work{};
    while (!stopping_) {
        const bool program_is_back = polls_.load(std::memory_order_relaxed) != polls_before;
        // exit() may have interrupted the lock's holder, so this never waits for it.
        std::unique_lock held(device_.lock, std::defer_lock);
        if (device_.lock.is_wanted() || !held.try_lock()) {
            if (program_is_back && armed_queues_ == 0)
                break;
            std::this_thread::sleep_for(1us);
            continue;
        }
        sleeps_for_ever_ = false;
        const bool moved = device_.progress();
        const Clock::time_point now = Clock::now();
        device_.run_timers(now);
        if (moved) {
            last_work = now;
            continue;
        }
        // A program that has just called is likely to need the CPU to see what has come.
        const bool program_is_idle = !program_is_back && !program_was_busy && armed_queues_ == 0;
        if (program_is_idle &&
            now - last_work < (device_.transfers > 0 ? linger_in_transfer : linger))
            continue;
        if (!device_.port.may_sleep())
            continue;
        const bool for_ever = sleeps_for_ever_ = !device_.has_timers();
        held.unlock();
        sleep(device_.port.descriptor(), for_ever ? -1 : tick_ms);
        break;
    }
    return last_work != Clock::time_point{};
}

} // namespace softhfi::verbs
