#pragma once

#include "prov/base/clock.hpp"
#include "prov/base/descriptor.hpp"
#include "prov/base/error.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace softhfi::cxl {

constexpr Time never = Time::max();
inline Time monotonic_now() noexcept {
    return SteadyClock().now();
}
inline Time timeout_of(int milliseconds) noexcept {
    return milliseconds < 0 ? never : std::chrono::milliseconds(milliseconds);
}

// Keeps one end of the links running, and is the lock on it.
//
// A caller that waits for an answer polls the link itself, so that no other thread need wake. When
// nobody does, the other end rings a bell, and a thread of the driver's own takes over. Whoever
// polls holds the lock, and gives way as soon as another thread wants it.
class Driver {
public:
    // Whether to go on polling while nothing moves.
    enum class Outlook : uint8_t {
        spin,
        rest,
        crowded, // the other end runs on this CPU, and cannot answer while we spin
    };

    // All of these are called with the lock held.
    class Engine {
    public:
        virtual bool progress() noexcept = 0; // true if anything moved
        virtual void attend() noexcept = 0;   // to the descriptor, which may have news
        virtual bool doze() noexcept = 0;     // as Connection's
        virtual void rouse() noexcept = 0;
        virtual Outlook outlook() noexcept = 0;
        [[nodiscard]] virtual Time deadline() const noexcept { return never; } // for progress()

    protected:
        ~Engine() = default;
    };

    // Whoever polls tests it, with the lock held, so it may run on any thread. It may do work.
    using Condition = std::function<bool()>;

    // Two ends that take turns on one CPU look like half a load, and the kernel leaves them there.
    // So a thread that is crowded time after time moves to another CPU, if it may be moved.
    enum class Movable : uint8_t { own_thread, any_thread };

    Driver(Engine &engine, Movable movable);
    Driver(const Driver &) = delete;
    Driver &operator=(const Driver &) = delete;
    ~Driver();

    void start(int descriptor);
    void stop() noexcept; // without the lock
    void ignore_descriptor() noexcept { descriptor_ = -1; }
    [[nodiscard]] int bell() const noexcept { return bell_.get(); }

    void lock();
    void unlock() noexcept;

    // Needs the lock, and may give it up meanwhile. False if the time ran out.
    template <class Test> bool await(Test &&done, Time timeout = never) {
        return done() || wait(std::ref(done), timeout);
    }
    // The queue's next item, once there is one; nothing if it is empty and `closed`.
    template <class Item>
    std::optional<Item> take(std::deque<Item> &queue, const auto &closed, Time timeout) {
        std::optional<Item> item;
        const auto taken = [&] {
            if (queue.empty())
                return static_cast<bool>(closed);
            item = queue.front();
            queue.pop_front();
            return true;
        };
        if (!await(taken, timeout))
            throw Error(ETIMEDOUT, "nothing came over the link in time");
        return item;
    }
    // Polls for no longer than `limit`, and never sleeps.
    template <class Test> void lend(Test &&done, Time limit) {
        poll(std::ref(done), monotonic_now() + limit, false);
    }
    // One pass, and a look at what others wait for, which the caller may have changed.
    void step() noexcept {
        engine_.progress();
        wake_waiters();
    }

private:
    struct Waiter {
        const Condition &done;
        bool satisfied = false;
        std::condition_variable_any woken;
    };

    bool wake_waiters() noexcept; // true if there was one to wake
    bool wait(const Condition &done, Time timeout);
    bool poll(const Condition &done, Time until, bool own_thread);
    bool keep_spinning(bool own_thread, Time now) noexcept;
    void run() noexcept;
    void sleep() noexcept;

    Engine &engine_;
    Movable movable_;
    unsigned crowded_ = 0; // times in a row
    Time last_move_{};
    Descriptor bell_;
    int descriptor_ = -1;
    std::mutex mutex_;
    std::atomic<unsigned> contenders_{0};
    std::atomic<bool> polling_{false}; // from poll() until the lock is next free
    std::vector<Waiter *> waiters_;
    Time alarm_ = never; // when the thread will wake by itself
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace softhfi::cxl
