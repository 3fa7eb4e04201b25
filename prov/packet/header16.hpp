#pragma once

#include "prov/packet/header.hpp"

// The 16-byte link header that carries 24-bit addresses. A 16B packet is a multiple of 8 bytes:
//
//   0             16
//   | link header | transport headers and payload | 0 to 7 pad bytes | ICRC | tail byte |
namespace softhfi::packet {

namespace l16 {
using Becn = LittleField<0, 31, 31>;
using Length = LittleField<0, 30, 20>; // in units of 8 bytes
using SlidLow = LittleField<0, 19, 0>;
using Head = LittleField<4, 31, 31>;
using Format = LittleField<4, 30, 29>;
using Fecn = LittleField<4, 28, 28>;
using Sc = LittleField<4, 24, 20>;
using DlidLow = LittleField<4, 19, 0>;
using PKey = LittleField<8, 31, 16>;
using DlidHigh = LittleField<8, 15, 12>;
using SlidHigh = LittleField<8, 11, 8>;
using Transport = LittleField<8, 7, 0>;

constexpr uint32_t format = 2;
constexpr uint32_t management_follows = 0x08;
constexpr uint32_t bth_follows = 0x09;
constexpr size_t header_bytes = 16;
constexpr size_t trailer_bytes = icrc_bytes + 1;

constexpr size_t packet_bytes(size_t content) noexcept {
    return (header_bytes + content + trailer_bytes + 7) / 8 * 8;
}
} // namespace l16

} // namespace softhfi::packet
