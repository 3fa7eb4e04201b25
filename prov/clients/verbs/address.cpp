#include "prov/clients/verbs/address.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <netinet/in.h>

namespace softhfi::verbs {
namespace {

constexpr std::array<uint8_t, 12> mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

} // namespace

Gid gid_of(const ibv_gid &gid) noexcept {
    return std::bit_cast<Gid>(gid);
}

ibv_gid as_verbs(const Gid &gid) noexcept {
    return std::bit_cast<ibv_gid>(gid);
}

uint16_t lid_of(const Gid &gid) noexcept {
    return static_cast<uint16_t>(gid[14] << 8 | gid[15]);
}

Gid host_at(const ibv_ah_attr &path, const Gid &own) noexcept {
    if (path.is_global != 0)
        return gid_of(path.grh.dgid);
    Gid host = own;
    host[14] = static_cast<uint8_t>(path.dlid >> 8);
    host[15] = static_cast<uint8_t>(path.dlid);
    return host;
}

EndpointName EndpointName::of(const sockaddr &address) noexcept {
    if (address.sa_family == AF_INET6) {
        const auto &six = reinterpret_cast<const sockaddr_in6 &>(address);
        return {std::bit_cast<Gid>(six.sin6_addr), ntohs(six.sin6_port)};
    }
    const auto &four = reinterpret_cast<const sockaddr_in &>(address);
    EndpointName name{{}, ntohs(four.sin_port)};
    std::ranges::copy(mapped_prefix, name.host.begin());
    std::memcpy(&name.host[mapped_prefix.size()], &four.sin_addr, sizeof four.sin_addr);
    return name;
}

sockaddr_storage EndpointName::socket_address() const noexcept {
    sockaddr_storage address{};
    if (std::equal(mapped_prefix.begin(), mapped_prefix.end(), host.begin())) {
        sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(port)};
        std::memcpy(&four.sin_addr, &host[mapped_prefix.size()], sizeof four.sin_addr);
        std::memcpy(&address, &four, sizeof four);
    } else {
        const sockaddr_in6 six{.sin6_family = AF_INET6,
                               .sin6_port = htons(port),
                               .sin6_addr = std::bit_cast<in6_addr>(host)};
        std::memcpy(&address, &six, sizeof six);
    }
    return address;
}

} // namespace softhfi::verbs
