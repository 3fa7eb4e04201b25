#pragma once

#include "prov/psm/message.hpp"
#include "prov/psm/protocol.hpp"
#include "prov/psm/request.hpp"
#include "prov/transport/connection.hpp"

#include <list>

namespace softhfi::psm {

struct Inbound;

// The lists of peers that PSM's parts keep.
struct HasOutput;
struct WantsChunk;

// One other endpoint, and the connection to it. It lasts until nothing refers to it, however often
// that connection ends.
struct Peer : transport::Connection, Hook<HasOutput>, Hook<WantsChunk> {
    // A packet that waits for credits.
    struct QueuedPacket {
        Header header;
        std::vector<std::byte> payload;
    };

    // The eager message whose packets are coming in. It goes to a receive, to an unexpected
    // message, or, once discarded, nowhere.
    struct Assembly {
        Request *request = nullptr;
        Message *message = nullptr;
        size_t done = 0;
        size_t size = 0;
    };

    // The chunks that we have granted to it.
    struct Grants {
        List<Inbound> queue; // transfers that want more
        bool listed = false; // in the WantsChunk list
        bool stalled = false;
        bool checking = false;
        unsigned chunks = 0;
        size_t bytes = 0;
    };

    // The chunks that it has granted to us.
    struct Streams {
        uint64_t started = 0;
        uint64_t ended = 0;
        uint64_t check = 0; // to answer once `check_after` have ended
        uint64_t check_after = 0;
    };

    // What the application has yet to learn of a failed connection. See engine_peers.cpp.
    struct Failure {
        bool reported = false;    // an operation has failed for it since the last connection ended
        bool interrupted = false; // the endpoint is to be told that it has missed messages
        int unreported = 0;       // the error by which completed sends were lost
        Time at{};                // when the last connection ended
        uint64_t incarnation = 0; // of the endpoint that these concern
        Time link_opened_at{};    // the same within a host, where it may never have said who it was
    };

    Peer(Address at, const Header &blank_header)
        : Connection(at, blank_header), Hook<HasOutput>{}, Hook<WantsChunk>{}, key(at.key()) {}

    // True if nothing is queued for this peer, so a new operation cannot overtake an older one.
    [[nodiscard]] bool clear() const noexcept {
        return live() && !has_output && barrier == nullptr && !failed();
    }
    // While `express` is set, a tiny message needs only a credit.
    void update_express() noexcept {
        express = clear() && lossless() && accepted() && pressure != Pressure::envelopes &&
                  failure.unreported == 0 && sent_to;
    }
    void mark_reported() noexcept {
        failure.reported = true;
        failure.unreported = 0;
        gap = false;
    }

    bool sent_to = false; // the application has posted to it on this connection
    bool gap = false;     // messages from it were lost, and no operation has reported that
    uint16_t send_sequence = 0;
    uint16_t receive_sequence = 0;
    uint64_t key;

    // Receiving.
    Assembly assembly;
    std::vector<std::byte> active_message; // its packets so far
    size_t held_messages = 0;
    size_t held_bytes = 0;
    Pressure told = Pressure::none;
    Grants grants;
    size_t transfers = 0; // rendezvous, both ways

    // Sending.
    bool has_output = false; // in the HasOutput list
    bool inject_waits = false;
    Pressure pressure = Pressure::none;
    int inject_error = 0;
    std::list<QueuedPacket> outbox; // goes first
    List<Request> backlog;
    size_t backlog_size = 0;
    List<Request> awaiting; // the replies to active messages, which come in order
    size_t awaiting_size = 0;
    size_t unfinished = 0; // operations that have started and not ended
    const Request *barrier = nullptr;
    Streams streams;

    // What outlasts a connection.
    bool departed = false; // it closed in good order
    bool bound = false;    // a connected endpoint depends on it
    uint32_t failures = 0; // connections that have ended and may have lost messages
    Failure failure;
};

} // namespace softhfi::psm
