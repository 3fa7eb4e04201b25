#pragma once

#include <compare>
#include <cstdint>
#include <netinet/in.h>
#include <string>

namespace softhfi {

// An endpoint's name on every wire: an IPv4 address and a UDP port, in host byte order.
struct Address {
    uint32_t host = 0;
    uint16_t port = 0;

    static Address of(const sockaddr_in &socket) noexcept {
        return {ntohl(socket.sin_addr.s_addr), ntohs(socket.sin_port)};
    }

    [[nodiscard]] sockaddr_in socket_address() const noexcept {
        return {AF_INET, htons(port), {htonl(host)}, {}};
    }

    [[nodiscard]] std::string text() const; // as in 127.0.0.1:9228

    auto operator<=>(const Address &) const = default;
};

// The IPv4 address of the named interface. With no name, that of the first interface that is up,
// loopback coming last. Throws if there is none.
uint32_t interface_address(const std::string &name);

} // namespace softhfi
