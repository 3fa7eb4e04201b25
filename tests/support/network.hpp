#pragma once

// Hosts made of network namespaces, and datagrams sent by hand. Nothing here can reach, or be
// reached from, any network but the test's own.

#include "tests/support/buffer.hpp"
#include "tests/support/process.hpp"

namespace softhfi::test {

// Skips the test unless it may set up networks, and has `ip` to do it with.
void need_own_network();

// A process's first step towards being a host: a network with only loopback, no FI_SOFTHFI_IFACE,
// and the job key that connect_hosts() also sets.
void become_host(const Link &parent);

// Joins this process's network and that of `other`, which has called become_host(). The interface
// is `wire0` at both ends, at 10.9.0.1 here and 10.9.0.2 there.
void connect_hosts(const Process &other, int mtu);
// The second half of that, for a caller that has awaited `other` and made both interfaces itself.
void raise_wire(const Process &other, int mtu);

// A plain UDP socket on loopback.
class Datagrams {
public:
    explicit Datagrams(uint16_t port = 0);
    Datagrams(const Datagrams &) = delete;
    Datagrams &operator=(const Datagrams &) = delete;
    ~Datagrams();

    [[nodiscard]] Name name() const;
    void send(const Name &to, const Bytes &bytes) const;

private:
    int socket_;
};

// Sees every UDP datagram on loopback from the moment that it is made.
class Tap final : public Polled {
public:
    struct Seen {
        uint16_t from = 0, to = 0; // ports
        Bytes payload;
    };

    Tap();
    ~Tap() override;

    // Sends a datagram on loopback as though from the given port.
    static void forge(const Seen &datagram);

    std::vector<Seen> seen;

private:
    bool poll() override;

    int socket_;
};

// A counter of /proc/net/snmp: network_counter("Udp", "RcvbufErrors").
uint64_t network_counter(std::string_view protocol, std::string_view name);

} // namespace softhfi::test
