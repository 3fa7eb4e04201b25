#include "prov/wire/udp_wire.hpp"

#include "prov/wire/stop_probe.hpp"

#include <algorithm>
#include <linux/errqueue.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

constexpr uint32_t ethernet_mtu = 1500;
constexpr uint32_t max_datagram_bytes = 65507;
constexpr size_t max_segments = 64;
constexpr int wanted_buffer_bytes = 4 << 20; // net.core.rmem_max and wmem_max may allow less

// What differs between IPv4 and IPv6.
struct IpVersion {
    uint32_t header_bytes; // with UDP's
    int level;             // of the socket options that follow
    int receive_errors;
    int discover_mtu;
    int mtu;
    uint8_t error_origin; // these three mark the error from a closed port
    uint8_t error_type;
    uint8_t error_code;
};

const IpVersion &version_of(Address address) noexcept {
    static constexpr IpVersion ipv4{28,
                                    SOL_IP,
                                    IP_RECVERR,
                                    IP_MTU_DISCOVER,
                                    IP_MTU,
                                    SO_EE_ORIGIN_ICMP,
                                    ICMP_DEST_UNREACH,
                                    ICMP_PORT_UNREACH};
    static constexpr IpVersion ipv6{
        48,       SOL_IPV6,           IPV6_RECVERR,      IPV6_MTU_DISCOVER,
        IPV6_MTU, SO_EE_ORIGIN_ICMP6, ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOPORT};
    static_assert(IP_PMTUDISC_DO == IPV6_PMTUDISC_DO && IP_PMTUDISC_WANT == IPV6_PMTUDISC_WANT);
    return address.host.is_ipv4() ? ipv4 : ipv6;
}

// Returns the kernel's result, which is minus an errno value if it failed. The C library's wrappers
// spend as much on being cancellation points as an empty receive takes. Even syscall() costs a
// mispredicted return, as does each function above it, since the kernel clears the return
// predictor.
[[gnu::always_inline]] inline long call_kernel(long number, int fd, const void *data, size_t size,
                                               const void *name = nullptr,
                                               uintptr_t name_size = 0) noexcept {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    register long flags asm("r10") = 0;
    register const void *fifth asm("r8") = name;
    register uintptr_t sixth asm("r9") = name_size;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(long{fd}), "S"(data), "d"(size), "r"(flags), "r"(fifth), "r"(sixth)
                 : "rcx", "r11", "memory");
    return number;
#else
    const long result = syscall(number, fd, data, size, 0, name, name_size);
    return result < 0 ? -errno : result;
#endif
}

int error_in(long result) noexcept {
    return result < 0 ? static_cast<int>(-result) : 0;
}

} // namespace

// What one system call sends: datagrams of one size, of which the last may be shorter.
struct UdpWire::Burst {
    Burst(Frames frames, size_t mtu, bool segmenting) noexcept { // NOLINT: `pieces` is set as used
        while (frame_count < frames.size() && datagrams < (segmenting ? max_segments : 1)) {
            const size_t frames_that_fit = (pieces.size() - piece_count) / 3;
            if (frames_that_fit == 0)
                break;
            const Frames rest = frames.subspan(frame_count);
            const Frames next =
                first_datagram(rest.first(std::min(rest.size(), frames_that_fit)), mtu);
            size_t size = 0;
            for (const packet::Frame &frame : next)
                size += frame.size();
            if (datagrams > 0 && (size > segment || bytes + size > max_datagram_bytes))
                break;
            add(next);
            bytes += size;
            if (++datagrams == 1)
                segment = size;
            else if (size < segment)
                break;
        }
    }

    void add(Frames frames) noexcept {
        for (const packet::Frame &frame : frames)
            for (const Bytes part : frame.parts)
                add(part);
        frame_count += frames.size();
    }

    void add(Bytes part) noexcept {
        if (part.empty())
            return;
        iovec *last = piece_count > 0 ? &pieces[piece_count - 1] : nullptr;
        if (last != nullptr &&
            static_cast<std::byte *>(last->iov_base) + last->iov_len == part.data())
            last->iov_len += part.size();
        else
            pieces[piece_count++] = {const_cast<std::byte *>(part.data()), part.size()};
    }

    size_t frame_count = 0;
    size_t piece_count = 0;
    size_t datagrams = 0;
    size_t segment = 0;
    size_t bytes = 0;
    std::array<iovec, 768> pieces;
};

UdpWire::UdpWire(const BoundPort &port, Counters &counters, bool offload)
    : fd_(port.socket.get()), address_(port.address), counters_(counters),
      segmenting_(offload && set_option(fd_, SOL_UDP, UDP_SEGMENT, 0)),
      buffers_(batch * buffer_bytes) {
    set_option(fd_, SOL_UDP, UDP_GRO, offload ? 1 : 0);
    const IpVersion &ip = version_of(address_);
    set_option(fd_, ip.level, ip.receive_errors, 1);
    set_option(fd_, ip.level, ip.discover_mtu, IP_PMTUDISC_DO);
    set_option(fd_, SOL_SOCKET, SO_SNDBUF, wanted_buffer_bytes);
    set_option(fd_, SOL_SOCKET, SO_RCVBUF, wanted_buffer_bytes);
    capacity_ = get_option(fd_, SOL_SOCKET, SO_RCVBUF) / 2; // the rest is the kernel's overhead
    for (size_t i = 0; i < batch; ++i) {
        slots_[i] = {buffers_.data() + i * buffer_bytes, buffer_bytes};
        messages_[i].msg_hdr = {.msg_name = &sources_[i],
                                .msg_namelen = address_.socket_address().size(),
                                .msg_iov = &slots_[i],
                                .msg_iovlen = 1};
    }
}

uint32_t UdpWire::mtu(Address to) const noexcept try {
    const IpVersion &ip = version_of(address_);
    if (to.host.family() != address_.host.family())
        return 0;
    const Descriptor probe(socket_for(to, SOCK_DGRAM));
    if (!probe)
        return ethernet_mtu - ip.header_bytes;
    // Connecting looks up the route, and sends nothing.
    if (with_address(bind, probe.get(), {address_.host, 0}) != 0 ||
        with_address(connect, probe.get(), to) != 0)
        return 0;
    return std::min(get_option(probe.get(), ip.level, ip.mtu) - ip.header_bytes,
                    max_datagram_bytes);
} catch (const std::bad_alloc &) {
    return ethernet_mtu - version_of(address_).header_bytes;
}

std::unique_ptr<StopProbe> UdpWire::probe_for_stop(Address peer, Time patience) const noexcept {
    return probe_by_tcp(address_.host, peer, patience);
}

int UdpWire::transmit(const Path &path, Burst &burst) noexcept {
    SocketAddress to = path.to.socket_address();
    const auto send_piece = [&](const void *bytes) {
        return error_in(call_kernel(SYS_sendto, fd_, bytes, burst.bytes, &to, to.size()));
    };
    if (burst.datagrams == 1 && burst.piece_count == 1)
        return send_piece(burst.pieces[0].iov_base);
    if (burst.datagrams == 1 && burst.bytes <= joined_.size()) { // a copy costs less than an iovec
        std::byte *end = joined_.data();
        for (const iovec &piece : std::span(burst.pieces).first(burst.piece_count))
            end = static_cast<std::byte *>(mempcpy(end, piece.iov_base, piece.iov_len));
        return send_piece(joined_.data());
    }
    msghdr message{.msg_name = &to,
                   .msg_namelen = to.size(),
                   .msg_iov = burst.pieces.data(),
                   .msg_iovlen = burst.piece_count};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(uint16_t))> control{};
    if (burst.datagrams > 1) {
        message.msg_control = control.data();
        message.msg_controllen = control.size();
        cmsghdr *option = CMSG_FIRSTHDR(&message);
        *option = {.cmsg_len = CMSG_LEN(sizeof(uint16_t)),
                   .cmsg_level = SOL_UDP,
                   .cmsg_type = UDP_SEGMENT};
        const auto segment = static_cast<uint16_t>(burst.segment);
        std::memcpy(CMSG_DATA(option), &segment, sizeof segment);
    }
    return error_in(call_kernel(SYS_sendmsg, fd_, &message, 0));
}

size_t UdpWire::send(const Path &path, Frames frames) noexcept {
    size_t taken = 0;
    while (taken < frames.size()) {
        Burst burst(frames.subspan(taken), path.mtu, segmenting_);
        int error = transmit(path, burst);
        if (error != 0 && error != EAGAIN) { // the error may be an earlier datagram's
            errors_queued_ = true;
            error = transmit(path, burst);
        }
        if (error == EAGAIN)
            break;
        if (burst.datagrams > 1 && (error == EIO || error == EINVAL || error == EMSGSIZE)) {
            segmenting_ = false; // the device cannot, or the path has narrowed
            continue;
        }
        if (error == EMSGSIZE && !std::exchange(fragmenting_, true)) {
            // A path has narrowed under packets already made. Fragments are better than no way
            // through.
            const IpVersion &ip = version_of(address_);
            set_option(fd_, ip.level, ip.discover_mtu, IP_PMTUDISC_WANT);
            continue;
        }
        // Any other failure, such as a firewall's, is a loss like those further on.
        taken += burst.frame_count;
        counters_.datagrams_sent += burst.datagrams;
    }
    return taken;
}

// Returns how many datagrams have been put in the buffers, or minus an errno value.
[[gnu::always_inline]] inline long UdpWire::fetch() noexcept {
    if (busy_)
        return call_kernel(SYS_recvmmsg, fd_, messages_.data(), batch);
    socklen_t size = sizeof sources_[0];
    const long length = call_kernel(SYS_recvfrom, fd_, buffers_.data(), buffer_bytes,
                                    sources_.data(), reinterpret_cast<uintptr_t>(&size));
    messages_[0].msg_len = static_cast<unsigned>(length);
    return length < 0 ? length : 1;
}

bool UdpWire::receive(Listener &listener) noexcept {
    const long count = fetch();
    busy_ = count > 0;
    const bool errors = std::exchange(errors_queued_, false) || (count < 0 && count != -EAGAIN);
    for (size_t i = 0; static_cast<long>(i) < count; ++i)
        listener.datagram(Address::of(sources_[i]),
                          {static_cast<std::byte *>(slots_[i].iov_base), messages_[i].msg_len});
    if (errors) [[unlikely]] {
        // What a peer sent before it went comes ahead of the news that it has gone.
        pollfd waiting{fd_, POLLIN, 0};
        if (poll(&waiting, 1, 0) > 0 && (waiting.revents & POLLIN) != 0)
            errors_queued_ = true;
        else
            read_errors(listener);
    }
    return count > 0 || errors;
}

void UdpWire::read_errors(Listener &listener) noexcept {
    const IpVersion &ip = version_of(address_);
    for (;;) {
        SocketAddress to{};
        alignas(cmsghdr) std::array<char, 256> control{};
        msghdr message{.msg_name = &to,
                       .msg_namelen = sizeof to,
                       .msg_iov = slots_.data(),
                       .msg_iovlen = 1,
                       .msg_control = control.data(),
                       .msg_controllen = control.size()};
        const ssize_t size = recvmsg(fd_, &message, MSG_ERRQUEUE);
        if (size < 0)
            return;
        for (cmsghdr *item = CMSG_FIRSTHDR(&message); item != nullptr;
             item = CMSG_NXTHDR(&message, item)) {
            if (item->cmsg_level != ip.level || item->cmsg_type != ip.receive_errors)
                continue;
            sock_extended_err error{};
            std::memcpy(&error, CMSG_DATA(item), sizeof error);
            // An unreachable host or network is left to the timeout. Only a closed port suggests
            // that the peer has died.
            if (error.ee_origin == ip.error_origin && error.ee_type == ip.error_type &&
                error.ee_code == ip.error_code)
                listener.unreachable(Address::of(to), {buffers_.data(), static_cast<size_t>(size)});
        }
    }
}

} // namespace softhfi::wire
