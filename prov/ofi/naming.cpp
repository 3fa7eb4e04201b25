#include "prov/ofi/naming.hpp"

#include <algorithm>
#include <cstring>
#include <netdb.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

namespace softhfi::ofi {
namespace {
constexpr std::string_view ipv4_scheme = "fi_sockaddr_in://";
constexpr std::string_view ipv6_scheme = "fi_sockaddr_in6://[";

// `rest` is what follows the scheme, and `mark` is what ends its host.
std::optional<Address> resolve_uri(const std::string &rest, char mark, const char *service,
                                   int family) {
    const size_t end = rest.find(mark);
    const size_t colon = rest.find(':', end);
    return resolve(rest.substr(0, end).c_str(),
                   colon == std::string::npos ? service : rest.c_str() + colon + 1, true, family);
}

} // namespace

int family_of(uint32_t format) noexcept {
    return format == FI_SOCKADDR_IN ? AF_INET : format == FI_SOCKADDR_IN6 ? AF_INET6 : AF_UNSPEC;
}

std::optional<Address> address_from(const void *raw, size_t size) noexcept {
    SocketAddress address{};
    if (raw == nullptr || size < sizeof address.ipv4)
        return std::nullopt;
    std::memcpy(&address, raw, sizeof address.ipv4);
    if ((address.any.sa_family != AF_INET && address.any.sa_family != AF_INET6) ||
        size < address.size())
        return std::nullopt;
    std::memcpy(&address, raw, address.size());
    return Address::of(address);
}

std::optional<Address> resolve(const char *node, const char *service, bool numeric, int family) {
    const std::string_view text = node != nullptr ? node : "";
    if (text.starts_with(ipv4_scheme))
        return resolve_uri(node + ipv4_scheme.size(), ':', service, AF_INET);
    if (text.starts_with(ipv6_scheme))
        return resolve_uri(node + ipv6_scheme.size(), ']', service, AF_INET6);
    if (node == nullptr && service == nullptr)
        return Address{};
    if (service != nullptr && std::strtoul(service, nullptr, 10) > UINT16_MAX)
        return std::nullopt; // getaddrinfo would wrap it
    const auto look_up = [&](int in_family) -> std::optional<Address> {
        const addrinfo hints{.ai_flags = AI_PASSIVE | (numeric ? AI_NUMERICHOST : 0),
                             .ai_family = in_family};
        addrinfo *found = nullptr;
        if (getaddrinfo(node, service, &hints, &found) != 0)
            return std::nullopt;
        const std::optional<Address> address = address_from(found->ai_addr, found->ai_addrlen);
        freeaddrinfo(found);
        return address;
    };
    const std::optional<Address> preferred = look_up(family == AF_INET6 ? AF_INET6 : AF_INET);
    return preferred ? preferred : look_up(family == AF_INET6 ? AF_INET : AF_INET6);
}

int give_address(Address address, void *buffer, size_t *size) noexcept {
    if (size == nullptr)
        return -FI_EINVAL;
    const SocketAddress raw = address.socket_address();
    const size_t room = buffer == nullptr ? 0 : *size;
    if (room > 0)
        std::memcpy(buffer, &raw, std::min<size_t>(room, raw.size()));
    *size = raw.size();
    return room < raw.size() ? -FI_ETOOSMALL : 0;
}

void set_address(void *&field, size_t &size, Address address) {
    std::free(field);
    size = address.socket_address().size();
    if ((field = std::malloc(size)) == nullptr)
        throw std::bad_alloc();
    give_address(address, field, &size);
}

std::string address_text(Address address) {
    return (address.host.is_ipv4() ? "fi_sockaddr_in://" : "fi_sockaddr_in6://") + address.text();
}

} // namespace softhfi::ofi
