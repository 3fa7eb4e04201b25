#include "prov/wire/bound_port.hpp"

#include "prov/base/error.hpp"
#include "prov/base/log.hpp"
#include "prov/base/random.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

// An MPI would report only that an address is in use, so the user is told the cause.
[[noreturn]] void run_out_of_ports(const IpAddress &host, PortRange range) {
    complain("no UDP port of %s is free on %s, and each endpoint needs one",
             range.first != 0 ? "FI_SOFTHFI_PORTS" : "net.ipv4.ip_local_port_range",
             host.chars().data());
    throw Error(EADDRINUSE, "every port is in use");
}

} // namespace

int socket_for(Address address, int type) noexcept {
    return socket(address.host.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int with_address(decltype(::connect) call, int fd, Address address) noexcept {
    const SocketAddress raw = address.socket_address();
    return call(fd, &raw.any, raw.size());
}

bool set_option(int fd, int level, int name, int value) noexcept {
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

uint32_t get_option(int fd, int level, int name) noexcept {
    uint32_t value = 0;
    socklen_t size = sizeof value;
    getsockopt(fd, level, name, &value, &size);
    return value;
}

// The kernel is asked which socket would get a datagram to that address, as ss(8) asks it.
bool is_own_port(Address address) {
    const Descriptor kernel(
        checked(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), "sock_diag"));
    using Words = std::array<uint32_t, 4>;
    const Words host = address.host.is_ipv4() ? Words{htonl(address.host.ipv4())}
                                              : std::bit_cast<Words>(address.host.octets());
    const struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } request{{.nlmsg_len = sizeof request,
               .nlmsg_type = SOCK_DIAG_BY_FAMILY,
               .nlmsg_flags = NLM_F_REQUEST},
              {.sdiag_family = static_cast<uint8_t>(address.host.family()),
               .sdiag_protocol = IPPROTO_UDP,
               .id = {.idiag_dport = htons(address.port),
                      .idiag_dst = {host[0], host[1], host[2], host[3]},
                      .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } answer{};
    checked(send(kernel.get(), &request, sizeof request, 0), "sock_diag");
    checked(recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT), "sock_diag");
    // A socket that is bound to any address would match another host's too.
    return answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           std::to_array(answer.body.id.idiag_src) == host && answer.body.idiag_uid == geteuid();
}

BoundPort::BoundPort(Address wanted, PortRange range)
    : socket(checked(socket_for(wanted, SOCK_DGRAM), "socket")) {
    if (wanted.host == INADDR_LOOPBACK) // it names endpoints even where loopback is down
        set_option(socket.get(), SOL_IP, IP_FREEBIND, 1);
    if (wanted.port != 0)
        range = {wanted.port, wanted.port};
    // Ranks start together, so each begins its search somewhere else.
    const unsigned count = range.last - range.first + 1U;
    const uint64_t start = random_token() % count;
    for (unsigned tried = 0;; ++tried) {
        if (tried == count && wanted.port != 0)
            throw Error(EADDRINUSE, wanted.text() + " is in use");
        if (tried == count)
            run_out_of_ports(wanted.host, range);
        const Address candidate{wanted.host,
                                static_cast<uint16_t>(range.first + (start + tried) % count)};
        if (with_address(bind, socket.get(), candidate) == 0)
            break;
        if (const int error = errno; error != EADDRINUSE)
            throw Error(error, "binding " + candidate.text() + ": " + describe_errno(error));
    }
    SocketAddress bound{};
    socklen_t size = sizeof bound;
    checked(getsockname(socket.get(), &bound.any, &size), "getsockname");
    address = Address::of(bound);
}

} // namespace softhfi::wire
