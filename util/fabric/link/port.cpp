#include "util/fabric/link/port.hpp"

#include "util/fabric/link/replay.hpp"

namespace softhfi::fabric {

BufferedPacket &Simulator::buffer_packet(PacketRef packet, Marks marks) {
    BufferedPacket &buffered = buffered_packets.take();
    buffered.simulator = this;
    buffered.packet = std::move(packet);
    buffered.marks = marks;
    buffered.port = nullptr;
    buffered.tail_ready = now();
    buffered.holders = 1;
    buffered.spoiled = buffered.lost = false;
    return buffered;
}

void BufferedPacket::fire() {
    if (!lost) [[likely]]
        port->owner().receive(*this);
    release();
}

void BufferedPacket::prefetch(unsigned depth) const noexcept {
    if (depth > 0) {
        port->owner().prefetch(*this, depth);
        return;
    }
    prefetch_lines(port, 1);
    prefetch_lines(packet.get(), 1);
}

void BufferedPacket::release() {
    if (--holders > 0)
        return;
    if (port != nullptr && tail_ready > simulator->now() && port->await_tail(*this)) [[unlikely]]
        return;
    if (port != nullptr)
        port->free_buffer(*this);
    else if (packet->traffic != nullptr)
        packet->traffic->left(*packet);
    packet.reset();
    simulator->buffered_packets.give_back(*this);
}

Port::Port(Simulator &simulator, PortOwner &owner, uint8_t number, bool of_switch)
    : simulator_(simulator), owner_(owner),
      order_(simulator.events.register_source(Phase::arrival)), number_(number),
      of_switch_(of_switch), transmitter(*this, simulator,
                                         of_switch ? simulator.hardware.switch_packet_rate
                                                   : simulator.hardware.hfi_packet_rate) {}

Port::~Port() = default;

void Port::connect(Port &peer, unsigned lanes) {
    peer_ = &peer;
    peer.peer_ = this;
    set_lanes(lanes);
    set_bit_error_rate(simulator_.hardware.bit_error_rate);
}

void Port::set_lanes(unsigned lanes) {
    if (lanes == lanes_)
        return;
    lanes_ = peer_->lanes_ = static_cast<uint8_t>(lanes);
    if (lanes > 0 && state_ != PortState::down) {
        for (Port *end : {this, peer_}) {
            ++end->counters[Counter::LinkErrorRecovery];
            end->train();
        }
    }
    update_link();
}

void Port::train() {
    transmitter.clock().retrain(simulator_.now(), simulator_.now() + Hardware::retraining, lanes_);
    transmitter.wake();
}

void Port::set_cut(bool cut) {
    cut_ = peer_->cut_ = cut;
    update_link();
}

void Port::set_powered(bool powered) {
    powered_ = powered;
    if (peer_ != nullptr)
        update_link();
}

void Port::set_bit_error_rate(double rate) {
    for (Port *end : {this, peer_}) {
        end->bit_error_rate_ = rate;
        end->noisy_ = rate > 0 || simulator_.hardware.bit_exact;
        if (end->noisy_ && !end->replay_)
            end->replay_ = std::make_unique<Replay>(*end, simulator_);
        if (end->replay_)
            end->replay_->draw_next_error();
    }
}

void Port::bounce() {
    ++counters[Counter::UncorrectableErrors];
    simulator_.events.call(simulator_.now(), Phase::control, [this] {
        const bool was_cut = cut_;
        set_cut(true);
        set_cut(was_cut);
    });
}

void Port::advance(PortState state) noexcept {
    if (state_ != PortState::down && state <= PortState::active)
        state_ = std::max(state_, state);
}

void Port::update_link() {
    const bool up = lanes_ > 0 && !cut_ && powered_ && peer_->powered_;
    if (up == (state_ != PortState::down))
        return;
    state_ = peer_->state_ = up ? PortState::init : PortState::down;
    for (Port *end : {this, peer_}) {
        if (up)
            end->train();
        else
            end->go_down();
        end->owner_.link_changed();
    }
}

void Port::go_down() {
    ++counters[Counter::LinkDowned];
    for (BufferedPacket &buffered : simulator_.buffered_packets.all())
        if (buffered.port == this && buffered.holders > 0 && buffered.link_epoch == epoch_)
            lose_if_on_cable(buffered);
    ++epoch_;
    occupied_ = 0;
    while (unfinished_count_ > 0) {
        ++counters[Counter::PortRcvErrors];
        receive_tail(simulator_.now(), true);
    }
    if (replay_)
        replay_->reset();
    transmitter.reset();
}

// A clean link reports heads and tails to the receiver as they leave. When the link fails, this
// undoes the reports of those that were still on the cable.
void Port::lose_if_on_cable(BufferedPacket &buffered) {
    const auto uncount = [this](Counter counter, uint64_t amount) {
        counters[counter] -= std::min(counters[counter], amount); // it may have been cleared
    };
    if (buffered.head_arrives > simulator_.now()) {
        buffered.lost = true;
        uncount(Counter::PortRcvData, buffered.packet->flits());
        uncount(Counter::PortRcvPkts, 1);
        if (is_multicast(buffered.packet->route.destination))
            uncount(Counter::PortMulticastRcvPkts, 1);
    }
    const Ticks cut = simulator_.now() + tail_latency();
    if (buffered.tail_ready == never || buffered.tail_ready <= cut)
        return;
    ++counters[Counter::PortRcvErrors];
    if (std::exchange(buffered.spoiled, true))
        uncount(Counter::PortRcvRemotePhysicalErrors, 1);
    buffered.tail_ready = cut;
    buffered.lost |= !buffered.cut_through;
}

void Port::receive_head(Ticks at, const PacketRef &packet, Marks marks) {
    BufferedPacket &buffered = simulator_.buffer_packet(packet, marks);
    buffered.port = this;
    buffered.head_arrives = at;
    buffered.tail_ready = never;
    buffered.link_epoch = epoch_;
    buffered.vl = peer_->transmitter.tables().sc_to_vl[marks.sc];
    buffered.cut_through = of_switch_ && buffered.vl != management_vl;
    unfinished_.at(unfinished_count_++) = &buffered;

    occupied_ += packet->credits();
    if (occupied_ > simulator_.hardware.buffer_credits)
        ++counters[Counter::ExcessiveBufferOverruns];
    counters[Counter::PortRcvData] += packet->flits();
    ++counters[Counter::PortRcvPkts];
    if (is_multicast(packet->route.destination))
        ++counters[Counter::PortMulticastRcvPkts];
    if (buffered.cut_through)
        hand_over(buffered, at + simulator_.hardware.near_latency);
}

void Port::receive_tail(Ticks at, bool spoiled) {
    BufferedPacket &buffered = *unfinished_[--unfinished_count_];
    buffered.tail_ready = at + tail_latency();
    buffered.spoiled = spoiled;
    if (spoiled && state_ != PortState::down)
        ++counters[Counter::PortRcvRemotePhysicalErrors];
    buffered.lost |= spoiled && !buffered.cut_through;
    if (!buffered.cut_through) // even if lost, so that it is there for go_down() to count
        hand_over(buffered, buffered.tail_ready);
    buffered.release();
}

bool Port::await_tail(BufferedPacket &buffered) {
    const Ticks arrives = buffered.tail_ready - tail_latency();
    if (arrives <= simulator_.now())
        return false;
    buffered.lost = true;
    hand_over(buffered, arrives);
    return true;
}

Ticks Port::tail_latency() const noexcept {
    return of_switch_ ? simulator_.hardware.near_latency : Ticks{};
}

void Port::hand_over(BufferedPacket &buffered, Ticks at) {
    ++buffered.holders;
    simulator_.events.schedule(at, ++order_, buffered);
}

void Port::receive_credits(Ticks at, Flit credits) {
    simulator_.events.call(at, Phase::link, [this, credits, epoch = epoch_] {
        if (epoch == epoch_)
            transmitter.regain(credits);
    });
}

void Port::free_buffer(const BufferedPacket &buffered) {
    if (buffered.link_epoch != epoch_ || state_ == PortState::down)
        return;
    occupied_ -= buffered.packet->credits();
    transmitter.return_credits(buffered.vl, buffered.packet->credits());
}

} // namespace softhfi::fabric
