#pragma once

#include "prov/clients/verbs/lock.hpp"
#include "prov/clients/verbs/memory.hpp"
#include "prov/clients/verbs/modelled_time.hpp"
#include "prov/clients/verbs/port.hpp"
#include "prov/clients/verbs/progress_thread.hpp"

#include <mutex>

namespace softhfi::verbs {

class QueuePair;

// softhfi0 within one process, which all of its contexts share. The caller holds `lock`.
class Device final : Port::Client {
public:
    static std::shared_ptr<Device> of_process(); // This one needs no lock.

    Device();
    Device(const Device &) = delete;
    Device &operator=(const Device &) = delete;
    ~Device();

    [[nodiscard]] bool belongs_to_parent() const noexcept { return generation_ != generation; }

    uint32_t add(QueuePair &pair); // returns its number
    void remove(QueuePair &pair) noexcept;

    // The queue pair's timers run until it says that it has none.
    void watch(QueuePair &pair) noexcept;
    // The queue pair acknowledges once for all that arrives together.
    void acknowledge_soon(QueuePair &pair) noexcept { acknowledging_.push_back(&pair); }

    // Ends all use of a memory region that has left the table.
    void forget(const MemoryRegion &region);

    [[nodiscard]] Clock::time_point now() const noexcept {
        return modelled_clock != nullptr ? modelled_now_ : Clock::now();
    }

    void poll(); // for the program
    bool progress();
    void run_timers(Clock::time_point now);
    [[nodiscard]] bool has_timers() const noexcept {
        return !watched_.empty() || port.has_backlog();
    }

    DeviceLock lock;
    Port port;
    MemoryTable memory;
    ProgressThread thread;
    unsigned transfers = 0; // long requests that responders are carrying out

    // On a modelled fabric the provider gives the device its turns, and `thread` does not start.
    const AdapterClock *modelled_clock = nullptr;
    bool has_woken_program = false;                                   // since the last turn
    static inline std::atomic<Adapter *> connection_manager{nullptr}; // It shares those turns.

private:
    void start();
    void stop() noexcept;
    // The program's exit handlers and static destructors come before this, and may need the device.
    // libfabric was loaded after this library, and ends after it.
    [[gnu::destructor]] static void stop_at_exit() noexcept;
    AdapterTurn take_turn(int64_t now_ns) noexcept;
    void arrived(size_t endpoint, Envelope envelope, Bytes body) override;
    void answer_probe(QueuePair *pair, Envelope envelope, Bytes body);

    static inline unsigned generation = 0; // counts forks
    unsigned generation_ = generation;
    std::vector<QueuePair *> pairs_; // by endpoint and place
    size_t pair_count_ = 0;
    size_t next_place_ = 0;
    std::vector<QueuePair *> watched_, acknowledging_; // These have room for all.
    Clock::time_point next_timers_, modelled_now_;
};

} // namespace softhfi::verbs
