#pragma once

#include "prov/packet/header.hpp"

// The words that software and the adapter pass each other beside a header. Neither is on the wire.
namespace softhfi::packet {

// The per-buffer control word goes before each packet sent.
namespace pbc {
using Length = Bits<11, 0>; // in DWs, with the PBC and without the ICRC

constexpr uint64_t of(size_t payload_size) noexcept {
    return Length::of(Header::length_dw(payload_size) + 1);
}
} // namespace pbc

// The receive header flags end each entry of a header queue.
namespace rhf {
using Length = Bits<11, 0>; // in DWs, with the header and the ICRC
using Type = Bits<14, 12>;
using EagerBuffer = Bits<15>; // clear: the payload follows in the header queue
using EagerIndex = Bits<26, 16>;
using Sequence = Bits<31, 28>;
using EagerOffset = Bits<43, 32>; // in blocks
using ErrorCode = Bits<58, 56>;
using ReturnCredit = Bits<62>; // spare on the hardware, whose PBC has such a bit

constexpr uint64_t expected = 0, eager = 1, bypass = 4; // types
constexpr uint64_t sequence_error = 2;                  // an expected packet's error code

// Entries are numbered 1 to 13, and then 1 again.
constexpr unsigned last_sequence = 13;
constexpr uint8_t next_sequence(unsigned sequence) noexcept {
    return static_cast<uint8_t>(sequence == last_sequence ? 1 : sequence + 1);
}
} // namespace rhf

} // namespace softhfi::packet
