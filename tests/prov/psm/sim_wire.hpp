#pragma once

#include "prov/base/clock.hpp"
#include "prov/wire/packet_wire.hpp"

#include <functional>
#include <map>
#include <memory>
#include <vector>

namespace softhfi::wire {

// A network inside one process, on a clock that its owner moves. It must outlive its wires.
class SimNetwork {
public:
    explicit SimNetwork(const Clock &clock) noexcept : clock_(clock) {}

    // Destroying the wire closes its port: senders are then told that it is unreachable.
    std::unique_ptr<PacketWire> attach(Address address);
    void detach(Address address) { wires_.erase(address); } // closes the port of a wire that lives
    // When the next packet that is still on its way arrives, or Time::max().
    [[nodiscard]] Time next_arrival() const noexcept;

    Time latency = std::chrono::microseconds(2);
    uint32_t mtu = 9000;
    size_t capacity = size_t{1} << 20; // of each port; what would overflow it is lost
    uint64_t overflows = 0;
    uint64_t sends = 0;            // calls, each of any number of packets
    size_t most_a_send = SIZE_MAX; // packets; the rest are refused, as by a full socket
    bool rejecting = false;        // every packet bounces, as from a firewall that rejects
    // As on the verbs wire, peers have routes, on which nothing bounces.
    bool locating = false;
    uint32_t route_mtu = 4092; // of the narrowest link between the ports, which take 4092

    // Sees each packet as it is sent. It may change it, empty it to drop it, or delay it further.
    using Filter =
        std::function<void(Address from, Address to, std::vector<std::byte> &packet, Time &delay)>;
    Filter filter;

    // If this is set, the wires can tell a stopped peer from a lost one.
    std::function<bool(Address peer)> is_stopped;

    // Sends any bytes in anybody's name, past the filter.
    void inject(Address from, Address to, std::vector<std::byte> datagram, Time delay = {});

private:
    class Probe;
    class Wire;

    const Clock &clock_;
    std::map<Address, Wire *> wires_;
};

} // namespace softhfi::wire
