#pragma once

#include "util/fabric/link/sideband.hpp"
#include "util/fabric/link/simulator.hpp"
#include "util/fabric/link/virtual_lanes.hpp"

namespace softhfi::fabric {

// The sending half of a port. It queues packets by VL, and decides which flit has which slot:
//
//   | credits | head | body ... | head | body | tail | marker | body ... | idle ... | tail |
//                               '- a small packet ---'                   '- if the tail is late
//
// On a clean link it tells the peer outright when each head and tail arrives. On a noisy one it
// hands the same schedule to the port's Replay, and the peer finds out from the bits.
class Transmitter final : Alarm {
public:
    Transmitter(Port &port, Simulator &simulator, double packet_rate);

    void enqueue(BufferedPacket &buffered, uint8_t sc, Ticks ready);
    void return_credits(uint8_t vl, uint32_t count);

    // Takes credits that the peer has returned.
    void regain(uint8_t vl, uint32_t count);
    void regain(Flit credits);

    // See Handler::prefetch.
    void prefetch_queue(uint8_t vl) const noexcept { prefetch_lines(&queues_[vl], 1); }
    void prefetch_link() const noexcept;

    void allocate(const BufferControl &control);
    void reset();       // the link has gone down
    void age(Ticks by); // discards what has stood too long at the head of a queue
    void wake() { set_by(simulator_.now()); }

    [[nodiscard]] uint32_t queued(uint8_t vl) const noexcept { return queues_[vl].credits; }
    // What is queued, and what the peer still holds.
    [[nodiscard]] uint32_t load(uint8_t vl) const noexcept {
        return queued(vl) + credits_.used(vl);
    }
    [[nodiscard]] uint64_t flits_sent(uint8_t vl) const noexcept { return queues_[vl].flits_sent; }
    [[nodiscard]] Ticks busy_time() const noexcept { return busy_; }
    void clear_counters() noexcept;

    SlotClock &clock() noexcept { return clock_; }
    Sideband &incoming() noexcept { return incoming_; }
    VlTables &tables() noexcept { return tables_; }

private:
    struct alignas(64) Queue { // so that one prefetch gets it all
        QueueEntry *first = nullptr;
        QueueEntry *last = nullptr;
        uint32_t credits = 0; // that its packets need
        uint32_t owed = 0;    // to the peer, by command flit
        uint64_t flits_sent = 0;
        Ticks head_age{};
        uint8_t discards_in_a_row = 0;
    };

    struct Sending {
        BufferedPacket *buffered = nullptr;
        uint8_t sc = 0;
        uint32_t body_left = 0;    // flits, counted at body_start
        uint32_t interruption = 0; // bytes that may still go ahead of it
        Slot body_start = 0;
        Slot tail = 0; // the earliest that it can have
    };

    void expire() override { serve(); }
    void prefetch(unsigned depth) const noexcept override;
    void serve();
    void finish_if_due();
    void start_next();
    void preempt();
    void start(uint8_t vl, VlSet ready);
    void schedule_body(Slot from);
    void resume();
    void send_owed_credits();
    void choose_mode();
    void count_wait() noexcept;

    [[nodiscard]] VlSet with_credits(VlSet among) const noexcept;
    [[nodiscard]] Slot next_slot(Ticks from) const noexcept;
    [[nodiscard]] Slot head_slot(uint8_t vl) const noexcept;
    [[nodiscard]] Ticks arrival(Slot slot) const noexcept;
    [[nodiscard]] Ticks next_credit() const noexcept;
    bool congested(uint8_t vl) noexcept;
    QueueEntry dequeue(uint8_t vl);
    void discard(BufferedPacket &buffered);

    Port &port_;
    Simulator &simulator_;
    VlSet waiting_ = 0;
    VlSet starved_ = 0; // their first packet has stood by an idle link for want of credits
    VlSet owing_ = 0;
    bool bit_exact_ = false;
    bool serving_ = false;
    Sending current_;
    Sending interrupted_;
    SlotClock clock_;
    Slot free_slot_ = 0;
    Ticks head_gap_;
    Ticks next_head_{};
    Ticks starved_since_ = never;
    Ticks busy_{};
    Sideband incoming_; // the peer fills it in
    VlTables tables_;
    Credits credits_;
    PerVl<Queue> queues_{};
    Arbiter arbiter_;
};

} // namespace softhfi::fabric
