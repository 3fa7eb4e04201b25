#include "prov/clients/rdmacm/addresses.hpp"

#include "prov/clients/verbs/failure.hpp"

#include <algorithm>
#include <bit>
#include <ifaddrs.h>
#include <netinet/in.h>

namespace softhfi::rdmacm {
namespace {

constexpr size_t ipv4_offset = 12;

bool is_ip(const sockaddr *address) noexcept {
    return address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
}

} // namespace

EndpointName name_of(const sockaddr *address) {
    verbs::require(address == nullptr || address->sa_family != AF_IB, EOPNOTSUPP,
                   "AF_IB is not supported");
    verbs::require(is_ip(address), EINVAL, "an address is a sockaddr_in or a sockaddr_in6");
    return EndpointName::of(*address);
}

bool is_ipv4(const Gid &host) noexcept {
    return EndpointName{host, 0}.socket_address().ss_family == AF_INET;
}

bool is_wildcard(const Gid &host) noexcept {
    return std::all_of(host.begin() + (is_ipv4(host) ? ipv4_offset : 0), host.end(),
                       [](uint8_t byte) { return byte == 0; });
}

Gid loopback_like(const Gid &host) noexcept {
    return is_ipv4(host) ? Gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, IN_LOOPBACKNET, 0, 0, 1}
                         : std::bit_cast<Gid>(in6addr_loopback);
}

bool is_of_this_host(const Gid &host) {
    if (host == loopback_like(host) || (is_ipv4(host) && host[ipv4_offset] == IN_LOOPBACKNET))
        return true;
    ifaddrs *list = nullptr;
    checked(getifaddrs(&list), "getifaddrs");
    bool found = false;
    for (const ifaddrs *each = list; each != nullptr && !found; each = each->ifa_next)
        found = is_ip(each->ifa_addr) && EndpointName::of(*each->ifa_addr).host == host;
    freeifaddrs(list);
    return found;
}

} // namespace softhfi::rdmacm
