// What two ids say to each other, after InfiniBand's connection manager.
//
//   active id                                     passive id
//   rdma_connect     --- request, fi_connect -->  CONNECT_REQUEST
//   REJECTED         <-- rejection, fi_reject --  rdma_reject
//   ESTABLISHED      <-- reply, fi_accept ------  rdma_accept
//                    --- ready, fi_send ------->  ESTABLISHED
//   rdma_disconnect  --- disconnect, fi_send -->  DISCONNECTED
//   DISCONNECTED, once that has been delivered
//
// Either side may disconnect. The provider recovers from loss, and reports a peer that has closed
// or died, which counts as a rejection before ESTABLISHED and as a disconnection after it.
// Datagrams need no connection, so in RDMA_PS_UDP the reply too goes by fi_reject, and is the end.
#pragma once

#include "prov/clients/verbs/address.hpp"

#include <rdma/rdma_cma.h>

namespace softhfi::rdmacm {

using verbs::Gid;

enum class Kind : uint8_t { request, reply, rejection, ready, disconnect };

// InfiniBand's numbers for these are an event's status.
enum class Reason : uint8_t { no_listener = 8, by_program = 28 };
enum class DatagramReason : uint8_t { no_listener = 1, by_program = 2 };

// The room that InfiniBand's messages have for private data. A receiver is given all of it.
constexpr uint8_t private_bytes(Kind kind, bool for_datagrams) noexcept {
    if (for_datagrams)
        return kind == Kind::request ? 180 : 136;
    return kind == Kind::request ? 56 : kind == Kind::reply ? 196 : 148;
}

struct Message {
    static constexpr uint32_t current_format = 0x01'4d4348; // "HCM", and the version

    // The addresses that the programs used, which need not be those of the endpoints.
    struct Request {
        std::array<uint8_t, 180> private_data;
        Gid source, destination;
        uint16_t source_port, port_space;
    };

    uint32_t format = current_format;
    Kind kind{};
    Reason reason{};
    uint8_t responder_resources = 0, initiator_depth = 0;
    uint8_t flow_control = 0, retry_count = 0, rnr_retry_count = 0, srq = 0;
    uint32_t qp_num = 0;
    uint32_t psn : 24 = 0; // of the sender's first request
    uint32_t ack_timeout : 8 = 0;
    Gid gid{};
    union {
        Request request{};
        std::array<uint8_t, 196> private_data;
    };
};
static_assert(sizeof(Message) == 252); // Connection data has at most 256 bytes.

} // namespace softhfi::rdmacm
