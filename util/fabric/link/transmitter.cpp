#include "util/fabric/link/transmitter.hpp"

#include "util/fabric/link/port.hpp"
#include "util/fabric/link/replay.hpp"

namespace softhfi::fabric {
namespace {

constexpr unsigned vls_a_flit = 16;
constexpr unsigned digit_bits = 3;

} // namespace

Transmitter::Transmitter(Port &port, Simulator &simulator, double packet_rate)
    : Alarm(simulator.events, Phase::transmit), port_(port), simulator_(simulator),
      clock_(simulator.hardware.link_gbps), head_gap_(from_seconds(1 / packet_rate)),
      credits_(simulator.hardware.buffer_credits) {}

void Transmitter::enqueue(BufferedPacket &buffered, uint8_t sc, Ticks ready) {
    const uint8_t vl = tables_.sc_to_vl[sc];
    if (port_.state() < (vl == management_vl ? PortState::init : PortState::active)) {
        ++port_.counters[Counter::PortXmitDiscards];
        return;
    }
    ++buffered.holders;
    QueueEntry &entry = simulator_.queue_entries.take();
    entry.buffered = &buffered; // one by one, or GCC copies them by way of the stack
    entry.next = nullptr;
    entry.ready = ready;
    entry.sc = sc;
    Queue &queue = queues_[vl];
    (queue.first == nullptr ? queue.first : queue.last->next) = &entry;
    queue.last = &entry;
    queue.credits += buffered.packet->credits();
    waiting_ |= only(vl);
    if (!serving_ && (current_.buffered == nullptr || (tables_.preempting & only(vl)) != 0))
        serve();
}

void Transmitter::prefetch_link() const noexcept {
    incoming_.prefetch();
    prefetch_lines(port_.peer(), 2);
}

// Ending a packet touches the next hop, gives credits to the last one, and starts another packet.
void Transmitter::prefetch(unsigned depth) const noexcept {
    const BufferedPacket *ending = current_.buffered;
    const Port *in = depth > 0 && ending != nullptr ? ending->port : nullptr;
    const QueueEntry *next =
        depth > 0 && waiting_ != 0 ? queues_[std::countr_zero(waiting_)].first : nullptr;
    if (depth == 0) {
        port_.prefetch(0);
        prefetch_lines(ending, 2);
        return;
    }
    if (depth == 1) {
        prefetch_link();
        prefetch_lines(next, 1);
    } else if (next != nullptr) {
        prefetch_lines(
            depth == 2 ? static_cast<void *>(next->buffered) : next->buffered->packet.get(), 2);
    }
    if (in == nullptr)
        return;
    if (depth == 1) {
        prefetch_lines(ending->packet.get(), 1);
        prefetch_lines(in, 1);
        prefetch_lines(&in->transmitter, 3);
    } else if (depth == 2) {
        prefetch_lines(port_.peer()->unfinished(), 2);
        prefetch_lines(&in->peer()->transmitter, Port::busy_lines - 1);
    } else {
        in->peer()->transmitter.incoming_.prefetch();
    }
}

QueueEntry Transmitter::dequeue(uint8_t vl) {
    Queue &queue = queues_[vl];
    const QueueEntry entry = *queue.first;
    simulator_.queue_entries.give_back(*std::exchange(queue.first, entry.next));
    queue.credits -= entry.buffered->packet->credits();
    queue.head_age = {};
    if (queue.first == nullptr)
        waiting_ &= ~only(vl);
    return entry;
}

// Does whatever is due. It is harmless to call this when nothing is.
void Transmitter::serve() {
    if (port_.state() == PortState::down)
        return;
    serving_ = true;
    incoming_.collect(simulator_.now(),
                      [this](uint8_t vl, uint32_t count) { credits_.regain(vl, count); });
    if (current_.buffered != nullptr)
        finish_if_due();
    if (current_.buffered == nullptr)
        start_next();
    if (current_.buffered != nullptr && interrupted_.buffered == nullptr)
        preempt();
    serving_ = false;
    set(current_.buffered == nullptr ? next_credit()
                                     : std::min(next_credit(), clock_.start_of(current_.tail)));
}

// The time of the next credit return that could let a packet start.
Ticks Transmitter::next_credit() const noexcept {
    const VlSet candidates =
        current_.buffered == nullptr ? waiting_ : waiting_ & tables_.preempting;
    return candidates == 0 ? never : incoming_.next_arrival();
}

void Transmitter::finish_if_due() {
    const Ticks now = simulator_.now();
    if (clock_.start_of(current_.tail) > now)
        return;
    BufferedPacket &buffered = *current_.buffered;
    if (buffered.tail_ready > now) {
        // A tail that has not come yet cannot be ready sooner than the switch's latency.
        const Slot later = clock_.first_from(
            std::min(buffered.tail_ready, now + simulator_.hardware.near_latency));
        port_.counters[Counter::PortXmitWaitData] += later - current_.tail;
        current_.tail = later;
        return;
    }
    if (bit_exact_)
        port_.replay().schedule_tail(current_.tail, *buffered.packet, buffered.spoiled);
    else
        port_.peer()->receive_tail(arrival(current_.tail), buffered.spoiled);
    free_slot_ = current_.tail + 1;
    current_.buffered = nullptr;
    buffered.release();
}

void Transmitter::start_next() {
    if (interrupted_.buffered != nullptr) {
        resume();
        return;
    }
    choose_mode();
    if (owing_ != 0)
        send_owed_credits();
    const VlSet ready = with_credits(waiting_);
    if (ready == 0) {
        starved_ |= waiting_;
        starved_since_ = waiting_ == 0 ? never : std::min(starved_since_, simulator_.now());
        return;
    }
    count_wait();
    starved_since_ = never;
    start(arbiter_.choose(ready, tables_), ready);
}

void Transmitter::count_wait() noexcept {
    if (starved_since_ != never)
        port_.counters[Counter::PortXmitWait] +=
            (simulator_.now() - std::exchange(starved_since_, simulator_.now())) / clock_.flit();
}

// A link switches between the clean and the bit-exact mode only between packets.
void Transmitter::choose_mode() {
    bit_exact_ = port_.noisy() || (bit_exact_ && !port_.replay().drained());
}

void Transmitter::preempt() {
    VlSet small = 0;
    const uint32_t limit = std::min(Hardware::small_packet_bytes, current_.interruption);
    for_each_vl(waiting_ & tables_.preempting, [&](uint8_t vl) {
        small |= queues_[vl].first->buffered->packet->size <= limit ? only(vl) : 0;
    });
    small = with_credits(small);
    if (small == 0)
        return;
    const uint8_t vl = arbiter_.choose(small, tables_);
    const Slot slot = head_slot(vl);
    if (slot >= current_.tail)
        return;
    if (bit_exact_)
        port_.replay().cut_body(slot);
    interrupted_ = current_;
    interrupted_.body_left -=
        static_cast<uint32_t>(std::min<Slot>(current_.body_left, slot - current_.body_start));
    interrupted_.interruption -= queues_[vl].first->buffered->packet->size;
    ++port_.counters[Counter::Preemptions];
    start(vl, small);
}

void Transmitter::resume() {
    current_ = std::exchange(interrupted_, {});
    const Slot slot = next_slot(simulator_.now());
    if (bit_exact_)
        port_.replay().schedule_flit(slot, Flit::of(Flit::Kind::marker, Flit::Sc::of(current_.sc)));
    schedule_body(slot + 1);
}

void Transmitter::start(uint8_t vl, VlSet ready) {
    const Slot slot = head_slot(vl);
    const Ticks leaves = clock_.start_of(slot);
    const bool mark = congested(vl);
    const QueueEntry entry = dequeue(vl);
    const BufferedPacket &buffered = *entry.buffered;
    const Packet &packet = *buffered.packet;

    credits_.spend(vl, packet.credits());
    arbiter_.charge(vl, packet.credits(), ready, tables_);
    next_head_ = std::max(next_head_, leaves - clock_.flit()) + head_gap_;

    ++simulator_.hops;
    busy_ += packet.flits() * clock_.flit();
    queues_[vl].flits_sent += packet.flits();
    queues_[vl].discards_in_a_row = 0;
    port_.counters[Counter::PortXmitData] += packet.flits();
    ++port_.counters[Counter::PortXmitPkts];
    if (is_multicast(packet.route.destination))
        ++port_.counters[Counter::PortMulticastXmitPkts];
    if (mark)
        ++port_.counters[Counter::PortMarkFECN];

    const Marks marks{entry.sc, buffered.marks.fecn || mark,
                      buffered.marks.waited + leaves - entry.ready};
    if (bit_exact_)
        port_.replay().schedule_head(slot, buffered.packet, marks);
    else
        port_.peer()->receive_head(arrival(slot), buffered.packet, marks);

    const bool yields = packet.size >= Hardware::large_packet_bytes &&
                        ((tables_.preempting | only(management_vl)) & only(vl)) == 0;
    current_ = {entry.buffered, entry.sc, packet.flits() - 2,
                yields ? Hardware::preemption_limit_bytes : 0};
    schedule_body(slot + 1);
}

void Transmitter::schedule_body(Slot from) {
    current_.body_start = free_slot_ = from;
    current_.tail = from + current_.body_left;
    if (bit_exact_)
        port_.replay().schedule_body(from, current_.buffered->packet, current_.body_left);
}

// Only the root of a congestion tree marks. A port that lacks credits is one of its victims.
// A packet that is alone in its queue is no congestion, however low the threshold.
bool Transmitter::congested(uint8_t vl) noexcept {
    const bool victim = (starved_ & only(vl)) != 0;
    starved_ &= ~only(vl);
    const Queue &queue = queues_[vl];
    return tables_.marking_threshold != 0 && queue.credits > tables_.marking_threshold &&
           queue.first != queue.last && !victim && vl != management_vl;
}

VlSet Transmitter::with_credits(VlSet among) const noexcept {
    VlSet result = 0;
    for_each_vl(among, [&](uint8_t vl) {
        result |= credits_.cover(vl, queues_[vl].first->buffered->packet->credits()) ? only(vl) : 0;
    });
    return result;
}

Slot Transmitter::next_slot(Ticks from) const noexcept {
    return std::max(free_slot_, clock_.first_from(from));
}

Slot Transmitter::head_slot(uint8_t vl) const noexcept {
    return next_slot(std::max({simulator_.now(), queues_[vl].first->ready, next_head_}));
}

Ticks Transmitter::arrival(Slot slot) const noexcept {
    return clock_.end_of_ltp_with(slot) + simulator_.hardware.cable_delay;
}

void Transmitter::return_credits(uint8_t vl, uint32_t count) {
    if (current_.buffered == nullptr && interrupted_.buffered == nullptr)
        choose_mode();
    Transmitter &peer = port_.peer()->transmitter;
    count = peer.incoming_.book(vl, count, clock_.first_from(simulator_.now()), [this](Slot last) {
        if (!bit_exact_)
            return arrival(last);
        port_.replay().send_through(last);
        return never;
    });
    peer.set_by(std::max(simulator_.now(), peer.next_credit()));
    if (count > 0) {
        queues_[vl].owed += count;
        owing_ |= only(vl);
        wake();
    }
}

void Transmitter::send_owed_credits() {
    for (unsigned upper = 0; upper < vl_count / vls_a_flit; ++upper) {
        const unsigned base = upper * vls_a_flit;
        for (unsigned place = 0; (owing_ >> base & 0xFFFF) != 0; ++place) {
            uint64_t digits = 0;
            for_each_vl(owing_ >> base & 0xFFFF, [&](uint8_t index) {
                uint32_t &owed = queues_[base + index].owed;
                digits |= uint64_t{owed & 7} << digit_bits * index;
                owed >>= digit_bits;
                owing_ &= owed == 0 ? ~only(base + index) : owing_;
            });
            const Flit flit = Flit::of(Flit::Kind::credits, digits | Flit::DigitPlace::of(place) |
                                                                Flit::UpperVls::of(upper));
            const Slot slot = next_slot(simulator_.now());
            free_slot_ = slot + 1;
            if (bit_exact_)
                port_.replay().schedule_flit(slot, flit);
            else
                port_.peer()->receive_credits(arrival(slot), flit);
        }
    }
}

void Transmitter::regain(uint8_t vl, uint32_t count) {
    credits_.regain(vl, count);
    if (waiting_ != 0)
        wake();
}

void Transmitter::regain(Flit credits) {
    auto vl = static_cast<uint8_t>(Flit::UpperVls::in(credits.data) * vls_a_flit);
    const uint64_t shift = digit_bits * Flit::DigitPlace::in(credits.data);
    for (uint64_t digits = Flit::Digits::in(credits.data); digits != 0; digits >>= digit_bits)
        regain(vl++, static_cast<uint32_t>((digits & 7) << shift));
}

void Transmitter::allocate(const BufferControl &control) {
    credits_.allocate(control);
    if (waiting_ != 0)
        wake();
}

void Transmitter::discard(BufferedPacket &buffered) {
    ++port_.counters[Counter::PortXmitDiscards];
    buffered.release();
}

void Transmitter::reset() {
    for (Sending *sending : {&current_, &interrupted_})
        if (sending->buffered != nullptr)
            discard(*std::exchange(sending->buffered, nullptr));
    while (waiting_ != 0)
        discard(*dequeue(static_cast<uint8_t>(std::countr_zero(waiting_))).buffered);
    for (Queue &queue : queues_)
        queue.owed = 0;
    owing_ = starved_ = 0;
    starved_since_ = never;
    credits_.regain_all();
    incoming_.clear();
}

void Transmitter::age(Ticks by) {
    count_wait();
    for_each_vl(waiting_, [&](uint8_t vl) {
        Queue &queue = queues_[vl];
        queue.head_age += by;
        if (queue.head_age <= Hardware::head_lifetime)
            return;
        const bool stalled = ++queue.discards_in_a_row >= Hardware::discards_until_stalled;
        do {
            ++port_.counters[Counter::SwPortCongestion];
            discard(*dequeue(vl).buffered);
        } while (stalled && queue.first != nullptr);
        wake();
    });
}

void Transmitter::clear_counters() noexcept {
    busy_ = {};
    if (starved_since_ != never)
        starved_since_ = simulator_.now();
    for (Queue &queue : queues_)
        queue.flits_sent = 0;
}

} // namespace softhfi::fabric
