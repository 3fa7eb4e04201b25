#pragma once

#include "prov/base/counters.hpp"
#include "prov/base/mapping.hpp"
#include "prov/wire/bound_port.hpp"
#include "prov/wire/packet_wire.hpp"

#include <sys/socket.h>

namespace softhfi::wire {

// Packets in UDP datagrams. Datagrams of one size leave in one call (GSO) and may arrive in one
// (GRO); packets carry their own lengths, so the boundaries between them do not matter.
class UdpWire final : public PacketWire {
public:
    // `offload` false does without GSO and GRO, as happens where the kernel or the device lacks
    // them.
    UdpWire(const BoundPort &port, Counters &counters, bool offload = true);

    [[nodiscard]] const char *name() const noexcept override { return "udp"; }
    size_t send(const Path &path, Frames frames) noexcept override;
    bool receive(Listener &listener) noexcept override;
    [[nodiscard]] uint32_t mtu(Address to) const noexcept override;
    [[nodiscard]] size_t capacity() const noexcept override { return capacity_; }
    [[nodiscard]] int fd() const noexcept override { return fd_; }
    [[nodiscard]] bool is_own_user(Address peer) const override { return is_own_port(peer); }
    [[nodiscard]] std::unique_ptr<StopProbe> probe_for_stop(Address peer,
                                                            Time patience) const noexcept override;

private:
    static constexpr size_t batch = 4;
    static constexpr size_t buffer_bytes = 65536;
    struct Burst;

    int transmit(const Path &path, Burst &burst) noexcept;
    long fetch() noexcept;
    void read_errors(Listener &listener) noexcept;

    int fd_;
    Address address_;
    Counters &counters_;
    bool segmenting_;
    bool fragmenting_ = false;
    bool busy_ = false; // the last receive found something, so the next asks for several
    bool errors_queued_ = false;
    size_t capacity_ = 0;
    Mapping buffers_;
    std::array<iovec, batch> slots_{};
    std::array<SocketAddress, batch> sources_{};
    std::array<mmsghdr, batch> messages_{};
    std::array<std::byte, 4608> joined_{};
};

} // namespace softhfi::wire
