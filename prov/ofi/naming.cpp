#include "prov/ofi/naming.hpp"

#include <algorithm>
#include <cstring>
#include <netdb.h>
#include <rdma/fi_errno.h>

namespace softhfi::ofi {
namespace {
constexpr std::string_view scheme = "fi_sockaddr_in://";
}

std::optional<Address> address_from(const void *raw, size_t size) noexcept {
    sockaddr_in address{};
    if (raw == nullptr || size < sizeof address)
        return std::nullopt;
    std::memcpy(&address, raw, sizeof address);
    return address.sin_family == AF_INET ? std::optional(Address::of(address)) : std::nullopt;
}

std::optional<Address> resolve(const char *node, const char *service, bool numeric) {
    if (node != nullptr && std::string_view(node).starts_with(scheme)) {
        const std::string rest = node + scheme.size();
        const size_t colon = rest.find(':');
        return resolve(rest.substr(0, colon).c_str(),
                       colon == std::string::npos ? service : rest.c_str() + colon + 1, true);
    }
    if (node == nullptr && service == nullptr)
        return Address{};
    if (service != nullptr && std::strtoul(service, nullptr, 10) > UINT16_MAX)
        return std::nullopt; // getaddrinfo would wrap it
    const addrinfo hints{.ai_flags = AI_PASSIVE | (numeric ? AI_NUMERICHOST : 0),
                         .ai_family = AF_INET};
    addrinfo *found = nullptr;
    if (getaddrinfo(node, service, &hints, &found) != 0)
        return std::nullopt;
    const std::optional<Address> address = address_from(found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return address;
}

int give_address(Address address, void *buffer, size_t *size) noexcept {
    if (size == nullptr)
        return -FI_EINVAL;
    const sockaddr_in raw = address.socket_address();
    const size_t room = buffer == nullptr ? 0 : *size;
    if (room > 0)
        std::memcpy(buffer, &raw, std::min(room, sizeof raw));
    *size = sizeof raw;
    return room < sizeof raw ? -FI_ETOOSMALL : 0;
}

void set_address(void *&field, size_t &size, Address address) {
    std::free(field);
    size = sizeof(sockaddr_in);
    if ((field = std::malloc(size)) == nullptr)
        throw std::bad_alloc();
    give_address(address, field, &size);
}

std::string address_text(Address address) {
    return std::string(scheme) + address.text();
}

} // namespace softhfi::ofi
