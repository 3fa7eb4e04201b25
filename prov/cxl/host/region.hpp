#pragma once

#include "prov/cxl/host/holds.hpp"
#include "prov/cxl/host/port.hpp"
#include "prov/cxl/host/region_view.hpp"
#include "prov/cxl/host/trace.hpp"

namespace softhfi::cxl {

class AttachedHosts;

// Memory that hosts share coherently with up to eight devices, and the thread of its home agent.
// The process that has this object is the region's home.
class Region final : public RegionView, private Driver::Client {
public:
    Region(uint64_t bytes, Mode mode, Rules rules = {});
    ~Region() override;

    // Whether system calls can use a guarded page, as loads and stores can.
    [[nodiscard]] bool handles_kernel_faults() const noexcept;

    std::vector<uint64_t> poisoned() override;
    CounterSet count() override;
    CounterSet count(unsigned port) override;
    Breakdown port_time(unsigned port) override;
    std::string handle() override;
    void trace(int fd, Trace::Format format); // a negative `fd` stops

    // The device takes the other end of `socket`, which is from socket_pair().
    std::shared_ptr<Port> open_port(Descriptor socket, const LinkSettings &link);
    std::shared_ptr<Port> port(unsigned index);
    // Takes back the device's modified lines first. Those that do not come in time are poisoned.
    void close_port(Port &port, Time limit = usual_close_limit) noexcept;

    Driver &driver() noexcept override { return driver_; }

    // ---- With the lock.

    // Takes the faults, and the news of devices. Returns whether other hosts have news too.
    bool handle_own_events() noexcept;
    // Lets system calls use every page of which no device has a line. In other hosts that holds
    // once they have confirmed the ticket that this returns.
    uint64_t restore_unused_pages() noexcept;
    [[nodiscard]] bool hosts_confirmed(uint64_t ticket) const noexcept;
    std::span<JobRecord> job_records(unsigned port) noexcept;
    [[nodiscard]] std::shared_ptr<Port> find_port(unsigned index) const;
    [[nodiscard]] CounterSet totals() const;
    [[nodiscard]] CounterSet totals(unsigned port) const;

private:
    bool progress() noexcept override;
    void handle_events() noexcept override;
    bool arm_wakeup() noexcept override;
    void disarm_wakeup() noexcept override;
    Driver::IdlePolicy idle_policy() noexcept override;
    [[nodiscard]] Time deadline() const noexcept override { return holds_.deadline(); }

    bool hold(Lines lines, Access access) override;
    bool unhold(Lines lines, Access access) override;
    void unpoison(Lines lines) override;

    [[nodiscard]] uint64_t queue_offset(unsigned port) const noexcept;
    void watch(int fd, unsigned tag);

    Holds holds_;
    HomeAgent home_;
    Descriptor events_;
    std::vector<std::shared_ptr<Port>> ports_;
    std::unique_ptr<AttachedHosts> hosts_; // from the first call of handle()
    bool had_event_ = false;               // waiters must look again, though no flit has moved
    CounterSet closed_ports_;
    SteadyClock clock_;
    std::unique_ptr<Trace> trace_;
    Driver driver_{*this, Driver::Movable::own_thread};
};

} // namespace softhfi::cxl
