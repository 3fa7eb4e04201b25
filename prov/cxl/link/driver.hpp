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
// no caller is polling, the other end signals an eventfd, and the driver's own thread takes over.
// Whoever polls holds the lock, and gives way as soon as another thread wants it.
class Driver {
public:
    // Whether to go on polling while nothing moves.
    enum class IdlePolicy : uint8_t {
        spin,
        rest,
        crowded, // the other end runs on this CPU, and cannot answer while we spin
    };

    // The host or device that the driver runs. Every method is called with the lock held.
    class Client {
    public:
        virtual bool progress() noexcept = 0;      // true if anything moved
        virtual void handle_events() noexcept = 0; // reads the descriptor given to start()
        virtual bool arm_wakeup() noexcept = 0;    // see Connection::arm_wakeup()
        virtual void disarm_wakeup() noexcept = 0;
        virtual IdlePolicy idle_policy() noexcept = 0;
        [[nodiscard]] virtual Time deadline() const noexcept {
            return never;
        } // when progress() is next due

    protected:
        ~Client() = default;
    };

    // Whichever thread polls tests the condition, with the lock held. It may have side effects.
    using Condition = std::function<bool()>;

    // Two ends that take turns on one CPU look like half a load, and the kernel leaves them there.
    // So a thread that is crowded time after time moves to another CPU, if it may be moved.
    enum class Movable : uint8_t { own_thread, any_thread };

    Driver(Client &client, Movable movable);
    Driver(const Driver &) = delete;
    Driver &operator=(const Driver &) = delete;
    ~Driver();

    void start(int descriptor);
    void stop() noexcept; // without the lock
    void ignore_descriptor() noexcept { descriptor_ = -1; }
    [[nodiscard]] int wake_fd() const noexcept { return wake_fd_.get(); }

    void lock();
    void unlock() noexcept;

    // Needs the lock, and may give it up meanwhile. False if the time ran out.
    template <class Test> bool await(Test &&done, Time timeout = never) {
        return done() || wait(std::ref(done), timeout);
    }
    // Waits for the queue's next item. Returns nothing if the queue is empty and `closed`.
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
    template <class Test> void poll_briefly(Test &&done, Time limit) {
        poll(std::ref(done), monotonic_now() + limit, false);
    }
    // Makes one pass, then wakes any waiter whose condition the caller has made true.
    void step() noexcept {
        client_.progress();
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

    Client &client_;
    Movable movable_;
    unsigned crowded_ = 0; // times in a row
    Time last_move_{};
    Descriptor wake_fd_;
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
