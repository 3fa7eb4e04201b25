#pragma once

#include "prov/base/mapping.hpp"
#include "prov/packet/fabric_messages.hpp"
#include "prov/packet/frame.hpp"

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace softhfi::wire {

using packet::never;
using packet::Ticks;

// A process's connection to the driver of a served fabric: see packet/fabric_messages.hpp. It keeps
// what has arrived for each endpoint. One thread at a time uses it, but for interrupt().
class DriverLink {
public:
    struct Arrival {
        packet::Record record; // a packet, or the news that a peer has gone
        Bytes packet;
        std::shared_ptr<const std::byte[]> message; // which holds the packet
    };
    struct Inbox {
        void pop() noexcept;

        std::deque<Arrival> arrivals; // in order of time
        std::deque<Ticks> wakings;    // the times of those that the software is told of
    };
    struct Resumed {
        Ticks now;
        packet::Turn turn;
        packet::Resume why;
    };

    DriverLink(const std::string &fabric, const packet::Join &join); // throws

    [[nodiscard]] const std::string &fabric() const noexcept { return fabric_; }
    [[nodiscard]] const packet::Welcome &welcome() const noexcept { return welcome_; }
    [[nodiscard]] std::span<const packet::ComputeEntry> recording() const noexcept;
    Descriptor take_bell() noexcept { return std::move(bell_); }
    [[nodiscard]] bool ended() const noexcept { return ended_; }
    void end() noexcept;

    // Returns the endpoint's P_Keys, or throws.
    std::vector<uint16_t> open(packet::Record request, const std::string &virtual_fabric);
    void close(uint32_t endpoint, Ticks now) noexcept;
    [[nodiscard]] bool has_endpoints() const noexcept { return !inboxes_.empty(); }
    Inbox &inbox(uint32_t endpoint) noexcept { return inboxes_.find(endpoint)->second; }
    [[nodiscard]] Ticks first_waking() const noexcept;

    // Records wait for flush(), or until a message is full.
    void post(packet::Record record, const packet::Frame &body = {}) noexcept;
    void flush() noexcept;
    [[nodiscard]] bool holds_packets() const noexcept { return holds_packets_; }

    // Ends our turn, and blocks until the next. Empty if the model has ended.
    std::optional<Resumed> wait(Ticks now, const packet::Wait &wait) noexcept;
    void interrupt(uint32_t turn) const noexcept;

private:
    void send(Bytes message) const noexcept;
    // Files arrivals until another kind of record comes, which is always a message's last.
    std::optional<Arrival> await_answer() noexcept;

    std::string fabric_;
    Descriptor socket_;
    Descriptor bell_;
    packet::Welcome welcome_;
    Mapping recording_;
    std::map<uint32_t, Inbox> inboxes_;
    std::vector<std::byte> outgoing_;
    std::shared_ptr<std::byte[]> incoming_;
    bool holds_packets_ = false;
    bool ended_ = false;
};

} // namespace softhfi::wire
