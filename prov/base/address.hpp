#pragma once

#include <array>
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

    // The address as one number, which is never 0 for a real endpoint.
    [[nodiscard]] uint64_t key() const noexcept { return uint64_t{host} << 16 | port; }
    static Address of_key(uint64_t key) noexcept {
        return {static_cast<uint32_t>(key >> 16), static_cast<uint16_t>(key)};
    }

    [[nodiscard]] std::string text() const; // as in 127.0.0.1:9228
    // The same as a C string, for logging when there may be no memory.
    [[nodiscard]] std::array<char, 24> chars() const noexcept;

    auto operator<=>(const Address &) const = default;
};

// The address of ours from which the kernel would reach a host, or 0 if there is no route.
uint32_t source_address_for(uint32_t host) noexcept;

// The IPv4 address of the named interface. With no name, that of the interface which other hosts
// are likeliest to reach: the default route's, then any with a carrier, then the bridges of
// containers and virtual machines (every host has the same address there), then loopback.
// Throws if there is none.
uint32_t interface_address(const std::string &name);

} // namespace softhfi
