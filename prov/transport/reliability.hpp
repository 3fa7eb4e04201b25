#pragma once

#include "prov/transport/loss_streak.hpp"
#include "prov/transport/receive_window.hpp"

namespace softhfi::transport {

// The state of a connection whose packets may be lost. It is made when the connection opens, and
// destroyed when that ends.
struct Reliability {
    Reliability(uint32_t send_psn, uint32_t receive_psn, uint32_t window)
        : sent(send_psn, window), received(receive_psn) {}

    SendWindow sent;
    ReceiveWindow received;

    // These are Recovery's.
    Time least_timeout{};
    Time check_at = Time::max(); // when to send an error check
    unsigned checks = 0;         // since the last answer
    Time ack_at = Time::max();   // when the ACK that we owe must go
    Time acknowledged_at{};
    Time newest_arrival{};
    uint64_t check_to_answer = 0;
    bool congested = false;           // the next ACK is to have BECN
    uint64_t epoch = 0;               // the last in which the peer sent data
    bool timed = false;               // in the HasTimer list
    LossStreak resends;               // of the oldest packet that we sent
    LossStreak repairs;               // of the chunks that we granted
    std::vector<std::byte> fragments; // what has come of a packet that is sent in fragments
    uint64_t fragmented_psn = 0;

    // These are Keepalive's.
    bool watched = false;        // in the Watched list
    bool heard = true;           // since the last round
    bool may_have_more = false;  // the peer has sent, and not yet said that that was all
    uint64_t asked_for_more = 0; // the first check since its last data
    Time silence{};
};

constexpr size_t most_first_window = 64 << 10;
constexpr size_t most_window = 1 << 20;

// What a peer may send before it has heard from us.
inline uint32_t first_window(const wire::PacketWire &wire) noexcept {
    constexpr size_t senders_assumed = 16; // who may all start at once
    if (wire.has_credits())
        return most_window;
    return static_cast<uint32_t>(
        std::min(most_first_window, wire.capacity() / 2 / senders_assumed));
}

} // namespace softhfi::transport
