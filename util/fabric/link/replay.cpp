#include "util/fabric/link/replay.hpp"

#include "util/fabric/link/port.hpp"

#include <cstring>

namespace softhfi::fabric {
namespace {

constexpr size_t edge_bytes = 4;
constexpr size_t flit_bytes = 8;

uint64_t load(Bytes from) noexcept {
    uint64_t data = 0;
    std::memcpy(&data, from.data(), std::min(from.size(), flit_bytes));
    return data;
}

void store(MutableBytes to, uint64_t data) noexcept {
    std::memcpy(to.data(), &data, std::min(to.size(), flit_bytes));
}

MutableBytes body_of(Packet &packet) {
    return packet.image().subspan(edge_bytes, packet.size - 2 * edge_bytes);
}

Flit retry(bool valid, uint64_t sequence) noexcept {
    return Flit::of(Flit::Kind::retry,
                    Flit::Valid::of(valid ? 1 : 0) | Flit::Sequence::of(sequence));
}

} // namespace

Replay::Replay(Port &port, Simulator &simulator)
    : port_(port), simulator_(simulator), tick_(simulator.events, Phase::seal, [this] { tick(); }),
      arrival_(simulator.events, Phase::link, [this] { arrive(); }) {}

void Replay::schedule_flit(Slot slot, Flit flit) {
    schedule_.push_back({slot, slot + 1, flit});
    send_through(slot);
}

void Replay::schedule_head(Slot slot, const PacketRef &packet, Marks marks) {
    schedule_flit(slot, Flit::of(Flit::Kind::head, load(packet->image().first(edge_bytes)) |
                                                       Flit::Sc::of(marks.sc) |
                                                       Flit::Fecn::of(marks.fecn ? 1 : 0)));
    schedule_.back().record = {packet, marks.waited};
    ++heads_under_way_;
}

void Replay::schedule_body(Slot from, const PacketRef &packet, uint32_t last_flits) {
    const size_t offset = (packet->flits() - 2 - last_flits) * flit_bytes;
    schedule_.push_back({from, from + last_flits, {0, true}, {packet}, offset});
    send_through(from + last_flits - 1);
}

void Replay::cut_body(Slot at) {
    if (!schedule_.empty())
        schedule_.back().to = std::min(schedule_.back().to, at);
}

void Replay::schedule_tail(Slot slot, Packet &packet, bool spoiled) {
    schedule_flit(slot, Flit::of(Flit::Kind::tail, load(packet.image().last(edge_bytes)) |
                                                       Flit::Spoiled::of(spoiled ? 1 : 0)));
}

void Replay::send_through(Slot slot) {
    needed_ = std::max(needed_, slot / ltp_flits + 1);
    start();
}

bool Replay::drained() const noexcept {
    return !running_ && port_.peer()->replay().expected_ == oldest_ + kept_.size();
}

void Replay::draw_next_error() noexcept {
    const double rate = port_.bit_error_rate();
    bits_to_error_ = rate > 0 ? simulator_.rng.exponential(1 / rate) : HUGE_VAL;
}

void Replay::reset() {
    port_.peer()->counters[Counter::PortRcvErrors] += std::exchange(heads_under_way_, 0);
    schedule_.clear();
    kept_.clear();
    cable_.clear();
    assemblies_.clear();
    inserted_.reset();
    tick_.set(never);
    arrival_.set(never);
    oldest_ = next_ = expected_ = incoming_ = credit_message_ = 0;
    needed_ = 0;
    running_ = must_ask_ = must_announce_ = discarding_ = false;
}

void Replay::start() {
    if (std::exchange(running_, true))
        return;
    const SlotClock &clock = port_.transmitter.clock();
    boundary_ = clock.first_from(simulator_.now()) / ltp_flits + 1;
    tick_.set(clock.start_of(boundary_ * ltp_flits));
}

// One LTP has left, and the next is chosen.
void Replay::tick() {
    SlotClock &clock = port_.transmitter.clock();
    if (clock.start_of(boundary_ * ltp_flits) <=
        simulator_.now()) { // or else the link is retraining
        if (inserted_) {
            launch(*std::exchange(inserted_, std::nullopt));
        } else if (boundary_ <= needed_) {
            next_ += must_announce_ ? 0 : 1; // if a request came meanwhile, this one goes again too
            launch(kept_.emplace_back(seal(boundary_ - 1)));
        }
        forget_acknowledged();

        if (must_ask_ || must_announce_) {
            inserted_ = null_ltp();
        } else if (next_ < oldest_ + kept_.size()) {
            Transfer &again = kept_[next_++ - oldest_];
            again.time = simulator_.now() + clock.ltp();
            inserted_ = again;
            ++port_.counters[Counter::ReplayedLTPs];
        } else if (boundary_++ >= needed_) {
            running_ = false;
            return;
        }
        if (inserted_)
            clock.insert_ltp(boundary_ * ltp_flits);
    }
    tick_.set(clock.start_of(boundary_ * ltp_flits));
}

Replay::Transfer Replay::seal(int64_t number) {
    Transfer transfer{.place_in_frame = static_cast<unsigned>(number % Sideband::frame_ltps),
                      .time = simulator_.now()};
    const Slot end = (number + 1) * ltp_flits;
    while (!schedule_.empty() && schedule_.front().from < end) {
        Run &run = schedule_.front();
        const Bytes body = run.flit.body ? body_of(*run.record.packet) : Bytes{};
        for (; run.from < std::min(run.to, end); ++run.from, run.offset += flit_bytes)
            transfer.ltp.put(run.from % ltp_flits,
                             run.flit.body ? Flit{load(body.subspan(run.offset)), true} : run.flit);
        if (run.from < run.to)
            break;
        if (!run.flit.body && run.record.packet)
            transfer.records.push_back(std::move(run.record));
        schedule_.pop_front();
    }
    transfer.ltp.seal(port_.peer()->transmitter.incoming().take_bits(number));
    return transfer;
}

Replay::Transfer Replay::null_ltp() {
    Transfer transfer;
    transfer.ltp.put(0, retry(discarding_, expected_));
    transfer.ltp.put(1, retry(must_announce_, next_));
    transfer.ltp.seal(0);
    must_ask_ = must_announce_ = false;
    return transfer;
}

void Replay::launch(Transfer transfer) {
    while (bits_to_error_ < ltp_bits) {
        const auto bit = static_cast<unsigned>(bits_to_error_);
        transfer.ltp.flip(bit);
        draw_next_error();
        bits_to_error_ += bit + 1;
    }
    bits_to_error_ -= ltp_bits;
    transfer.time = simulator_.now() + simulator_.hardware.cable_delay;
    arrival_.set_by(transfer.time);
    cable_.push_back(std::move(transfer));
}

void Replay::forget_acknowledged() {
    const SlotClock &clock = port_.transmitter.clock();
    const Ticks round_trip = 2 * simulator_.hardware.cable_delay + 4 * clock.ltp();
    while (!discarding_ && oldest_ < next_ &&
           std::max(kept_.front().time, clock.trained()) + round_trip < simulator_.now()) {
        kept_.pop_front();
        ++oldest_;
    }
}

void Replay::arrive() {
    port_.peer()->replay().receive(cable_.front());
    cable_.pop_front();
    arrival_.set(cable_.empty() ? never : cable_.front().time);
}

void Replay::receive(const Transfer &transfer) {
    const Flit first = transfer.ltp.flit(0);
    if (!transfer.ltp.crc_matches()) {
        ++port_.counters[Counter::LocalLinkIntegrityErrors];
        discarding_ = must_ask_ = true;
        start();
    } else if (!first.body && first.kind() == Flit::Kind::retry) {
        handle_retry(transfer.ltp);
    } else if (!discarding_ && incoming_++ == expected_) {
        ++expected_;
        if (!unpack(transfer)) {
            discarding_ = true;
            port_.bounce();
        }
    }
}

void Replay::handle_retry(const Ltp &null) {
    if (const uint64_t request = null.flit(0).data; Flit::Valid::in(request) != 0) {
        next_ = std::clamp(Flit::Sequence::in(request), oldest_, oldest_ + kept_.size());
        must_announce_ = true;
        start();
    }
    if (const uint64_t announcement = null.flit(1).data; Flit::Valid::in(announcement) != 0) {
        incoming_ = Flit::Sequence::in(announcement);
        discarding_ = incoming_ > expected_;
        if (discarding_)
            port_.bounce();
    }
}

// Returns false if the flits break the framing, which only an error that the CRC missed can cause.
bool Replay::unpack(const Transfer &transfer) {
    auto record = transfer.records.begin();
    for (unsigned index = 0; index < ltp_flits; ++index) {
        const Flit flit = transfer.ltp.flit(index);
        if (flit.body || flit.kind() == Flit::Kind::tail) {
            if (!assemble(flit))
                return false;
        } else if (flit.kind() == Flit::Kind::head) {
            if (record == transfer.records.end() || assemblies_.size() > 1)
                return false;
            store(record->packet->image().first(edge_bytes), flit.data);
            assemblies_.push_back({record->packet, 0});
            port_.receive_head(simulator_.now(), record->packet,
                               {static_cast<uint8_t>(Flit::Sc::in(flit.data)),
                                Flit::Fecn::in(flit.data) != 0, record->waited});
            --port_.peer()->replay().heads_under_way_;
            ++record;
        } else if (flit.kind() == Flit::Kind::credits) {
            port_.transmitter.regain(flit);
        } else if (flit.kind() == Flit::Kind::marker && assemblies_.size() != 1) {
            return false;
        }
    }
    credit_message_ |= transfer.ltp.credit_bits() << 2 * transfer.place_in_frame;
    if (transfer.place_in_frame == Sideband::frame_ltps - 1 && credit_message_ != 0) {
        port_.transmitter.regain(credit_message_ % Sideband::vls, credit_message_ / Sideband::vls);
        credit_message_ = 0;
    }
    return true;
}

// The received bytes overwrite the sent ones, so that the ICRC sees any error that passed the CRC.
bool Replay::assemble(Flit flit) {
    if (assemblies_.empty())
        return false;
    Assembly &assembly = assemblies_.back();
    const MutableBytes body = body_of(*assembly.packet);
    if (flit.body != (assembly.offset < body.size()))
        return false;
    if (flit.body) {
        store(body.subspan(assembly.offset), flit.data);
        assembly.offset += flit_bytes;
    } else {
        store(assembly.packet->image().last(edge_bytes), flit.data);
        assemblies_.pop_back();
        port_.receive_tail(simulator_.now(), Flit::Spoiled::in(flit.data) != 0);
    }
    return true;
}

} // namespace softhfi::fabric
