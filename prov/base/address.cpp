#include "prov/base/address.hpp"

#include "prov/base/descriptor.hpp"
#include "prov/base/error.hpp"

#include <algorithm>
#include <arpa/inet.h>
#include <array>
#include <cstdio>
#include <fstream>
#include <ifaddrs.h>
#include <memory>
#include <net/if.h>
#include <sstream>

namespace softhfi {
namespace {

// The kernel lists routes to one destination by rising metric.
std::string default_route_interface() {
    std::ifstream routes("/proc/thread-self/net/route");
    for (std::string line; std::getline(routes, line);) {
        std::string name;
        std::string destination;
        std::istringstream(line) >> name >> destination;
        if (destination == "00000000")
            return name;
    }
    return {};
}

bool is_private_bridge(std::string_view name) {
    constexpr std::array prefixes{"docker", "br-", "virbr", "lxcbr",  "lxdbr",
                                  "podman", "cni", "vmnet", "vboxnet"};
    return std::ranges::any_of(prefixes,
                               [&](const char *prefix) { return name.starts_with(prefix); });
}

int merit(const ifaddrs &interface, const std::string &routed) {
    if ((interface.ifa_flags & IFF_LOOPBACK) != 0)
        return 0;
    if (routed == interface.ifa_name)
        return 4;
    if (is_private_bridge(interface.ifa_name))
        return 1;
    return (interface.ifa_flags & IFF_RUNNING) != 0 ? 3 : 2;
}

} // namespace

std::array<char, 24> Address::chars() const noexcept {
    std::array<char, 24> result{};
    (void)std::snprintf(result.data(), result.size(), "%u.%u.%u.%u:%u", host >> 24,
                        host >> 16 & 0xFF, host >> 8 & 0xFF, host & 0xFF, unsigned{port});
    return result;
}

std::string Address::text() const {
    return chars().data();
}

uint32_t source_address_for(uint32_t host) noexcept {
    const Descriptor probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)); // it sends nothing
    sockaddr_in address = Address{host, 1}.socket_address();
    socklen_t size = sizeof address;
    auto *raw = reinterpret_cast<sockaddr *>(&address);
    return connect(probe.get(), raw, size) == 0 && getsockname(probe.get(), raw, &size) == 0
               ? Address::of(address).host
               : 0;
}

uint32_t interface_address(const std::string &name) {
    ifaddrs *first = nullptr;
    checked(getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> interfaces(first, freeifaddrs);

    const std::string routed = name.empty() ? default_route_interface() : name;
    const ifaddrs *best = nullptr;
    for (const ifaddrs *at = first; at != nullptr; at = at->ifa_next) {
        if (at->ifa_addr == nullptr || at->ifa_addr->sa_family != AF_INET ||
            (at->ifa_flags & IFF_UP) == 0 || (!name.empty() && name != at->ifa_name))
            continue;
        if (best == nullptr || merit(*at, routed) > merit(*best, routed))
            best = at;
    }
    if (best == nullptr)
        throw Error(ENODEV, name.empty() ? "no interface is up with an IPv4 address"
                                         : "no interface of that name is up with an IPv4 address");
    return Address::of(*reinterpret_cast<sockaddr_in *>(best->ifa_addr)).host;
}

} // namespace softhfi
