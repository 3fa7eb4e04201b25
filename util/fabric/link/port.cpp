#include "util/fabric/link/port.hpp"

#include "util/fabric/link/replay.hpp"

namespace softhfi::fabric {

Residence &Engine::lodge(PacketRef packet, Marks marks) {
    Residence &residence = residences.take();
    residence.engine = this;
    residence.packet = std::move(packet);
    residence.marks = marks;
    residence.port = nullptr;
    residence.tail_ready = now();
    residence.holders = 1;
    residence.spoiled = residence.lost = false;
    return residence;
}

void Residence::fire() {
    if (!lost) [[likely]]
        port->owner().receive(*this);
    release();
}

void Residence::prefetch(unsigned depth) const noexcept {
    if (depth > 0) {
        port->owner().prefetch(*this, depth);
        return;
    }
    prefetch_lines(port, 1);
    prefetch_lines(packet.get(), 1);
}

void Residence::release() {
    if (--holders > 0)
        return;
    if (port != nullptr && tail_ready > engine->now() && port->await_tail(*this)) [[unlikely]]
        return;
    if (port != nullptr)
        port->vacate(*this);
    else if (packet->traffic != nullptr)
        packet->traffic->left(*packet);
    packet.reset();
    engine->residences.give_back(*this);
}

Port::Port(Engine &engine, PortOwner &owner, uint8_t number, bool of_switch)
    : engine_(engine), owner_(owner), rank_(engine.events.enrol(Phase::arrival)), number_(number),
      of_switch_(of_switch), transmitter(*this, engine,
                                         of_switch ? engine.hardware.switch_packet_rate
                                                   : engine.hardware.hfi_packet_rate) {}

Port::~Port() = default;

void Port::connect(Port &peer, unsigned lanes) {
    peer_ = &peer;
    peer.peer_ = this;
    set_lanes(lanes);
    set_bit_error_rate(engine_.hardware.bit_error_rate);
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
    transmitter.clock().retrain(engine_.now(), engine_.now() + Hardware::retraining, lanes_);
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
        end->noisy_ = rate > 0 || engine_.hardware.bit_exact;
        if (end->noisy_ && !end->replay_)
            end->replay_ = std::make_unique<Replay>(*end, engine_);
        if (end->replay_)
            end->replay_->draw_next_error();
    }
}

void Port::bounce() {
    ++counters[Counter::UncorrectableErrors];
    engine_.events.call(engine_.now(), Phase::control, [this] {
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
    for (Residence &residence : engine_.residences.all())
        if (residence.port == this && residence.holders > 0 && residence.link_epoch == epoch_)
            lose_if_on_cable(residence);
    ++epoch_;
    occupied_ = 0;
    while (unfinished_count_ > 0) {
        ++counters[Counter::PortRcvErrors];
        receive_tail(engine_.now(), true);
    }
    if (replay_)
        replay_->reset();
    transmitter.reset();
}

// A clean link announces heads and tails as they leave. This takes back what has not come yet.
void Port::lose_if_on_cable(Residence &residence) {
    const auto uncount = [this](Counter counter, uint64_t amount) {
        counters[counter] -= std::min(counters[counter], amount); // it may have been cleared
    };
    if (residence.head_arrives > engine_.now()) {
        residence.lost = true;
        uncount(Counter::PortRcvData, residence.packet->flits());
        uncount(Counter::PortRcvPkts, 1);
        if (is_multicast(residence.packet->route.destination))
            uncount(Counter::PortMulticastRcvPkts, 1);
    }
    const Ticks cut = engine_.now() + tail_latency();
    if (residence.tail_ready == never || residence.tail_ready <= cut)
        return;
    ++counters[Counter::PortRcvErrors];
    if (std::exchange(residence.spoiled, true))
        uncount(Counter::PortRcvRemotePhysicalErrors, 1);
    residence.tail_ready = cut;
    residence.lost |= !residence.cut_through;
}

void Port::receive_head(Ticks at, const PacketRef &packet, Marks marks) {
    Residence &residence = engine_.lodge(packet, marks);
    residence.port = this;
    residence.head_arrives = at;
    residence.tail_ready = never;
    residence.link_epoch = epoch_;
    residence.vl = peer_->transmitter.tables().sc_to_vl[marks.sc];
    residence.cut_through = of_switch_ && residence.vl != management_vl;
    unfinished_.at(unfinished_count_++) = &residence;

    occupied_ += packet->credits();
    if (occupied_ > engine_.hardware.buffer_credits)
        ++counters[Counter::ExcessiveBufferOverruns];
    counters[Counter::PortRcvData] += packet->flits();
    ++counters[Counter::PortRcvPkts];
    if (is_multicast(packet->route.destination))
        ++counters[Counter::PortMulticastRcvPkts];
    if (residence.cut_through)
        hand_over(residence, at + engine_.hardware.near_latency);
}

void Port::receive_tail(Ticks at, bool spoiled) {
    Residence &residence = *unfinished_[--unfinished_count_];
    residence.tail_ready = at + tail_latency();
    residence.spoiled = spoiled;
    if (spoiled && state_ != PortState::down)
        ++counters[Counter::PortRcvRemotePhysicalErrors];
    residence.lost |= spoiled && !residence.cut_through;
    if (!residence.cut_through) // even if lost, so that it is there for go_down() to count
        hand_over(residence, residence.tail_ready);
    residence.release();
}

bool Port::await_tail(Residence &residence) {
    const Ticks arrives = residence.tail_ready - tail_latency();
    if (arrives <= engine_.now())
        return false;
    residence.lost = true;
    hand_over(residence, arrives);
    return true;
}

Ticks Port::tail_latency() const noexcept {
    return of_switch_ ? engine_.hardware.near_latency : Ticks{};
}

void Port::hand_over(Residence &residence, Ticks at) {
    ++residence.holders;
    engine_.events.schedule(at, ++rank_, residence);
}

void Port::receive_credits(Ticks at, Flit credits) {
    engine_.events.call(at, Phase::link, [this, credits, epoch = epoch_] {
        if (epoch == epoch_)
            transmitter.regain(credits);
    });
}

void Port::vacate(const Residence &residence) {
    if (residence.link_epoch != epoch_ || state_ == PortState::down)
        return;
    occupied_ -= residence.packet->credits();
    transmitter.return_credits(residence.vl, residence.packet->credits());
}

} // namespace softhfi::fabric
