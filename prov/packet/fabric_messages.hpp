#pragma once

#include "prov/base/address.hpp"

#include <array>
#include <atomic>
#include <string_view>

// What passes between a served fabric model and its clients, on a Unix socket that keeps the bounds
// of messages. Each side checks that the other is the same user.
//
//   endpoint                              model
//   Attach, name of a virtual fabric ---> places it on a host
//                 <---------------------- Answer, with the clock's memory; or with why not
//                 <---------------------- P_Keys: the one to send with, then its port's others
//   Envelope(packets) <-----------------> each packet crosses the fabric, or is lost in it
//                 <---------------------- Envelope(gone): nobody has that address any more
//
//   operator                              model
//   Opening(command), words ------------>
//                 <---------------------- Answer, then text until the socket closes
//
// The socket's closing tells either side that the other has ended.
namespace softhfi::packet {

constexpr uint32_t fabric_protocol = 2;
constexpr size_t max_pkeys = 64;
constexpr size_t max_fabric_message = 65536;
constexpr size_t fabric_receive_bytes = 4 << 20; // the most that the model holds for an endpoint

// libfabric's FI_TC_* labels, by which an endpoint may pick its virtual fabric.
enum class TrafficClass : uint8_t {
    unspecified,
    best_effort,
    low_latency,
    dedicated_access,
    bulk_data,
    scavenger,
    network_control,
};
constexpr std::array<std::string_view, 7> traffic_class_names{
    "none",      "best-effort", "low-latency",    "dedicated-access",
    "bulk-data", "scavenger",   "network-control"};

struct Opening {
    enum class Kind : uint32_t { attach, command };

    uint32_t protocol = fabric_protocol;
    Kind kind = Kind::attach;
};

struct Attach {
    static constexpr uint32_t no_rank = ~uint32_t{0};

    Opening opening;
    uint32_t rank = no_rank; // in its job, if the launcher says
    uint32_t host = 0;
    uint16_t port = 0;
    TrafficClass traffic_class = TrafficClass::unspecified;
    uint8_t reserved = 0;
};
static_assert(sizeof(Attach) == 20);

struct Answer {
    uint32_t error = 0; // an errno value
    // For an endpoint, this is its largest datagram. For an operator, it is the size of the text.
    uint32_t value = 0;
};

struct Envelope {
    enum class Kind : uint16_t { packets, gone };

    static Envelope of(Kind kind, Address peer) noexcept {
        return {peer.host.ipv4(), peer.port, kind};
    }
    [[nodiscard]] Address peer() const noexcept { return {host, port}; }

    uint32_t host = 0;
    uint16_t port = 0;
    Kind kind = Kind::packets;
};
static_assert(sizeof(Envelope) == 8);

// Shared memory that only the model writes.
struct FabricClock {
    std::atomic<int64_t> now_ns;
    double slowdown; // set before anybody attaches
};

} // namespace softhfi::packet
