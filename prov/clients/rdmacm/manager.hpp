#pragma once

#include "prov/clients/rdmacm/channel.hpp"
#include "prov/clients/rdmacm/network.hpp"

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
    class Lock {
    public:
        explicit Lock(Manager &manager) : manager_(manager), held_(manager.mutex_) {}
        Lock(const Lock &) = delete;
        Lock &operator=(const Lock &) = delete;
        ~Lock() {
            const Network::Retired retired = manager_.network.take_retired();
            held_.unlock();
        }

    private:
        Manager &manager_;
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

    void start_time_wait(Id &id);
    void end_time_wait(const Id &id) noexcept;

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

private:
    using Clock = std::chrono::steady_clock;

    Manager();

    void run() noexcept;
    int serve();
    void stop() noexcept;

    std::timed_mutex mutex_;
    std::condition_variable_any acknowledged_;
    std::map<const rdma_event_channel *, std::shared_ptr<Channel>> channels_;
    std::deque<std::pair<Clock::time_point, Id *>> time_waits_;
    std::minstd_rand psns_;
    int bell_;
    std::atomic<bool> stopping_{false};
    std::thread thread_;
};

} // namespace softhfi::rdmacm
