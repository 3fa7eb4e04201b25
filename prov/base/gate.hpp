#pragma once

#include <atomic>
#include <cstdint>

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
    // What stands behind the gate.
    class Tenant {
    public:
        // Looks at sockets and timers, and makes progress. True if anything moved.
        virtual bool tend() noexcept = 0;
        // Nobody will poll for a while: arranges that news wakes the service thread.
        virtual void rest() noexcept = 0;

    protected:
        ~Tenant() = default;
    };

    Gate(Tenant &tenant, Locking wanted) noexcept;

    [[nodiscard]] Locking locking() const noexcept { return locking_; }

    // The application's side. Entering fails only in a child of fork().
    template <Locking Mode> [[nodiscard]] bool try_enter() noexcept {
        if constexpr (Mode == Locking::spin) {
            // Acquire pairs with the release in leave() and give_back().
            if (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]]
                return false;
        } else {
            presence_.store(Presence::inside, std::memory_order_relaxed);
            std::atomic_signal_fence(std::memory_order_seq_cst);
        }
        // Acquire pairs with give_back(): we see all that the service thread did.
        if (signals_.load(std::memory_order_acquire) == 0) [[likely]]
            return true;
        leave<Mode>();
        return false;
    }

    template <Locking Mode> void leave() noexcept {
        // Release pairs with take_over().
        presence_.store(Presence::nearby, std::memory_order_release);
        if constexpr (Mode == Locking::spin)
            locked_.store(false, std::memory_order_release);
    }

    [[nodiscard]] bool enter() noexcept; // waits its turn, and answers a summons
    void leave() noexcept {
        locking_ == Locking::spin ? leave<Locking::spin>() : leave<Locking::none>();
    }
    // Leaves in order to sleep. The service thread takes over at once, now and from now on.
    void leave_to_sleep() noexcept;

    // For control calls, which any thread may make at any time. They enter as the service thread
    // does, but wait for their turn.
    [[nodiscard]] bool seize() noexcept;
    void give_back() noexcept;

    // Whether the service thread keeps close watch, so that progress needs no call.
    void attend() noexcept { attended_.store(true, std::memory_order_relaxed); }
    [[nodiscard]] bool attended() const noexcept {
        return attended_.load(std::memory_order_relaxed);
    }

    // Whether somebody has asked for a report since the last call. It is for Tenant::tend().
    bool take_enquiry() noexcept {
        return enquiry_.load(std::memory_order_relaxed) && enquiry_.exchange(false);
    }

    // The service thread's side.
    void enquire() noexcept { enquiry_.store(true); }      // a summons must follow
    void summon() noexcept { signals_.fetch_or(summons); } // whoever enters next must tend
    // Tends for a while if the application has not called since the last try, and otherwise
    // summons it. True if another try should follow soon.
    bool tend_if_idle() noexcept;

    // For a child of fork(), where the state is not ours and its shared memory is gone.
    void shut() noexcept { signals_.store(forked); }
    [[nodiscard]] bool is_shut() const noexcept { return (signals_.load() & forked) != 0; }

private:
    enum class Presence : uint8_t { away, nearby, inside };
    static constexpr uint8_t wanted = 1, summons = 2, forked = 4;

    bool take_over() noexcept;
    bool answer_summons() noexcept;

    std::atomic<Presence> presence_{Presence::nearby};
    std::atomic<uint8_t> signals_{0};
    std::atomic<bool> locked_{false};
    std::atomic<bool> attended_{false};
    std::atomic<bool> enquiry_{false};
    Locking locking_;
    Tenant &tenant_;
};

// Holds the gate for a scope, in a data call.
class Visit {
public:
    // Throws in a child of fork().
    explicit Visit(Gate &gate) : gate_(gate) {
        if (gate.locking() != Locking::none || !gate.try_enter<Locking::none>())
            wait_to_enter();
    }
    Visit(const Visit &) = delete;
    Visit &operator=(const Visit &) = delete;
    ~Visit() { gate_.leave(); }

private:
    void wait_to_enter();

    Gate &gate_;
};

// The same in a control call.
class ControlVisit {
public:
    explicit ControlVisit(Gate &gate); // throws in a child of fork()
    ControlVisit(const ControlVisit &) = delete;
    ControlVisit &operator=(const ControlVisit &) = delete;
    ~ControlVisit() { gate_.give_back(); }

private:
    Gate &gate_;
};

} // namespace softhfi
