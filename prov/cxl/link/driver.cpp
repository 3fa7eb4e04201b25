#include "prov/cxl/link/driver.hpp"

#include "prov/base/signals_blocked.hpp"
#include "prov/cxl/link/connection.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

namespace softhfi::cxl {
namespace {

using namespace std::chrono_literals;

constexpr Time spin_limit = 100us;    // how long to spin idly: about a few wake-ups
constexpr Time event_interval = 25us; // between looks at the descriptor while spinning
constexpr Time move_interval = 2ms;
constexpr unsigned clock_interval = 16; // passes between looks at the clock
constexpr unsigned lock_tries = 200;

void relax() noexcept {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

// Moves this thread to another CPU, and then restores its affinity.
bool leave_this_cpu() noexcept {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        return false;
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    return sched_setaffinity(0, sizeof others, &others) == 0 &&
           sched_setaffinity(0, sizeof allowed, &allowed) == 0;
}

} // namespace

Driver::Driver(Client &client, Movable movable)
    : client_(client), movable_(movable),
      wake_fd_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

Driver::~Driver() {
    stop();
}

// The thread starts with every signal blocked, so that it never takes one of the application's.
void Driver::start(int descriptor) {
    descriptor_ = descriptor;
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
}

void Driver::stop() noexcept {
    if (!thread_.joinable())
        return;
    lock();
    stopping_ = true;
    mutex_.unlock();
    signal_wake_fd(wake_fd());
    thread_.join();
}

void Driver::lock() {
    if (contenders_.load(std::memory_order_relaxed) == 0 && mutex_.try_lock())
        return;
    ++contenders_;
    unsigned tries = 0;
    for (; tries < lock_tries && !mutex_.try_lock(); ++tries)
        relax();
    if (tries == lock_tries)
        mutex_.lock();
    --contenders_;
}

// Whenever the lock is free, either the wakeup is armed or the eventfd has been signalled.
void Driver::unlock() noexcept {
    if (polling_.load(std::memory_order_relaxed))
        polling_ = false;
    const bool quiet = client_.arm_wakeup() && client_.deadline() >= alarm_;
    mutex_.unlock();
    if (!quiet)
        signal_wake_fd(wake_fd());
}

bool Driver::wake_waiters() noexcept {
    return std::erase_if(waiters_, [](Waiter *waiter) {
               waiter->satisfied = waiter->done();
               if (waiter->satisfied)
                   waiter->woken.notify_one();
               return waiter->satisfied;
           }) != 0;
}

// The two ends wait for different counts, so that they do not both move.
bool Driver::keep_spinning(bool own_thread, Time now) noexcept {
    const IdlePolicy idle_policy = client_.idle_policy();
    crowded_ = idle_policy == IdlePolicy::crowded ? crowded_ + 1 : 0;
    const bool due = movable_ == Movable::any_thread ? crowded_ >= 2 : own_thread && crowded_ >= 6;
    if (!due || now - last_move_ < move_interval)
        return idle_policy == IdlePolicy::spin;
    crowded_ = 0;
    last_move_ = now;
    return leave_this_cpu();
}

bool Driver::poll(const Condition &done, Time until, bool own_thread) {
    client_.disarm_wakeup();
    polling_ = true;
    Time last_moved{};
    Time last_checked{};
    bool moved_lately = true;
    for (unsigned pass = 1;; ++pass) {
        const bool moved = client_.progress();
        const bool woke = (moved || pass == 1) && !waiters_.empty() && wake_waiters();
        if ((moved || pass == 1) && done())
            return true;
        if (woke || contenders_.load(std::memory_order_relaxed) != 0)
            return false;
        moved_lately |= moved;
        if (!moved)
            relax();
        if (pass % clock_interval != 0)
            continue;

        const Time now = monotonic_now();
        if (std::exchange(moved_lately, false))
            last_moved = now;
        const bool worthwhile = keep_spinning(own_thread, now);
        if (now >= until || now - last_moved > spin_limit || (!moved && !worthwhile))
            return false;
        if (own_thread && now - last_checked > event_interval) {
            if (std::exchange(last_checked, now) != Time{})
                client_.handle_events();
        }
    }
}

bool Driver::wait(const Condition &done, Time timeout) {
    const Time until = timeout == never ? never : monotonic_now() + timeout;
    if (poll(done, until, false))
        return true;
    Waiter waiter{done};
    waiters_.push_back(&waiter);
    const auto satisfied = [&] { return waiter.satisfied; };
    if (until == never)
        waiter.woken.wait(*this, satisfied);
    else
        waiter.woken.wait_until(*this, std::chrono::steady_clock::time_point(until), satisfied);
    std::erase(waiters_, &waiter);
    return waiter.satisfied;
}

void Driver::sleep() noexcept {
    const Time alarm = alarm_ = client_.deadline();
    std::array<pollfd, 2> watched{{{wake_fd(), POLLIN, 0}, {descriptor_, POLLIN, 0}}};
    unlock();
    for (bool needed = false; !needed;) {
        const int64_t left_ns = std::max(alarm - monotonic_now(), Time{}).count();
        const timespec left{left_ns / std::nano::den, left_ns % std::nano::den};
        const int ready =
            ppoll(watched.data(), watched.size(), alarm == never ? nullptr : &left, nullptr);
        eventfd_t rings = 0;
        if (watched[0].revents != 0)
            eventfd_read(wake_fd(), &rings);
        // A caller that began to poll after the signal does the work, or signals again in unlock().
        needed = ready == 0 || watched[1].revents != 0 || !polling_;
    }
    lock();
    if (watched[1].revents != 0)
        client_.handle_events();
}

void Driver::run() noexcept {
    pthread_setname_np(pthread_self(), "softhfi-cxl");
    const Condition forever = [] { return false; };
    lock();
    while (!stopping_) {
        sleep();
        poll(forever, never, true);
    }
    mutex_.unlock();
}

} // namespace softhfi::cxl
