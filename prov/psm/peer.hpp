#pragma once

#include "prov/psm/loss_streak.hpp"
#include "prov/psm/message.hpp"
#include "prov/psm/receive_window.hpp"

#include <list>

namespace softhfi::psm {

class Engine; // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final
struct Inbound;

// The lists of peers that an engine keeps.
struct HasOutput;
struct HasTimer;
struct WantsWindow;
struct Watched;
struct Condemned;

// When a packet for a packet wire leaves: at the next launch, or now unless it is part of a burst.
enum class Leave : uint8_t { later, now };

// For a peer whose packets may be lost.
struct Reliability {
    Reliability(uint32_t send_psn, uint32_t receive_psn, uint32_t window)
        : sent(send_psn, window), received(receive_psn) {}

    SendWindow sent;
    ReceiveWindow received;

    Time check_at = Time::max(); // when to send an error check
    unsigned checks = 0;         // since the last answer
    Time ack_at = Time::max();   // when the ACK that we owe must go
    Time acknowledged_at{};
    Time newest_arrival{};
    uint64_t check_to_answer = 0;
    bool congested = false; // a packet came with FECN, and the next ACK says so
    uint64_t epoch = 0;     // the last in which it sent data
    bool timed = false;     // in the HasTimer list

    // These are Keepalive's.
    bool watched = false;
    bool heard = true;           // since the last round
    bool may_have_more = false;  // it has sent, and not yet said that that was all
    uint64_t asked_for_more = 0; // the first check since its last data
    Time silence{};

    LossStreak resends;               // of the oldest packet that we sent
    LossStreak repairs;               // of the chunks that we granted
    std::vector<std::byte> fragments; // what has come of a packet that is sent in fragments
    uint64_t fragmented_psn = 0;
};

// One other endpoint. It lasts through any number of connections, until nothing refers to it.
struct Peer : hfi::Channel,
              Hook<HasOutput>,
              Hook<HasTimer>,
              Hook<WantsWindow>,
              Hook<Watched>,
              Hook<Condemned> {
    enum class State : uint8_t { idle, connecting, live, leaving };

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

    // Connecting over a packet wire.
    struct Handshake {
        uint64_t offered = 0; // our nonce for the next connection
        uint64_t ours = 0;    // the two of the present one
        uint64_t theirs = 0;
        uint32_t route_mtu = 0;
        uint32_t probed_mtu = 0;
        uint32_t located_mtu = 0; // the most that a located route may take
        unsigned probes = 0;
        bool confirmed = false; // we know that it is connected too
        bool rejected = false;  // the network has rejected a packet, and nothing has come since
        Time rejected_at{};
        uint64_t vetted = 0; // with no job key: the nonce whose sender was found to be our own user
        unsigned tries = 0;
        Time retry_at{};
        Time waited{};
    };

    // The TID windows that we have opened to it.
    struct Grants {
        List<Inbound> queue; // transfers that want more
        bool listed = false; // in the WantsWindow list
        bool stalled = false;
        bool checking = false;
        unsigned windows = 0;
        size_t bytes = 0;
        size_t limit = 0; // a congestion window, where packets may be lost
        uint64_t backed_off_at = 0;
    };

    // The windows that it has opened to us.
    struct Streams {
        uint64_t started = 0;
        uint64_t ended = 0;
        uint64_t check = 0; // to answer once `check_after` have ended
        uint64_t check_after = 0;
    };

    // What the application has yet to learn of a failed connection. See engine_peers.cpp.
    struct Failure {
        bool reported = false;    // an operation has failed for it since the last connection ended
        int unreported = 0;       // the error by which completed sends were lost
        uint64_t interrupted = 0; // the incarnation that is to be told that it has missed messages
    };

    Peer(Engine &owner, Address at)
        : Hook<HasOutput>{}, Hook<HasTimer>{}, Hook<WantsWindow>{}, Hook<Watched>{},
          Hook<Condemned>{}, key(at.key()), engine(owner) {
        path.to = at;
    }

    // Whether a new operation may go out ahead of nothing.
    [[nodiscard]] bool clear() const noexcept {
        return state == State::live && !has_output && barrier == nullptr && !ignored;
    }
    void update_express() noexcept {
        express = clear() && lossless() && link->greeted() && pressure != Pressure::envelopes &&
                  failure.unreported == 0 && sent_to;
    }
    void mark_reported() noexcept {
        failure.reported = true;
        failure.unreported = 0;
        gap = false;
    }

    bool express = false;  // a tiny message needs only a credit
    bool sent_to = false;  // the application has posted to it on this connection
    bool expected = false; // it is live, and is watched for the sake of posted receives
    State state = State::idle;
    uint16_t send_sequence = 0;
    uint16_t receive_sequence = 0;
    bool gap = false; // messages from it were lost, and no operation has reported that
    uint64_t key;
    Engine &engine;

    // Sending.
    bool has_output = false; // in the HasOutput list
    bool inject_waits = false;
    bool departed = false; // it closed in good order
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

    // Receiving.
    Assembly assembly;
    std::vector<std::byte> active_message; // its packets so far
    size_t held_messages = 0;
    size_t held_bytes = 0;
    Pressure told = Pressure::none;
    Grants grants;
    size_t transfers = 0; // rendezvous, both ways

    // The connection.
    uint32_t connections = 0;     // that have ended
    uint32_t failures = 0;        // of those, the ones that may have lost messages
    int verdict = 0;              // why it is to be given up, once `ignored`
    const char *reason = nullptr; // the same in words; set while it is in the Condemned list
    bool bound = false;           // a connected endpoint depends on it
    uint64_t incarnation = 0;     // of the endpoint that we last connected to, on a packet wire
    Failure failure;
    Handshake handshake;
    std::unique_ptr<Reliability> reliability;
    std::unique_ptr<wire::StopProbe> stop_probe;      // while it has been silent for long
    std::unique_ptr<wire::StopProbe> rejection_probe; // made when a packet was rejected
};

} // namespace softhfi::psm
