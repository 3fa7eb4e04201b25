#pragma once

#include "prov/base/io_list.hpp"
#include "prov/hfi/tid_array.hpp"
#include "prov/transport/protocol.hpp"

// PSM's part of each packet. Wireshark's dissector fixes the places of the first three rows.
//
//   bytes     28-31        32-35               36-39              40-47        48-55
//   tiny      CQ data      connection, flags   sequence, length   tag          data
//   short,    CQ data      connection, flags   sequence           tag          length, more CQ data
//   eager, RTS
//   AM                     connection, flags   handler            CQ data      argument
//   tiny AM   target       connection, flags   handler, sizes     target       data
//   others                 connection, flags                      subject      argument
//
// A change here needs a new transport::protocol_version and wire::shm_version.
namespace softhfi::psm {

using packet::Header;
using packet::Opcode;

constexpr uint64_t highest_errno = 4095; // that a peer may report

constexpr size_t tiny_bytes = 8;
constexpr size_t inject_bytes = 128;

namespace field {
using packet::LittleField;
using transport::field::argument;
using transport::field::subject;
using DataLow = LittleField<28>;
using HasData = LittleField<32, 24, 24>;
using Tagged = LittleField<32, 25, 25>;
using More = LittleField<32, 27, 27>;    // an active message goes on in the next packet
using Confirm = LittleField<32, 28, 28>; // the receiver answers this message with an AM reply
using MessageSequence = LittleField<36, 15, 0>;
using TinyLength = LittleField<36, 23, 16>;
using Handler = LittleField<36, 23, 16>;
using Length = LittleField<48>;
using DataHigh = LittleField<52>;
constexpr size_t tag = 5, tiny_data = 6; // in Header::words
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

// The subject of a notice.
enum class Notice : uint8_t {
    pressure,
    flows_checked,
    // Messages for this address were lost with a connection. Within a host, the argument says when
    // that was opened.
    gap,
    narrow, // expected packets do not arrive, so send smaller ones
};

} // namespace softhfi::psm
