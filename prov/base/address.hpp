#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <netinet/in.h>
#include <optional>
#include <string>

namespace softhfi {

// An IPv4 or IPv6 address. An IPv4 one is kept in its mapped form, ::ffff:a.b.c.d.
class IpAddress {
public:
    using Octets = std::array<uint8_t, 16>;

    // NOLINTNEXTLINE(google-explicit-constructor): a number in host byte order is an IPv4 address.
    IpAddress(uint32_t ipv4 = 0) noexcept
        : octets_(std::bit_cast<Octets>(Words{0, 0, htonl(0xFFFF), htonl(ipv4)})) {}
    explicit IpAddress(const in6_addr &ipv6) noexcept : octets_(std::bit_cast<Octets>(ipv6)) {}
    static std::optional<IpAddress> parse(const std::string &text) noexcept;

    [[nodiscard]] bool is_ipv4() const noexcept {
        return (words()[0] | words()[1]) == 0 && words()[2] == htonl(0xFFFF);
    }
    [[nodiscard]] int family() const noexcept { return is_ipv4() ? AF_INET : AF_INET6; }
    [[nodiscard]] uint32_t ipv4() const noexcept { return ntohl(words()[3]); } // the last 32 bits
    [[nodiscard]] in6_addr ipv6() const noexcept { return std::bit_cast<in6_addr>(octets_); }
    [[nodiscard]] const Octets &octets() const noexcept { return octets_; }
    // True for 0.0.0.0 and ::, which leave the choice to us.
    [[nodiscard]] bool is_wildcard() const noexcept {
        return *this == IpAddress() || octets_ == Octets{};
    }
    [[nodiscard]] IpAddress plus(uint32_t count) const noexcept;
    [[nodiscard]] uint64_t hash() const noexcept;
    [[nodiscard]] std::array<char, INET6_ADDRSTRLEN> chars() const noexcept;

    bool operator==(const IpAddress &) const = default;
    auto operator<=>(const IpAddress &) const = default;

private:
    using Words = std::array<uint32_t, 4>;

    [[nodiscard]] Words words() const noexcept { return std::bit_cast<Words>(octets_); }

    Octets octets_;
};

// What the socket calls give and take.
union SocketAddress {
    sockaddr_in6 ipv6;
    sockaddr_in ipv4;
    sockaddr any;

    [[nodiscard]] socklen_t size() const noexcept {
        return any.sa_family == AF_INET6 ? sizeof ipv6 : sizeof ipv4;
    }
};

// An endpoint's name on every wire: an IP address, and a UDP port in host byte order.
struct Address {
    IpAddress host;
    uint16_t port = 0;

    static Address of(const SocketAddress &socket) noexcept {
        if (socket.any.sa_family == AF_INET6)
            return {IpAddress(socket.ipv6.sin6_addr), ntohs(socket.ipv6.sin6_port)};
        return {ntohl(socket.ipv4.sin_addr.s_addr), ntohs(socket.ipv4.sin_port)};
    }

    [[nodiscard]] SocketAddress socket_address() const noexcept {
        if (host.is_ipv4())
            return {.ipv4 = {AF_INET, htons(port), {htonl(host.ipv4())}, {}}};
        return {.ipv6 = {AF_INET6, htons(port), 0, host.ipv6(), 0}};
    }

    // The same in every process. Two IPv4 names never have the same.
    [[nodiscard]] uint64_t hash() const noexcept {
        return (host.is_ipv4() ? host.ipv4() : host.hash()) << 16 | port;
    }
    struct Hash {
        size_t operator()(const Address &address) const noexcept { return address.hash(); }
    };

    // The name as one number, which is never 0 for a real endpoint, and has a meaning only in this
    // process. An IPv6 host is remembered for good, and std::bad_alloc says that there are too
    // many.
    [[nodiscard]] uint64_t key() const;
    static Address of_key(uint64_t key) noexcept;

    [[nodiscard]] std::string text() const; // as in 127.0.0.1:9228 and [::1]:9228
    // The same as a C string, for logging when there may be no memory.
    [[nodiscard]] std::array<char, INET6_ADDRSTRLEN + 8> chars() const noexcept;

    bool operator==(const Address &) const = default;
    auto operator<=>(const Address &) const = default;
};
static_assert(sizeof(Address) == 18);

} // namespace softhfi
