#include "prov/base/address.hpp"

#include <arpa/inet.h>
#include <atomic>
#include <cstdio>
#include <new>

namespace softhfi {
namespace {

// Numbers this process's IPv6 hosts from 1. It is a hash table that only grows, and it takes no
// lock, since any thread may fork while another uses it.
class HostNumbers {
public:
    uint32_t number_of(const IpAddress &host) {
        std::atomic<uint32_t> &bucket = buckets_[host.hash() % buckets_.size()];
        uint32_t made = 0;
        // Acquire pairs with the exchange below, so the entries of the chain are whole.
        for (uint32_t first = bucket.load(std::memory_order_acquire);;) {
            for (uint32_t number = first; number != 0; number = entries_[number].next)
                if (host_of(number) == host)
                    return number;
            if (made == 0 && count_ < most_hosts)
                made = ++count_;
            if (made == 0 || made > most_hosts)
                throw std::bad_alloc();
            entries_[made] = {host.ipv6(), first};
            if (bucket.compare_exchange_strong(first, made, std::memory_order_acq_rel))
                return made;
        }
    }

    [[nodiscard]] IpAddress host_of(uint32_t number) const noexcept {
        return IpAddress(entries_[number].host);
    }

private:
    static constexpr uint32_t most_hosts = 1 << 18;

    struct Entry {
        in6_addr host;
        uint32_t next;
    };

    std::atomic<uint32_t> count_{};
    std::array<std::atomic<uint32_t>, 4096> buckets_{};
    std::array<Entry, most_hosts + 1> entries_{};
};

constinit HostNumbers host_numbers; // its pages cost nothing until they are used

constexpr uint64_t ipv6_key_bit = uint64_t{1} << 48;

} // namespace

std::optional<IpAddress> IpAddress::parse(const std::string &text) noexcept {
    if (in_addr ipv4{}; inet_pton(AF_INET, text.c_str(), &ipv4) == 1)
        return IpAddress(ntohl(ipv4.s_addr));
    if (in6_addr ipv6{}; inet_pton(AF_INET6, text.c_str(), &ipv6) == 1)
        return IpAddress(ipv6);
    return std::nullopt;
}

IpAddress IpAddress::plus(uint32_t count) const noexcept {
    Words sum = words();
    sum[3] = htonl(ipv4() + count);
    return IpAddress(std::bit_cast<in6_addr>(sum));
}

uint64_t IpAddress::hash() const noexcept {
    uint64_t hash = 0;
    for (const uint32_t word : words()) {
        hash = (hash ^ word) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 32;
    }
    return hash;
}

std::array<char, INET6_ADDRSTRLEN> IpAddress::chars() const noexcept {
    std::array<char, INET6_ADDRSTRLEN> result{};
    inet_ntop(family(), &octets_[is_ipv4() ? 12 : 0], result.data(), result.size());
    return result;
}

uint64_t Address::key() const {
    return host.is_ipv4() ? hash()
                          : ipv6_key_bit | uint64_t{host_numbers.number_of(host)} << 16 | port;
}

Address Address::of_key(uint64_t key) noexcept {
    const auto number = static_cast<uint32_t>(key >> 16);
    return {(key & ipv6_key_bit) != 0 ? host_numbers.host_of(number) : IpAddress(number),
            static_cast<uint16_t>(key)};
}

std::array<char, INET6_ADDRSTRLEN + 8> Address::chars() const noexcept {
    std::array<char, INET6_ADDRSTRLEN + 8> result{};
    (void)std::snprintf(result.data(), result.size(), host.is_ipv4() ? "%s:%u" : "[%s]:%u",
                        host.chars().data(), unsigned{port});
    return result;
}

std::string Address::text() const {
    return chars().data();
}

} // namespace softhfi
