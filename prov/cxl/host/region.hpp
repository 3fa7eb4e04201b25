#pragma once

#include "prov/cxl/host/holds.hpp"
#include "prov/cxl/host/port.hpp"
#include "prov/cxl/host/trace.hpp"

namespace softhfi::cxl {

// Memory that the host shares coherently with up to eight devices, and the thread of its home
// agent. Any thread may call it. Calls throw an Error if they fail.
class Region final : private Driver::Client {
public:
    static constexpr uint64_t max_bytes = uint64_t{64} << 30;
    // How long a closing port waits for a device that returns none of its modified lines.
    static constexpr Time usual_close_limit = std::chrono::seconds(10);
    enum class Mode : uint8_t { faults, explicit_acquire };

    Region(uint64_t bytes, Mode mode, Rules rules = {});
    virtual ~Region();

    [[nodiscard]] MutableBytes bytes() const noexcept { return view_.bytes().first(size_); }
    // Where a range lies in the region, if all of it does.
    [[nodiscard]] std::optional<uint64_t> offset_of(const void *start,
                                                    size_t length) const noexcept;

    // Whether system calls can use a guarded page, as loads and stores can.
    [[nodiscard]] bool handles_kernel_faults() const noexcept;

    // Throws EIO, and holds nothing, if the range has poison. Where pages are guarded, so does
    // poison elsewhere in its pages.
    void acquire(const void *start, size_t length, Access access);
    // The same, except that poison is no error. Those pages stay inaccessible.
    void pin(const void *start, size_t length, Access access);
    void release(const void *start, size_t length, Access access);
    std::vector<uint64_t> poisoned(); // offsets
    void clear_poison(const void *start, size_t length);

    CounterSet count();
    CounterSet count(unsigned port);
    void trace(int fd, Trace::Format format); // a negative `fd` stops

    // The device takes the other end of `socket`, which is from socket_pair().
    std::shared_ptr<Port> open_port(Descriptor socket, const LinkSettings &link);
    std::shared_ptr<Port> port(unsigned index);
    // Takes back the device's modified lines first. Those that do not come in time are poisoned.
    void close_port(Port &port, Time limit = usual_close_limit) noexcept;

    // Accelerators use the region's lock, and touch their port's job queue only under it.
    Driver &driver() noexcept { return driver_; }
    std::span<JobRecord> job_queue(unsigned port) noexcept;
    // Lets system calls use every page of which no device has a line. It needs the lock.
    void restore_unused_pages() noexcept;

private:
    bool progress() noexcept override;
    void handle_events() noexcept override;
    bool arm_wakeup() noexcept override;
    void disarm_wakeup() noexcept override;
    Driver::IdlePolicy idle_policy() noexcept override;
    [[nodiscard]] Time deadline() const noexcept override { return holds_.deadline(); }

    Region(uint64_t bytes, Mode mode, Rules rules, const Descriptor &memory);
    [[nodiscard]] Lines lines_of(const void *start, size_t length) const;
    Lines await_hold(Lines wanted, Access access);
    [[nodiscard]] uint64_t queue_offset(unsigned port) const noexcept;
    void watch(int fd, unsigned tag);

    uint64_t size_;
    Mapping view_;        // the application's
    Mapping second_view_; // for the home agent, where the first is guarded
    std::byte *home_view_;
    Holds holds_;
    HomeAgent home_;
    Descriptor events_;
    std::vector<std::shared_ptr<Port>> ports_;
    bool had_event_ = false; // waiters must look again, though no flit has moved
    CounterSet closed_ports_;
    SteadyClock clock_;
    std::unique_ptr<Trace> trace_;
    Driver driver_{*this, Driver::Movable::own_thread};
};

// For the provider, around copies that the kernel makes: these acquire and release whatever part of
// a buffer lies in a region of this process.
void pin(const void *start, size_t length, bool write) noexcept;
void unpin(const void *start, size_t length, bool write) noexcept;

} // namespace softhfi::cxl
