#pragma once

#include "prov/cxl/host/claims.hpp"
#include "prov/cxl/host/port.hpp"
#include "prov/cxl/host/trace.hpp"

namespace softhfi::cxl {

// Memory that the host shares coherently with up to eight devices, and the thread of its home
// agent. Any thread may call it. Calls throw an Error if they fail.
class Region final : private Driver::Engine {
public:
    static constexpr uint64_t max_bytes = uint64_t{64} << 30;
    enum class Mode : uint8_t { faults, explicit_acquire };

    Region(uint64_t bytes, Mode mode, Rules rules = {});
    virtual ~Region();

    [[nodiscard]] MutableBytes bytes() const noexcept { return view_.bytes().first(size_); }
    // Where a range lies in the region, if all of it does.
    [[nodiscard]] std::optional<uint64_t> offset_of(const void *start,
                                                    size_t length) const noexcept;

    void acquire(const void *start, size_t length, Access access);
    void release(const void *start, size_t length, Access access);
    std::vector<uint64_t> poisoned(); // offsets
    void clear_poison(const void *start, size_t length);

    Tally count();
    Tally count(unsigned port);
    void trace(int fd, Trace::Format format); // a negative `fd` stops

    // The device takes the other end of `socket`, which is from socket_pair().
    std::shared_ptr<Port> open_port(Descriptor socket, const LinkSettings &link);
    std::shared_ptr<Port> port(unsigned index);
    void close_port(Port &port) noexcept;

    // For accelerators: the lock, and a port's job queue, which the host touches only under it.
    Driver &driver() noexcept { return driver_; }
    std::span<JobRecord> job_queue(unsigned port) noexcept;

private:
    bool progress() noexcept override;
    void attend() noexcept override;
    bool doze() noexcept override;
    void rouse() noexcept override;
    Driver::Outlook outlook() noexcept override;
    [[nodiscard]] Time deadline() const noexcept override { return claims_.deadline(); }

    Region(uint64_t bytes, Mode mode, Rules rules, const Descriptor &memory);
    [[nodiscard]] Lines lines_of(const void *start, size_t length) const;
    [[nodiscard]] uint64_t queue_offset(unsigned port) const noexcept;
    void watch(int fd, unsigned tag);

    uint64_t size_;
    Mapping view_;        // the application's
    Mapping second_view_; // for the home agent, where the first is guarded
    std::byte *home_view_;
    Claims claims_;
    HomeAgent home_;
    Descriptor events_;
    std::vector<std::shared_ptr<Port>> ports_;
    bool news_ = false; // for those who wait, though no flit has moved
    Tally closed_ports_;
    SteadyClock clock_;
    std::unique_ptr<Trace> trace_;
    Driver driver_{*this, Driver::Movable::own_thread};
};

// For the provider, around copies that the kernel makes: these acquire and release whatever part of
// a buffer lies in a region of this process.
void pin(const void *start, size_t length, bool write) noexcept;
void unpin(const void *start, size_t length, bool write) noexcept;

} // namespace softhfi::cxl
