#pragma once

#include "prov/base/list.hpp"
#include "prov/transport/reliability.hpp"

#include <algorithm>

namespace softhfi::transport {

// The lists of connections that a transport keeps.
struct HasTimer;
struct Watched;
struct HasFailed;

// The packets that a connection has sent, and that may not have arrived.
class Unacknowledged {
public:
    explicit Unacknowledged(const Reliability *state) noexcept : state_(state) {}

    [[nodiscard]] size_t size() const noexcept {
        return state_ != nullptr ? state_->sent.records().size() : 0;
    }
    // Calls holds(header, context) on each, oldest first, until it returns true.
    bool any_of(auto &&holds) const {
        return state_ != nullptr &&
               std::ranges::any_of(state_->sent.records(), [&](const SendWindow::Record &record) {
                   return holds(record.header, record.context);
               });
    }
    // Calls visit(context) on each that was sent with one, oldest first.
    void for_each_context(auto &&visit) const {
        if (state_ == nullptr)
            return;
        for (const SendWindow::Record &record : state_->sent.records())
            if (record.context != nullptr)
                visit(record.context);
    }

private:
    const Reliability *state_;
};

// The way to one peer. It delivers packets once each and in order, or else it fails. Its user
// derives from it, and it may be opened again after it has closed.
//
//   closed -> connecting -> live -> draining -> closed
//
// A connection within a host is live at once. One that fails delivers nothing more, and closes at
// the end of that poll.
struct Connection : hfi::Channel, Hook<HasTimer>, Hook<Watched>, Hook<HasFailed> {
    enum class State : uint8_t { closed, connecting, live, draining };

    // Connecting over a packet wire. This is Connector's.
    struct Handshake {
        uint64_t offered = 0; // our nonce for the next connection
        uint64_t ours = 0;    // the two of the present one
        uint64_t theirs = 0;
        uint32_t route_mtu = 0;
        uint32_t probed_mtu = 0;
        uint32_t located_mtu = 0; // the most that a located route may take
        unsigned probes = 0;
        bool confirmed = false; // we know that the peer is connected too
        bool rejected = false;  // the network has rejected a packet, and nothing has come since
        Time rejected_at{};
        Time asked_at{};     // when a timer last sent a greeting or an error check
        uint64_t vetted = 0; // with no job key: the nonce whose sender was found to be our own user
        unsigned tries = 0;
        Time retry_at{};
        Time waited{};
        std::unique_ptr<wire::StopProbe> rejection_probe; // made when a packet was rejected
    };

    Connection(Address to, const Header &blank_header) noexcept
        : Hook<HasTimer>{}, Hook<Watched>{}, Hook<HasFailed>{} {
        path.to = to;
        blank = blank_header;
    }

    [[nodiscard]] bool closed() const noexcept { return state == State::closed; }
    [[nodiscard]] bool live() const noexcept { return state == State::live; }
    [[nodiscard]] bool failed() const noexcept { return ignored; }
    // True if the transport needs nothing of it any more.
    [[nodiscard]] bool unused() const noexcept {
        return closed() && !failed() && handshake.offered == 0;
    }

    // Its traits, beside lossless() and max_payload().

    [[nodiscard]] bool local() const noexcept { return link != nullptr; }
    // False while a peer on this host has yet to answer. Packets can be sent all the same.
    [[nodiscard]] bool accepted() const noexcept { return !link || link->greeted(); }
    // True if packets may be lost in either direction.
    [[nodiscard]] bool lossy() const noexcept { return reliability != nullptr; }
    // True if the peer may copy from our memory, and if we may copy to the peer's.
    [[nodiscard]] bool offers_pull() const noexcept { return link && lossless(); }
    [[nodiscard]] bool can_push() const noexcept {
        return offers_pull() && link->greeted() && link->memory().can_push();
    }
    // True if the peer may have gone since the last full poll.
    [[nodiscard]] bool in_doubt() const noexcept {
        return link && (!link->greeted() || link->has_closed());
    }
    [[nodiscard]] const char *wire_name() const noexcept { // null if it has none
        return link ? "shm" : wire != nullptr ? wire->name() : nullptr;
    }

    [[nodiscard]] Unacknowledged unacknowledged() const noexcept {
        return Unacknowledged(reliability.get());
    }

    [[nodiscard]] Header header(Opcode opcode, uint64_t subject = 0,
                                uint64_t argument = 0) const noexcept {
        Header result = blank;
        result.set_opcode(opcode);
        result.words[field::subject] = subject;
        result.words[field::argument] = argument;
        return result;
    }

    // Gives the time for which the peer has been silent, less the time that it has spent stopped.
    Time discount_stop(const wire::PacketWire &over, Time silence, Time timeout) noexcept;

    State state = State::closed;
    // The user sets this while it may send by Adapter::send_header(). A failure clears it.
    bool express = false;
    bool awaited = false;         // see Transport::await()
    uint32_t endings = 0;         // how often it has closed
    int error = 0;                // why it has failed, or 0 if the peer closed in good order
    const char *reason = nullptr; // the same in words; set while it is in the HasFailed list
    uint64_t incarnation = 0;     // of the endpoint that it last reached over a packet wire
    Time opened_at{};
    std::unique_ptr<Reliability> reliability;
    std::unique_ptr<wire::StopProbe> stop_probe; // while the peer has been silent for long
    Handshake handshake;
};

} // namespace softhfi::transport
