#pragma once

#include "prov/base/clock.hpp"

#include <atomic>
#include <cstdint>
#include <string>

namespace softhfi {

enum class Locking : uint8_t {
    none, // the application serialises its own calls
    spin, // any thread may call at any time, or the kernel refuses membarrier
};

// Gives some state one owner at a time: the application, or the service thread while the
// application is away.
//
// With Locking::none the application pays a plain store and a plain load. The two sides run
// Dekker's algorithm, and the service thread pays for both fences with membarrier(2):
//
//   application: presence = inside;             service: signals |= wanted;  membarrier();
//                if (signals) step back                  if (presence != away) step back
class Gate {
public:
    // The state that the gate guards.
    class Client {
    public:
        // Looks at sockets and timers, and makes progress. True if anything moved.
        virtual bool full_progress() noexcept = 0;
        // Arranges that new events wake the service thread, since nobody will poll for a while.
        virtual void arm_wakeups() noexcept = 0;
        // When progress is next due if no news comes. Time::min() means that there is work now.
        virtual Time next_deadline() noexcept { return Time::min(); }
        // The same for a wire that announces every event, so that nothing needs polling.
        virtual Timers timers() noexcept { return {}; }
        // What it holds and waits for, as JSON; and the answering of those who have asked for that.
        virtual std::string report() { return {}; }
        virtual void answer_report_requests() noexcept {}
        // Is called over and over as the process exits, until it returns true to say that it has
        // nothing more to deliver.
        virtual bool progress_exit() noexcept { return true; }

    protected:
        ~Client() = default;
    };

    // Keeps the virtual time of the application's calls. It is told of each while the gate is free.
    class Observer {
    public:
        virtual void entering() noexcept = 0;
        virtual void polled(bool productive) noexcept = 0; // within a call
        virtual void left() noexcept = 0;

    protected:
        ~Observer() = default;
    };

    Gate(Client &client, Locking wanted) noexcept;

    // This must come before any use. It changes locking(), and sends every call the slow way.
    void observe(Observer &observer) noexcept;
    [[nodiscard]] Observer *observer() const noexcept { return observer_; }

    [[nodiscard]] Locking locking() const noexcept { return locking_; }
    [[nodiscard]] Client &client() const noexcept { return client_; }

    // The application's side. Entering fails only in a child of fork().
    template <Locking Mode> [[nodiscard]] bool try_enter() noexcept {
        if constexpr (Mode == Locking::spin) {
            // Acquire pairs with the release in leave() and unlock().
            if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]]
                return false;
        } else {
            presence_.store(Presence::inside, std::memory_order_relaxed);
            std::atomic_signal_fence(std::memory_order_seq_cst);
        }
        // Acquire pairs with unlock(): we see all that the service thread did.
        if (signals_.load(std::memory_order_acquire) == 0) [[likely]]
            return true;
        step_out<Mode>();
        return false;
    }

    template <Locking Mode> void leave() noexcept {
        step_out<Mode>();
        if constexpr (Mode == Locking::spin)
            if (observer_ != nullptr) [[unlikely]]
                observer_->left();
    }

    [[nodiscard]] bool enter() noexcept; // waits its turn, and makes any progress that is due
    void leave() noexcept {
        locking_ == Locking::spin ? leave<Locking::spin>() : leave<Locking::none>();
    }
    // Leaves in order to sleep. The service thread takes over at once, now and from now on.
    void leave_to_sleep() noexcept;

    // For control calls, which any thread may make at any time. They enter as the service thread
    // does, but wait for their turn.
    // Locking fails in a child of fork(), or if `limit` passes first.
    [[nodiscard]] bool lock_control(Time limit = Time::max()) noexcept;
    void unlock() noexcept;
    // The same, unseen by the observer.
    [[nodiscard]] bool seize(Time limit = Time::max()) noexcept;
    void release() noexcept;

    // With automatic progress, peers wake the service thread at once, so the application need not
    // poll.
    void enable_auto_progress() noexcept { auto_progress_.store(true, std::memory_order_relaxed); }
    [[nodiscard]] bool auto_progress() const noexcept {
        return auto_progress_.load(std::memory_order_relaxed);
    }

    // True if a monitor or a peer has asked how we are since the last call. Client::full_progress()
    // asks this.
    bool take_report_request() noexcept {
        return report_due_.load(std::memory_order_relaxed) && report_due_.exchange(false);
    }

    // The service thread's side. After request_progress(), whoever enters next calls
    // Client::full_progress(). A request for a report must be followed by one for progress.
    void request_report() noexcept { report_due_.store(true); }
    void request_progress() noexcept { signals_.fetch_or(progress_due); }
    // Makes progress for a while if the application has not called since the last try, and
    // otherwise asks the application to. True if another try should follow soon.
    bool progress_if_idle() noexcept;

    // For a child of fork(), where the state is not ours and its shared memory is gone.
    void mark_forked() noexcept { signals_.store(forked); }
    [[nodiscard]] bool is_forked() const noexcept { return (signals_.load() & forked) != 0; }

private:
    enum class Presence : uint8_t { away, nearby, inside };
    static constexpr uint8_t wanted = 1, progress_due = 2, forked = 4, observed = 8;

    template <Locking Mode> void step_out() noexcept {
        // Release pairs with take_over().
        presence_.store(Presence::nearby, std::memory_order_release);
        if constexpr (Mode == Locking::spin)
            locked_.store(false, std::memory_order_release);
    }
    bool take_over() noexcept;
    bool take_progress_request() noexcept;

    std::atomic<Presence> presence_{Presence::nearby};
    std::atomic<uint8_t> signals_{0};
    std::atomic<bool> locked_{false};
    std::atomic<bool> auto_progress_{false};
    std::atomic<bool> report_due_{false};
    Locking locking_;
    Client &client_;
    Observer *observer_ = nullptr;
};

// Holds the gate for a scope, in a data call.
class GateLock {
public:
    // Throws in a child of fork().
    explicit GateLock(Gate &gate) : gate_(gate) {
        if (gate.locking() != Locking::none || !gate.try_enter<Locking::none>())
            wait_to_enter();
    }
    GateLock(const GateLock &) = delete;
    GateLock &operator=(const GateLock &) = delete;
    ~GateLock() { gate_.leave(); }

private:
    void wait_to_enter();

    Gate &gate_;
};

// Holds the gate for a scope, in a control call.
class ControlLock {
public:
    explicit ControlLock(Gate &gate); // throws in a child of fork()
    ControlLock(const ControlLock &) = delete;
    ControlLock &operator=(const ControlLock &) = delete;
    ~ControlLock() { gate_.unlock(); }

private:
    Gate &gate_;
};

} // namespace softhfi
