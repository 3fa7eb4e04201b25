#include "prov/wire/bound_port.hpp"

#include "prov/base/error.hpp"
#include "prov/base/random.hpp"

namespace softhfi::wire {

int udp_socket() noexcept {
    return socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int with_address(decltype(::connect) call, int fd, Address address) noexcept {
    const sockaddr_in raw = address.socket_address();
    return call(fd, reinterpret_cast<const sockaddr *>(&raw), sizeof raw);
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
