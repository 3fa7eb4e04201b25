#pragma once

#include "prov/packet/bits.hpp"

#include <array>
#include <cstddef>
#include <cstdint>

// The 56-byte header of a 9B packet, exactly as it lies on the wire:
//
//   0        8            20        28                  56
//   | LRH    | BTH        | KDETH   | software header   | payload, in whole DWs | ICRC |
//
// A DW is four bytes. The adapter reads the first three parts; the last is PSM's.
namespace softhfi::packet {

constexpr size_t header_bytes = 56;
constexpr size_t icrc_bytes = 4;
constexpr size_t max_payload_bytes = 8192;
constexpr size_t overhead_bytes = header_bytes + icrc_bytes;
constexpr size_t max_packet_bytes = overhead_bytes + max_payload_bytes;

// Bits High to Low of the DW at byte `Offset`.
template <unsigned Offset, unsigned High, unsigned Low, std::endian Order> struct Field {
    static constexpr unsigned offset = Offset;
    static constexpr unsigned word = Offset / 8;
    static constexpr unsigned shift = Offset % 8 * 8;
    static constexpr uint32_t max = Bits<High, Low>::max;

    // The value as it lies in its DW, read as a host integer.
    static constexpr uint32_t encode(uint64_t value) noexcept {
        return to_host(static_cast<uint32_t>(Bits<High, Low>::of(value)));
    }
    static constexpr uint32_t decode(uint32_t dw) noexcept {
        return static_cast<uint32_t>(Bits<High, Low>::in(to_host(dw)));
    }
    static constexpr uint64_t mask = uint64_t{encode(max)} << shift;

private:
    static constexpr uint32_t to_host(uint32_t dw) noexcept {
        return Order == std::endian::big ? __builtin_bswap32(dw) : dw;
    }
};

template <unsigned Offset, unsigned High = 31, unsigned Low = 0> using BigField =
    Field<Offset, High, Low, std::endian::big>;
template <unsigned Offset, unsigned High = 31, unsigned Low = 0> using LittleField =
    Field<Offset, High, Low, std::endian::little>;

namespace lrh {
using ServiceChannel = BigField<0, 31, 28>; // switches may change it
using ServiceLevel = BigField<0, 23, 20>;
using NextHeader = BigField<0, 17, 16>;
using Dlid = BigField<0, 15, 0>;
using Length = BigField<4, 27, 16>; // in DWs, from the LRH through the ICRC
using Slid = BigField<4, 15, 0>;
constexpr uint32_t bth_follows = 2;
} // namespace lrh

namespace bth {
using Opcode = BigField<8, 31, 24>;
using PadCount = BigField<8, 21, 20>;
using PKey = BigField<8, 15, 0>;
using Fecn = BigField<12, 31, 31>; // a switch met congestion
using Becn = BigField<12, 30, 30>; // the receiver says so to the source
using Prefix = BigField<12, 23, 16>;
using Flow = BigField<12, 15, 11>;
using Context = BigField<12, 7, 0>;
using AckRequest = BigField<16, 31, 31>;
using Psn = BigField<16, 30, 0>;
using Generation = BigField<16, 30, 11>; // expected packets split the PSN in two
using Sequence = BigField<16, 10, 0>;
constexpr uint32_t kdeth_follows = 0x80;
} // namespace bth

namespace kdeth {
using Version = LittleField<20, 31, 30>;
using SuppressHeader = LittleField<20, 29, 29>;
using TidControl = LittleField<20, 27, 26>; // 0 eager; 1 and 2, the even and odd entry of a pair
using Tid = LittleField<20, 25, 16>;
using Offset = LittleField<20, 14, 0>; // in DWs
using JKey = LittleField<24, 15, 0>;
using Hcrc = LittleField<24, 31, 16>;
constexpr uint32_t version = 1;
} // namespace kdeth

// The fields of the software header that the adapter fills in.
namespace software {
using Connection = LittleField<32, 23, 0>; // the receiver's name for the connection
using RunningOffset = LittleField<52>;     // of an SDMA packet's payload in its request
} // namespace software

// Numbered as Wireshark's dissector has them.
enum class Opcode : uint8_t {
    tiny = 0xC1,
    short_message = 0xC2,
    eager = 0xC3,
    eager_data = 0xC4,
    rts = 0xC5,
    cts = 0xC6,
    tid_grant = 0xC8,
    release = 0xCA,
    expected = 0xCD,
    ack = 0xCE,
    error_check = 0xD0,
    flow_check = 0xD2,
    connect = 0xD4,
    disconnect = 0xD6,
    notice = 0xD8,
    am_request = 0xD9,
    am_reply = 0xDA,
    fragment = 0xDC, // the dissector does not know this one
};

struct Header {
    std::array<uint64_t, header_bytes / 8> words;

    template <class F> [[nodiscard]] constexpr uint32_t get() const noexcept {
        return F::decode(static_cast<uint32_t>(words[F::word] >> F::shift));
    }
    template <class F> constexpr void set(uint64_t value) noexcept {
        words[F::word] = (words[F::word] & ~F::mask) | uint64_t{F::encode(value)} << F::shift;
    }
    // Whether the two headers agree in all these fields.
    template <class... F> [[nodiscard]] constexpr bool same(const Header &other) const noexcept {
        return (((words[F::word] ^ other.words[F::word]) & F::mask) | ...) == 0;
    }

    [[nodiscard]] constexpr Opcode opcode() const noexcept {
        return static_cast<Opcode>(get<bth::Opcode>());
    }
    constexpr void set_opcode(Opcode opcode) noexcept {
        set<bth::Opcode>(static_cast<uint8_t>(opcode));
    }
    [[nodiscard]] constexpr bool expected() const noexcept { return get<kdeth::TidControl>() != 0; }

    // False for an expected packet that the adapter places without a word to the software.
    [[nodiscard]] constexpr bool makes_entry() const noexcept {
        return !expected() || get<kdeth::SuppressHeader>() == 0;
    }

    // Absurdly large if the lengths make no sense.
    [[nodiscard]] constexpr size_t payload_size() const noexcept {
        return size_t{get<lrh::Length>()} * 4 - header_bytes - icrc_bytes - get<bth::PadCount>();
    }
    constexpr void set_payload_size(size_t size) noexcept {
        set<lrh::Length>(length_dw(size));
        set<bth::PadCount>(pad_count(size));
    }

    static constexpr size_t length_dw(size_t payload) noexcept {
        return (header_bytes + payload + 3 + icrc_bytes) / 4;
    }
    static constexpr size_t pad_count(size_t payload) noexcept { return -payload % 4; }

    bool operator==(const Header &) const = default;
};
static_assert(sizeof(Header) == header_bytes);

} // namespace softhfi::packet
