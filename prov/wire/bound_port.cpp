#include "prov/wire/bound_port.hpp"

#include "prov/base/error.hpp"
#include "prov/base/random.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <unistd.h>

namespace softhfi::wire {

int udp_socket() noexcept {
    return socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int with_address(decltype(::connect) call, int fd, Address address) noexcept {
    const sockaddr_in raw = address.socket_address();
    return call(fd, reinterpret_cast<const sockaddr *>(&raw), sizeof raw);
}

// The kernel is asked which socket would get a datagram to that address, as ss(8) asks it.
bool is_own_port(Address address) {
    const Descriptor kernel(
        checked(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), "sock_diag"));
    const struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } request{{.nlmsg_len = sizeof request,
               .nlmsg_type = SOCK_DIAG_BY_FAMILY,
               .nlmsg_flags = NLM_F_REQUEST},
              {.sdiag_family = AF_INET,
               .sdiag_protocol = IPPROTO_UDP,
               .id = {.idiag_dport = htons(address.port),
                      .idiag_dst = {htonl(address.host)},
                      .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } answer{};
    checked(send(kernel.get(), &request, sizeof request, 0), "sock_diag");
    checked(recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT), "sock_diag");
    // A socket that is bound to any address would match another host's too.
    return answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           answer.body.id.idiag_src[0] == htonl(address.host) && answer.body.idiag_uid == geteuid();
}

BoundPort::BoundPort(Address wanted, PortRange range) : socket(checked(udp_socket(), "socket")) {
    if (wanted.port != 0)
        range = {wanted.port, wanted.port};
    // Ranks start together, so each begins its search somewhere else.
    const unsigned count = range.last - range.first + 1U;
    const uint64_t start = random_token() % count;
    for (unsigned tried = 0;; ++tried) {
        if (tried == count)
            throw Error(EADDRINUSE, wanted.port != 0 ? wanted.text() + " is in use"
                                                     : "every port of FI_SOFTHFI_PORTS is in use");
        const Address candidate{wanted.host,
                                static_cast<uint16_t>(range.first + (start + tried) % count)};
        if (with_address(bind, socket.get(), candidate) == 0)
            break;
        if (const int error = errno; error != EADDRINUSE)
            throw Error(error, "binding " + candidate.text() + ": " + describe_errno(error));
    }
    sockaddr_in bound{};
    socklen_t size = sizeof bound;
    checked(getsockname(socket.get(), reinterpret_cast<sockaddr *>(&bound), &size), "getsockname");
    address = Address::of(bound);
}

} // namespace softhfi::wire
