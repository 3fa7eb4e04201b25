#pragma once

#include "prov/base/rng.hpp"
#include "util/fabric/engine/events.hpp"
#include "util/fabric/engine/packet.hpp"
#include "util/fabric/link/hardware.hpp"

namespace softhfi::fabric {

class Port;
struct Engine;

// A packet's stay in one buffer: a port's receive pool, or the send memory of the node that made
// it. The space is free again when the last holder lets go.
struct Residence final : Handler {
    void fire() override; // the node may now act on it
    void prefetch(unsigned depth) const noexcept override;
    void release();

    Engine *engine = nullptr;
    PacketRef packet;
    Marks marks;
    Port *port = nullptr;     // null where it was made
    Ticks head_arrives{};     // at that port; a clean link tells of it beforehand
    Ticks tail_ready = never; // when its last flit may go on, if that is known yet
    uint32_t link_epoch = 0;
    uint16_t holders = 0;
    uint8_t vl = 0;
    bool cut_through = false;
    bool spoiled = false; // a link failed under it
    bool lost = false;    // the node is not to act on it
};

// A place in a port's queue.
struct Departure {
    Residence *residence = nullptr;
    Departure *next = nullptr;
    Ticks ready{};
    uint8_t sc = 0;
};

// What all parts of one model share.
struct Engine {
    Engine(const Hardware &given, uint64_t seed) : hardware(given), rng(seed) {}

    [[nodiscard]] Ticks now() const noexcept { return events.now(); }

    // The caller is its one holder.
    Residence &lodge(PacketRef packet, Marks marks);

    Arena arena;
    Hardware hardware;
    Events events;
    Rng rng;
    Store<Residence> residences{arena};
    Store<Departure> departures{arena};
    uint64_t hops = 0; // packets sent, by all ports
};

class Adapter;

// Whoever sends packets from adapters.
class Traffic {
public:
    virtual void left(const Packet &packet) = 0; // or was discarded before it could
    virtual void delivered(Adapter &at, Packet &packet, const Marks &marks) = 0;

protected:
    ~Traffic() = default;
};

} // namespace softhfi::fabric
