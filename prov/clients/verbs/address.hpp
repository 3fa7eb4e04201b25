// Programs pass each other a LID or a GID, and a queue pair's number. There is no subnet manager to
// ask about those, so they spell out the address of the provider's endpoint:
//
//   GID  the host's IPv6 address, or its IPv4 address mapped into one
//   LID  the last 16 bits of that; a peer is taken to share the rest
//   QPN  the endpoint's port, and then 8 bits for the queue pair's place in the endpoint
#pragma once

#include <array>
#include <compare>
#include <infiniband/verbs.h>
#include <sys/socket.h>

namespace softhfi::verbs {

using Gid = std::array<uint8_t, sizeof(ibv_gid)>;

Gid gid_of(const ibv_gid &gid) noexcept;
ibv_gid as_verbs(const Gid &gid) noexcept;
uint16_t lid_of(const Gid &gid) noexcept;

// The host to which a path leads from `own`.
Gid host_at(const ibv_ah_attr &path, const Gid &own) noexcept;

struct EndpointName {
    Gid host;
    uint16_t port;

    static EndpointName of(const sockaddr &address) noexcept;
    [[nodiscard]] sockaddr_storage socket_address() const noexcept;
    auto operator<=>(const EndpointName &) const = default;
};

constexpr uint32_t qpn_of(uint16_t port, uint8_t place) noexcept {
    return uint32_t{port} << 8 | place;
}
constexpr uint16_t port_in(uint32_t qpn) noexcept {
    return static_cast<uint16_t>(qpn >> 8);
}
constexpr uint8_t place_in(uint32_t qpn) noexcept {
    return static_cast<uint8_t>(qpn);
}

} // namespace softhfi::verbs
