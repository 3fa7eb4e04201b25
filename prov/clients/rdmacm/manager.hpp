#pragma once

#include "prov/clients/rdmacm/channel.hpp"
#include "prov/clients/rdmacm/network.hpp"
#include "prov/clients/verbs/modelled_time.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>

namespace softhfi::rdmacm {

// The connection manager of one process, and the thread that turns messages into events. It is
// never destroyed. The caller holds a Lock.
class Manager {
public:
    using Clock = std::chrono::steady_clock;

    class Lock {
    public:
        explicit Lock(Manager &manager);
        Lock(const Lock &) = delete;
        Lock &operator=(const Lock &) = delete;
        ~Lock();

    private:
        Manager &manager_;
        verbs::TimedCall timed_;
        std::unique_lock<std::timed_mutex> held_;
    };

    // These need no lock. A child of fork starts without a manager.
    static Manager &of_process();
    static bool exists() noexcept;
    [[nodiscard]] bool belongs_to_parent() const noexcept;

    std::shared_ptr<Channel> make_channel();
    [[nodiscard]] std::shared_ptr<Channel> find(const rdma_event_channel *channel) const noexcept;
    void forget(const rdma_event_channel *channel) noexcept { channels_.erase(channel); }

    // This gives up the lock while it waits.
    void await_acknowledgement() { acknowledged_.wait(mutex_); }
    void acknowledged() noexcept { acknowledged_.notify_all(); }

    [[nodiscard]] Clock::time_point now() const noexcept;
    void start_timer(Id &id, Clock::duration delay); // It ends in Id::expire().
    void stop_timers(const Id &id) noexcept;

    uint32_t draw_psn() noexcept { return psns_() & 0xffffff; }

    // All ids share the context, and the protection domain that they have by default.
    struct Device {
        Device();

        std::unique_ptr<ibv_context, int (*)(ibv_context *)> context;
        ibv_pd *pd;
        Gid gid;
    };
    const Device device;
    Network network;
    bool has_woken_program = false; // since the last turn on a modelled fabric

private:
    Manager();

    void run() noexcept;
    int serve();
    AdapterTurn take_turn(int64_t now_ns) noexcept;
    void advance();
    // As with the device, this comes after the program's exit handlers, and before libfabric ends.
    [[gnu::destructor]] static void stop_at_exit() noexcept;

    // On a modelled fabric the manager shares the device's turns, and the thread does not start.
    const AdapterClock *const modelled_clock_;
    Clock::time_point modelled_now_;

    std::timed_mutex mutex_;
    std::condition_variable_any acknowledged_;
    std::map<const rdma_event_channel *, std::shared_ptr<Channel>> channels_;
    std::multimap<Clock::time_point, Id *> timers_;
    std::minstd_rand psns_;
    int bell_;
    std::atomic<bool> stopping_{false};
    std::thread thread_;
};

} // namespace softhfi::rdmacm
