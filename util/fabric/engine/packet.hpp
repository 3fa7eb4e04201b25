#pragma once

#include "prov/base/address.hpp"
#include "prov/base/io_list.hpp"
#include "util/fabric/engine/ticks.hpp"

#include <memory>
#include <vector>

namespace softhfi::fabric {

// A 24-bit address. A 9B header has 16 bits for it, with multicast from 0xC000 up.
using Lid = uint32_t;
constexpr Lid first_multicast_lid = 0xF00000;
constexpr Lid permissive_lid = 0xFFFFFF;
constexpr Lid first_multicast_lid_9b = 0xC000;

constexpr bool is_multicast(Lid lid) noexcept {
    return lid >= first_multicast_lid && lid != permissive_lid;
}
constexpr bool fits_9b(Lid lid) noexcept {
    return lid < first_multicast_lid_9b || lid >= first_multicast_lid;
}

using PKey = uint16_t;
constexpr PKey full_member = 0x8000;
constexpr PKey management_partition = 0x7FFF;

constexpr size_t max_payload_bytes = 10240;
constexpr size_t max_header_bytes = 128; // with the trailer
constexpr size_t credit_bytes = 64;

// The head flit has the first four bytes and the tail flit the last four.
constexpr uint32_t flits_for(size_t bytes) noexcept {
    return static_cast<uint32_t>((bytes + 7) / 8 + 1);
}
constexpr uint32_t credits_for(size_t bytes) noexcept {
    return static_cast<uint32_t>((bytes + credit_bytes - 1) / credit_bytes);
}

// The header fields that the link layer reads.
struct Route {
    Lid source = 0;
    Lid destination = 0;
    PKey pkey = 0;
    uint8_t sl = 0;
    bool becn = false;
};

// The state that changes from hop to hop, and so differs between the copies of a multicast packet.
struct Marks {
    uint8_t sc = 0;
    bool fecn = false;
    Ticks waited{}; // in queues so far
};

class TrafficSource;

struct Packet {
    // A packet with room for PSM's headers and `payload` bytes: 9B if its addresses allow, or 16B.
    static std::shared_ptr<Packet> synthetic(const Route &route, size_t payload);
    static std::shared_ptr<Packet> management(PKey pkey, Bytes content);
    // An endpoint's packet stays as it was sealed, and its route travels beside it.
    static std::shared_ptr<Packet> carrying(const Route &route, std::vector<std::byte> packet_9b);

    [[nodiscard]] uint32_t flits() const noexcept { return flits_for(size); }
    [[nodiscard]] uint32_t credits() const noexcept { return credits_for(size); }

    MutableBytes image();   // all its bytes
    MutableBytes content(); // those after the link header, and before the ICRC
    void seal();
    [[nodiscard]] bool intact();
    void write_marks(const Marks &marks);

    uint32_t size = 0;
    bool wide = false; // 16B
    Route route;

    // The sender's own records, which are no part of the packet.
    TrafficSource *traffic = nullptr;
    uint32_t stream = 0;
    uint32_t context = 0;
    Ticks created{};
    Address sender; // if it is an endpoint

private:
    void write_header(uint32_t transport);
    [[nodiscard]] size_t icrc_offset() const noexcept;
    uint32_t icrc();

    std::vector<std::byte> bytes_; // empty until image() is called
};

using PacketRef = std::shared_ptr<Packet>;

// The size of the 9B packet that `bytes` starts with, or 0 if it is not all there.
size_t size_of_9b(Bytes bytes) noexcept;

} // namespace softhfi::fabric
