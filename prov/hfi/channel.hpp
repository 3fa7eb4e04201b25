#pragma once

#include "prov/hfi/header_queue.hpp"
#include "prov/wire/packet_wire.hpp"
#include "prov/wire/shm_link.hpp"

#include <memory>
#include <utility>

namespace softhfi::hfi {

// Sets the rate of a channel's SDMA packets.
class Pacer {
public:
    // The most bytes that a burst should have now, or 0 if it must wait.
    [[nodiscard]] virtual size_t allowance(Time now) const noexcept = 0;
    virtual void on_burst(size_t bytes, Time now) noexcept = 0;

protected:
    ~Pacer() = default;
};

// What the adapter keeps for one peer. Packets go out by a fastbox or by a packet wire; a peer on
// this host has both when its packets are captured or faulted, and the wire then runs over the
// fastbox.
struct Channel {
    SendContext pio;
    HeaderQueue queue;
    packet::Header blank{}; // with the LIDs and keys that each packet to this peer carries
    std::shared_ptr<wire::ShmLink> link;

    wire::PacketWire *wire = nullptr;
    wire::Path path;
    Pacer *pacer = nullptr; // null: SDMA sends as fast as the wire takes it

    bool hot = false;     // its header queue is polled directly
    bool ignored = false; // software has given it up, so nothing more is delivered

    [[nodiscard]] Address address() const noexcept { return path.to; }
    [[nodiscard]] bool lossless() const noexcept { return wire == nullptr; }

    // The largest payload, in whole blocks.
    [[nodiscard]] size_t max_payload() const noexcept {
        return lossless() ? packet::max_payload_bytes
                          : std::min(packet::max_payload_bytes,
                                     (path.mtu - packet::overhead_bytes) & -wire::block_bytes);
    }

    // Puts a packet in the fastbox, and sees that the peer will look. Returns the blocks taken, or
    // 0.
    unsigned put(const packet::Header &header, Bytes payload, uint64_t type,
                 Counters &counters) noexcept {
        const bool in_dialogue = std::exchange(read_at_put_, queue.position()) != queue.position();
        const unsigned blocks =
            pio.put(packet::pbc::of(payload.size()), header, payload, type, in_dialogue);
        if (blocks > 0)
            announce(counters);
        return blocks;
    }

    void announce(Counters &counters) const noexcept {
        if (!pio.watched()) [[unlikely]]
            ring(counters);
    }

private:
    [[gnu::noinline]] void ring(Counters &counters) const noexcept {
        ++counters.doorbells;
        counters.wakeups += link->ring() ? 1 : 0;
    }

    uint32_t read_at_put_ = 0; // the header queue's position at the last put()
};

} // namespace softhfi::hfi
