#include "base/address.hpp"

#include "base/error.hpp"

#include <arpa/inet.h>
#include <array>
#include <ifaddrs.h>
#include <memory>
#include <net/if.h>
#include <optional>

namespace softhfi {

std::string Address::text() const {
    std::array<char, INET_ADDRSTRLEN> dotted{};
    const in_addr raw{htonl(host)};
    inet_ntop(AF_INET, &raw, dotted.data(), dotted.size());
    return std::string(dotted.data()) + ':' + std::to_string(port);
}

uint32_t interface_address(const std::string &name) {
    ifaddrs *first = nullptr;
    checked(getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> interfaces(first, freeifaddrs);

    std::optional<uint32_t> loopback;
    for (const ifaddrs *at = first; at != nullptr; at = at->ifa_next) {
        if (at->ifa_addr == nullptr || at->ifa_addr->sa_family != AF_INET ||
            (at->ifa_flags & IFF_UP) == 0 || (!name.empty() && name != at->ifa_name))
            continue;
        const uint32_t host = Address::of(*reinterpret_cast<sockaddr_in *>(at->ifa_addr)).host;
        if ((at->ifa_flags & IFF_LOOPBACK) == 0)
            return host;
        loopback = loopback.value_or(host);
    }
    if (!loopback)
        throw Error(ENODEV, name.empty() ? "no interface is up with an IPv4 address"
                                         : "no interface of that name is up with an IPv4 address");
    return *loopback;
}

} // namespace softhfi
