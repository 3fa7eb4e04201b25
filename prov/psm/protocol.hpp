#pragma once

#include "prov/base/io_list.hpp"
#include "prov/hfi/tid_array.hpp"

// PSM's part of each packet. Wireshark's dissector fixes the places of the first three rows.
//
//   bytes     28-31        32-35               36-39              40-47        48-55
//   tiny      CQ data      connection, flags   sequence, length   tag          data
//   short,    CQ data      connection, flags   sequence           tag          length, more CQ data
//   eager, RTS
//   ACK       next PSN     connection, flags                      window, delay   check answered
//   AM                     connection, flags   handler            CQ data      argument
//   tiny AM   target       connection, flags   handler, sizes     target       data
//   others                 connection, flags                      subject      argument
namespace softhfi::psm {

using packet::Header;
using packet::Opcode;

constexpr uint32_t protocol_version = 3;

constexpr uint64_t highest_errno = 4095; // that a peer may report

constexpr size_t tiny_bytes = 8;
constexpr size_t inject_bytes = 128;

namespace field {
using packet::LittleField;
using DataLow = LittleField<28>;
using AckPsn = LittleField<28, 30, 0>;
using HasData = LittleField<32, 24, 24>;
using Tagged = LittleField<32, 25, 25>;
using Sequenced = LittleField<32, 26, 26>; // its PSN counts, and it is resent until acknowledged
// An active message goes on in the next packet, or the sender of an ACK has data of its own to
// deliver.
using More = LittleField<32, 27, 27>;
using Confirm = LittleField<32, 28, 28>; // the receiver answers this message with an AM reply
using MessageSequence = LittleField<36, 15, 0>;
using TinyLength = LittleField<36, 23, 16>;
using Handler = LittleField<36, 23, 16>;
using AckWindow = LittleField<40>;
using AckDelayNs = LittleField<44>;
using Length = LittleField<48>;
using DataHigh = LittleField<52>;
constexpr size_t tag = 5, subject = 5, tiny_data = 6, argument = 6; // in Header::words
} // namespace field

// The start of an RTS's payload. The pieces of the sender's buffer follow, if they may be pulled.
struct Offer {
    uint64_t size;
    uint64_t id;
};
constexpr size_t max_offer_bytes = sizeof(Offer) + IoList::max_pieces * sizeof(iovec);

// The payload of a CTS or a later TID grant. The subject is the offer's id.
struct Grant {
    uint64_t offset; // in the message
    hfi::TidChunk chunk;
    uint16_t direct; // it may be pushed in one copy
    uint16_t spare;  // the receiver means to pull this one
};
static_assert(sizeof(Grant) == 32);

// What a receiver asks of a sender whose messages are piling up unexpected.
enum class Pressure : uint8_t {
    none,
    payload,   // send messages above inject size as rendezvous
    envelopes, // send none
};

constexpr uint32_t least_mtu = 512;
// What UDP leaves of Ethernet's frame over IPv4, and of the least MTU that IPv6 allows.
constexpr std::array<uint32_t, 2> common_mtus{1472, 1232};

// The subject of a notice.
enum class Notice : uint8_t {
    pressure,
    flows_checked,
    gap,    // messages for this endpoint were lost with the last connection
    narrow, // expected packets do not arrive, so send smaller ones
};

// The subject of an error check.
enum class Check : uint8_t { acknowledge, port_probe };

// The subject of a disconnect. The argument of `closing` is 1 if the process is exiting without
// having closed its endpoint.
enum class Farewell : uint8_t { closing, no_such_connection, wrong_key };

} // namespace softhfi::psm
