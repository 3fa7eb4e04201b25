#include "prov/base/interfaces.hpp"

#include "prov/base/descriptor.hpp"
#include "prov/base/error.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <ifaddrs.h>
#include <memory>
#include <net/if.h>
#include <sstream>
#include <vector>

namespace softhfi {
namespace {

struct Interface {
    std::string name;
    unsigned flags;
    IpAddress address;
};

// One entry for each address of an interface that is up. A link-local IPv6 address is left out,
// since a peer could not tell which of its own links leads to it.
std::vector<Interface> usable_interfaces(int family) {
    ifaddrs *first = nullptr;
    checked(getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> owner(first, freeifaddrs);
    std::vector<Interface> found;
    for (const ifaddrs *at = first; at != nullptr; at = at->ifa_next) {
        const int its_family = at->ifa_addr != nullptr ? at->ifa_addr->sa_family : AF_UNSPEC;
        if ((its_family != AF_INET && its_family != AF_INET6) ||
            (family != AF_UNSPEC && family != its_family) || (at->ifa_flags & IFF_UP) == 0)
            continue;
        SocketAddress raw{.any = *at->ifa_addr};
        std::memcpy(&raw, at->ifa_addr, raw.size());
        if (its_family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&raw.ipv6.sin6_addr))
            found.push_back({at->ifa_name, at->ifa_flags, Address::of(raw).host});
    }
    return found;
}

// The kernel lists routes to one destination by rising metric.
std::string default_route_interface(int family) {
    std::ifstream routes(family == AF_INET ? "/proc/thread-self/net/route"
                                           : "/proc/thread-self/net/ipv6_route");
    for (std::string line; std::getline(routes, line);) {
        std::istringstream words(line);
        std::array<std::string, 10> columns;
        for (std::string &column : columns)
            words >> column;
        if (columns[1] == (family == AF_INET ? "00000000" : "00")) // no bit of the address counts
            return columns[family == AF_INET ? 0 : 9];
    }
    return {};
}

bool is_private_bridge(std::string_view name) {
    constexpr std::array prefixes{"docker", "br-", "virbr", "lxcbr",  "lxdbr",
                                  "podman", "cni", "vmnet", "vboxnet"};
    return std::ranges::any_of(prefixes,
                               [&](const char *prefix) { return name.starts_with(prefix); });
}

std::optional<IpAddress> likeliest_address(const std::vector<Interface> &interfaces) {
    const std::array routed{default_route_interface(AF_INET6), default_route_interface(AF_INET)};
    const auto merit = [&](const Interface &each) {
        const bool ipv4 = each.address.is_ipv4();
        const bool loopback = (each.flags & IFF_LOOPBACK) != 0;
        const bool is_routed = !loopback && each.name == routed[ipv4 ? 1 : 0];
        const bool ordinary = is_routed || !(loopback || is_private_bridge(each.name));
        const bool carrier = is_routed || (each.flags & IFF_RUNNING) != 0;
        return std::array{!loopback, ordinary, carrier, ipv4, is_routed};
    };
    const auto best = std::ranges::max_element(interfaces, {}, merit);
    return best != interfaces.end() ? std::optional(best->address) : std::nullopt;
}

// One item of FI_SOFTHFI_IFACE: an interface's name, an address or a subnet.
class InterfacePattern {
public:
    explicit InterfacePattern(const std::string &text)
        : name_(text), subnet_(IpAddress::parse(text.substr(0, text.find('/')))) {
        const size_t slash = text.find('/');
        if (slash == std::string::npos)
            return;
        const unsigned most = subnet_ && subnet_->is_ipv4() ? 32 : 128;
        const char *const end = text.data() + text.size();
        const auto [stop, error] = std::from_chars(text.data() + slash + 1, end, prefix_bits_);
        if (!subnet_ || error != std::errc{} || stop != end || prefix_bits_ > most)
            throw Error(EINVAL, text + " is not a subnet, such as 10.1.0.0/16 or fd00::/8");
        prefix_bits_ += 128 - most;
    }

    [[nodiscard]] bool matches(const Interface &interface) const noexcept {
        if (!subnet_)
            return interface.name == name_;
        bool same = interface.address.family() == subnet_->family();
        for (unsigned bit = 0; bit < prefix_bits_; ++bit)
            same &= ((interface.address.octets()[bit / 8] ^ subnet_->octets()[bit / 8]) &
                     0x80U >> bit % 8) == 0;
        return same;
    }

private:
    std::string name_;
    std::optional<IpAddress> subnet_;
    unsigned prefix_bits_ = 128;
};

std::optional<IpAddress> first_listed(const std::string &list, std::vector<Interface> interfaces) {
    std::vector<InterfacePattern> patterns;
    std::istringstream items(list);
    for (std::string item; std::getline(items >> std::ws, item, ',');)
        patterns.emplace_back(item);
    std::ranges::stable_partition(interfaces,
                                  [](const Interface &each) { return each.address.is_ipv4(); });
    for (const InterfacePattern &pattern : patterns)
        for (const Interface &interface : interfaces)
            if (pattern.matches(interface))
                return interface.address;
    return std::nullopt;
}

} // namespace

std::optional<IpAddress> source_address_for(const IpAddress &host) {
    const Descriptor probe(socket(host.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0)); // it sends nothing
    SocketAddress address = Address{host, 1}.socket_address();
    socklen_t size = address.size();
    if (connect(probe.get(), &address.any, size) != 0 ||
        getsockname(probe.get(), &address.any, &size) != 0)
        return std::nullopt;
    return Address::of(address).host;
}

IpAddress own_address(const Parameters &parameters, int family) {
    if (family == AF_UNSPEC && !parameters.takes_ipv6())
        family = AF_INET;
    const std::vector<Interface> interfaces = usable_interfaces(family);
    const bool listed = !parameters.interface.empty();
    if (const std::optional<IpAddress> address =
            listed ? first_listed(parameters.interface, interfaces) : likeliest_address(interfaces))
        return *address;
    // Within a host an address is only a name, which no interface need have.
    if (!listed && family != AF_INET6 &&
        (parameters.uses_shm() || parameters.wire == WireChoice::fabric))
        return INADDR_LOOPBACK;
    throw Error(ENODEV, std::string(listed ? "no such interface" : "no interface") +
                            " is up with an " +
                            (family == AF_INET    ? "IPv4"
                             : family == AF_INET6 ? "IPv6"
                                                  : "IP") +
                            " address");
}

} // namespace softhfi
