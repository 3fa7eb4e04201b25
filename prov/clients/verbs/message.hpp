// What queue pairs say to each other, in tagged messages of the provider. The provider delivers
// them whole and in order, so there are no packets, windows or checksums here. What is left is the
// part that a program can observe: the responder judges each request, and gives its verdict.
//
//   requester                                   responder
//     request, with up to 8 KiB  ------------>    checks it; waits for a receive if it must
//             <--- fi_read or fi_write ------     moves a longer payload, straight to its place
//             <------------------------------     acknowledgement, response or refusal
//
// A responder that is missing, is not ready, or expects another PSN drops a request, as an adapter
// would. A requester that has heard nothing for its timeout asks, so a slow peer is never blamed:
//
//     probe                      ------------>
//             <------------------------------     pending: wait on.  lost: use up a retry, resend
//
// If the provider cannot deliver the probe, the peer is dead and the retries are over. A request is
// carried out only at the PSN that is expected, so one that is sent again takes effect once.
#pragma once

#include "prov/clients/verbs/address.hpp"

#include <cstring>
#include <span>

namespace softhfi::verbs {

using Bytes = std::span<const std::byte>;

// A request takes one PSN, whatever its length.
constexpr uint32_t psn_mask = (1U << 24) - 1;

// The longest payload that travels in a message.
constexpr size_t eager_bytes = 8192;

enum class Kind : uint8_t {
    // Requests begin with Details, except for a plain send. A long one then has Pieces.
    plain_send,
    send,
    write,
    read,
    compare_swap,
    fetch_add,
    // Each verdict also acknowledges all the requests before its own.
    acknowledgement,
    response, // with the data of a read or an atomic operation
    refusal,
    probe, // with a ReturnAddress
    pending,
    lost,
    withdrawal, // The requester has flushed what it had not been answered.
    datagram,   // with a DatagramHead
};

// A message's tag. Its CQ data is a serial, which counts one sender's messages to one endpoint from
// a random start.
struct Envelope {
    Kind kind;
    uint8_t place; // of the queue pair in its endpoint
    uint8_t solicited : 1;
    uint8_t has_immediate : 1;
    uint8_t is_first : 1; // of its serials
    uint8_t rnr_retry : 5;
    uint8_t status; // of a refusal
    uint32_t psn;
};
static_assert(sizeof(Envelope) == sizeof(uint64_t));

struct Details {
    uint64_t address;
    uint32_t key;
    uint32_t length;
    uint32_t immediate;
    uint32_t pieces; // 0 if the payload is in the message
};
static_assert(sizeof(Details) == 24);

struct Operands {
    uint64_t compare_add;
    uint64_t swap;
};

// A part of the requester's buffer, which is registered with the provider for this request alone.
struct Piece {
    uint64_t key;
    uint64_t length;
};

// The last bytes of a long payload follow its Pieces, or are a read's response, so that they can be
// stored after the rest.
constexpr size_t tail_bytes = 8;

struct ReturnAddress {
    Gid host;
    uint32_t qpn;
};

struct DatagramHead {
    ReturnAddress source;
    uint32_t qkey;
    uint32_t immediate;
    uint32_t flow_label;
    uint8_t service_level;
    uint8_t is_global;
    uint8_t traffic_class;
    uint8_t hop_limit;
};
static_assert(sizeof(DatagramHead) == 36);

constexpr size_t longest_message = sizeof(Details) + eager_bytes;

template <class T> Bytes bytes_of(const T &value) noexcept {
    return std::as_bytes(std::span(&value, 1));
}

// Takes a value from the front of a message. False if the message is too short.
template <class T> [[nodiscard]] bool take(Bytes &message, T &value) noexcept {
    if (message.size() < sizeof value)
        return false;
    std::memcpy(&value, message.data(), sizeof value);
    message = message.subspan(sizeof value);
    return true;
}

} // namespace softhfi::verbs
