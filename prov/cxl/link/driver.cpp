#include "prov/cxl/link/driver.hpp"

#include "prov/cxl/link/connection.hpp"

#include <csignal>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

namespace softhfi::cxl {
namespace {

using namespace std::chrono_literals;

constexpr Time patience = 100us;       // of spinning with nothing moving: a few wake-ups' worth
constexpr Time attend_interval = 25us; // between looks at the descriptor while spinning
constexpr Time move_interval = 2ms;
constexpr unsigned clock_interval = 16; // passes between looks at the clock
constexpr unsigned lock_tries = 200;

void relax() noexcept {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

// The thread's affinity is as it was afterwards.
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

Driver::Driver(Engine &engine, Movable movable)
    : engine_(engine), movable_(movable),
      bell_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

Driver::~Driver() {
    stop();
}

// The thread starts with every signal blocked, so that it never takes one of the application's.
void Driver::start(int descriptor) {
    descriptor_ = descriptor;
    struct Blocked {
        sigset_t before{};
        Blocked() noexcept {
            sigset_t all{};
            sigfillset(&all);
            pthread_sigmask(SIG_SETMASK, &all, &before);
        }
        ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    } const blocked;
    thread_ = std::thread([this] { run(); });
}

void Driver::stop() noexcept {
    if (!thread_.joinable())
        return;
    lock();
    stopping_ = true;
    mutex_.unlock();
    ring_bell(bell());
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

// Whenever the lock is free, either a ring has been asked for or the bell has been rung.
void Driver::unlock() noexcept {
    if (polling_.load(std::memory_order_relaxed))
        polling_ = false;
    const bool quiet = engine_.doze() && engine_.deadline() >= alarm_;
    mutex_.unlock();
    if (!quiet)
        ring_bell(bell());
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
    const Outlook outlook = engine_.outlook();
    crowded_ = outlook == Outlook::crowded ? crowded_ + 1 : 0;
    const bool due = movable_ == Movable::any_thread ? crowded_ >= 2 : own_thread && crowded_ >= 6;
    if (!due || now - last_move_ < move_interval)
        return outlook == Outlook::spin;
    crowded_ = 0;
    last_move_ = now;
    return leave_this_cpu();
}

bool Driver::poll(const Condition &done, Time until, bool own_thread) {
    engine_.rouse();
    polling_ = true;
    Time last_moved{};
    Time last_attended{};
    bool moved_lately = true;
    for (unsigned pass = 1;; ++pass) {
        const bool moved = engine_.progress();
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
        if (now >= until || now - last_moved > patience || (!moved && !worthwhile))
            return false;
        if (own_thread && now - last_attended > attend_interval) {
            if (std::exchange(last_attended, now) != Time{})
                engine_.attend();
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
    const Time alarm = alarm_ = engine_.deadline();
    std::array<pollfd, 2> watched{{{bell(), POLLIN, 0}, {descriptor_, POLLIN, 0}}};
    unlock();
    for (bool needed = false; !needed;) {
        const int64_t left_ns = std::max(alarm - monotonic_now(), Time{}).count();
        const timespec left{left_ns / std::nano::den, left_ns % std::nano::den};
        const int ready =
            ppoll(watched.data(), watched.size(), alarm == never ? nullptr : &left, nullptr);
        eventfd_t rings = 0;
        if (watched[0].revents != 0)
            eventfd_read(bell(), &rings);
        // A caller that has begun to poll since the ring does the work, or rings again in unlock().
        needed = ready == 0 || watched[1].revents != 0 || !polling_;
    }
    lock();
    if (watched[1].revents != 0)
        engine_.attend();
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
