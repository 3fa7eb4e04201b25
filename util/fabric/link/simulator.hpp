#pragma once

#include "prov/base/rng.hpp"
#include "util/fabric/engine/events.hpp"
#include "util/fabric/engine/packet.hpp"
#include "util/fabric/link/hardware.hpp"

namespace softhfi::fabric {

class Port;
struct Simulator;

// A packet while it occupies one buffer: a port's receive pool, or the send memory of the node that
// made it. The space is freed when the last holder releases it.
struct BufferedPacket final : Handler {
    void fire() override; // the node may now act on it
    void prefetch(unsigned depth) const noexcept override;
    void release();

    Simulator *simulator = nullptr;
    PacketRef packet;
    Marks marks;
    Port *port = nullptr;     // null in the node that made it
    Ticks head_arrives{};     // at that port; a clean link tells of it beforehand
    Ticks tail_ready = never; // when its last flit may go on, if that is known yet
    uint32_t link_epoch = 0;
    uint16_t holders = 0;
    uint8_t vl = 0;
    bool cut_through = false;
    bool spoiled = false; // a link failed under it
    bool lost = false;    // the node is not to act on it
};

// A packet's place in the queue of an output port.
struct QueueEntry {
    BufferedPacket *buffered = nullptr;
    QueueEntry *next = nullptr;
    Ticks ready{};
    uint8_t sc = 0;
};

// The state that all parts of one model share: its clock, its random numbers and its memory.
struct Simulator {
    Simulator(const Hardware &given, uint64_t seed) : hardware(given), rng(seed) {}

    [[nodiscard]] Ticks now() const noexcept { return events.now(); }

    // Puts a packet in a buffer. The caller is the only holder, and must release it.
    BufferedPacket &buffer_packet(PacketRef packet, Marks marks);

    Arena arena;
    Hardware hardware;
    Events events;
    Rng rng;
    OwningPool<BufferedPacket> buffered_packets{arena};
    OwningPool<QueueEntry> queue_entries{arena};
    uint64_t hops = 0; // packets sent, by all ports
};

class Adapter;

// Something that sends packets from adapters, and is told what becomes of them.
class TrafficSource {
public:
    virtual void left(const Packet &packet) = 0; // or was discarded before it could
    virtual void delivered(Adapter &at, Packet &packet, const Marks &marks) = 0;

protected:
    ~TrafficSource() = default;
};

} // namespace softhfi::fabric
