#pragma once

#include "prov/base/clock.hpp"
#include "prov/transport/congestion_window.hpp"
#include "prov/transport/protocol.hpp"

#include <deque>
#include <functional>
#include <optional>

namespace softhfi::transport {

constexpr uint32_t window_packets = 1024;

// How far `psn` is past `base`, modulo 2^31. One that is behind looks very far ahead.
constexpr uint32_t psn_distance(uint32_t base, uint32_t psn) noexcept {
    return (psn - base) & packet::bth::Psn::max;
}

// What a packet takes of a window, with a share of what the kernel spends on each datagram.
constexpr size_t window_cost(size_t payload) noexcept {
    return payload + 256;
}

struct Ack {
    uint32_t next_psn;
    uint32_t window;
    Time delay;      // since the newest packet came
    uint64_t check;  // the serial of the error check that this answers, or 0
    bool congested;  // BECN
    Bytes selective; // bit i: next_psn + 1 + i has come
};

// The packets sent to one peer and not yet acknowledged, and how many more the path will take.
//
// Silence alone never counts as loss, since the peer may only be busy. A packet is lost once
// three later ones have arrived, or a later error check has.
class SendWindow {
public:
    struct Record {
        Header header;
        std::vector<std::byte> payload;
        void *context; // the user's, or null
        Time sent_at{};
        uint64_t serial = 0; // of its latest transmission
        enum class State : uint8_t { flying, lost, arrived } state = State::flying;
        bool resent = false;
    };

    SendWindow(uint32_t first_psn, uint32_t window)
        : first_psn_(first_psn), first_window_(window), advertised_(window), congestion_(window) {}

    [[nodiscard]] bool empty() const noexcept { return records_.empty(); }
    [[nodiscard]] const std::deque<Record> &records() const noexcept { return records_; }
    [[nodiscard]] uint32_t next_psn() const noexcept {
        return (first_psn_ + static_cast<uint32_t>(records_.size())) & packet::bth::Psn::max;
    }
    CongestionWindow &congestion() noexcept { return congestion_; }

    bool has_room(size_t payload, Time now) noexcept;
    // Whether the window will be nearly shut after this packet, so that its ACK should not wait.
    [[nodiscard]] bool filling(size_t payload) const noexcept;
    // Adding a packet takes two steps, so that memory is found before it is sent and the copy is
    // made after. If reserve() returns true, add() or unreserve() must come next.
    bool reserve(size_t payload) noexcept;
    void add(const Header &header, Bytes payload, void *context, Time now) noexcept;
    void unreserve() noexcept { records_.pop_back(); }

    // The oldest lost packet, if the path will take it.
    Record *to_resend() noexcept;
    void resent(Record &record, Time now) noexcept;
    uint64_t new_check() noexcept { return ++serial_; }

    // Calls `acknowledged` with each context that is not null, once its packet has left the window.
    void acknowledge(const Ack &ack, Time now,
                     const std::function<void(void *)> &acknowledged) noexcept;

    // How long an answer may reasonably take.
    [[nodiscard]] Time patience() const noexcept { return smoothed_ + 4 * variation_; }

private:
    void arrived(Record &record, Time now, std::optional<Time> &sample) noexcept;
    void find_losses(uint64_t before, Time now) noexcept;
    void measure(Time round_trip) noexcept;

    std::deque<Record> records_;
    uint32_t first_psn_;
    uint32_t first_window_;
    size_t advertised_;
    CongestionWindow congestion_;
    size_t unacknowledged_ = 0;
    size_t flying_ = 0;
    size_t lost_ = 0; // a count, where the others are costs
    uint64_t serial_ = 0;
    uint64_t newest_arrived_ = 0;
    Time last_sent_{};
    Time smoothed_ = std::chrono::microseconds(500);
    Time variation_{};
    Time least_round_trip_ = Time::max();
    bool measured_ = false;
};

} // namespace softhfi::transport
