#include "prov/psm/recovery.hpp"

#include "prov/hfi/fastbox_wire.hpp"
#include "prov/psm/engine.hpp"

namespace softhfi::psm {
namespace {

using namespace std::chrono_literals;
namespace bth = packet::bth;

constexpr Time ack_delay = 100us; // in the hope of company
constexpr Time ack_spacing = ack_delay / 2;
constexpr Time longest_check_interval = 250ms;
constexpr Time epoch_length = 10ms;

constexpr size_t most_window = 1 << 20;
constexpr size_t most_first_window = 64 << 10;
constexpr size_t senders_assumed = 16; // who may all start at once

// BECN spaces out a path's SDMA bursts, and each clean ACK takes a little of that back. Steps are
// small, since a whole queue of packets is marked before the first one tells.
constexpr Time pace_step = 50ns;
constexpr Time slowest_pace = 64us;

} // namespace

Time Recovery::read_clock() noexcept {
    return now_ = engine_.clock.now();
}

uint32_t Recovery::first_window(const wire::PacketWire &wire) const noexcept {
    return static_cast<uint32_t>(
        std::min(most_first_window, wire.capacity() / 2 / senders_assumed));
}

size_t Recovery::capacity(const Peer &peer) const noexcept {
    return (peer.link ? hfi::FastboxWire::queued_bytes : peer.wire->capacity()) / 2;
}

Time Recovery::timeout(const Peer &peer) noexcept {
    return peer.reliability->sent.patience() + ack_delay;
}

void Recovery::start(Peer &peer, std::unique_ptr<Reliability> state) noexcept {
    peer.reliability = std::move(state);
    ++peers_;
    read_clock();
}

void Recovery::start_on_fastbox(Peer &peer) {
    if (!peer.reliability)
        start(peer, std::make_unique<Reliability>(0, 0, most_first_window));
}

void Recovery::stop(Peer &peer, int error) noexcept {
    if (!peer.reliability)
        return;
    List<Request> ended;
    peer.reliability->sent.give_up(ended);
    while (!ended.empty())
        engine_.conclude(peer, ended.pop_front(), error);
    if (peer.reliability->timed)
        List<Peer, HasTimer>::remove(peer);
    peer.reliability = nullptr;
    peer.pace = {};
    --peers_;
}

void Recovery::set_timer(Peer &peer, Time &timer, Time at) noexcept {
    timer = at;
    next_timer_ = std::min(next_timer_, at);
    if (!std::exchange(peer.reliability->timed, true))
        timed_.push_back(peer);
    engine_.waker.wake_soon();
}

inline bool Recovery::transmit(Peer &peer, const Header &header, Bytes payload) noexcept {
    if (payload.size() > peer.max_payload()) [[unlikely]]
        return send_fragments(peer, header, payload);
    return engine_.adapter.send(peer, header, payload);
}

bool Recovery::send(Peer &peer, Header header, Bytes payload, Request *request, Leave leave) {
    Reliability &state = *peer.reliability;
    if (!state.sent.has_room(payload.size(), read_clock())) {
        ++engine_.counters.window_stalls;
        return false;
    }
    header.set<field::Sequenced>(1);
    header.set<bth::Psn>(state.sent.next_psn());
    header.set<bth::AckRequest>(request != nullptr || state.sent.filling(payload.size()));
    const bool first = state.sent.empty();
    if (!state.sent.reserve(payload.size()))
        return false;
    if (!transmit(peer, header, payload)) {
        state.sent.unreserve();
        return false;
    }
    if (leave == Leave::now) // the copy for resending is made while the packet travels
        engine_.launch_after_send(peer);
    if (first) {
        set_timer(peer, state.check_at, now_ + timeout(peer));
        engine_.keepalive.watch(peer);
    }
    state.sent.add(header, payload, request, now_);
    return true;
}

void Recovery::count_sender(Reliability &state) noexcept {
    const auto epoch = static_cast<uint64_t>(now_ / epoch_length) + 1;
    if (epoch != epoch_) {
        senders_before_ = epoch == epoch_ + 1 ? senders_ : 0;
        senders_ = 0;
        epoch_ = epoch;
    }
    senders_ += std::exchange(state.epoch, epoch) != epoch ? 1 : 0;
}

void Recovery::receive(Peer &peer, unsigned context, const hfi::Packet &packet) {
    start_on_fastbox(peer); // a local peer may have chosen this for its own direction
    Reliability &state = *peer.reliability;
    count_sender(state);
    if (packet.header.opcode() <= Opcode::rts || packet.header.opcode() == Opcode::am_request)
        engine_.keepalive.on_data(peer);
    else
        engine_.keepalive.watch(peer);
    const bool had_gap = state.received.has_gap();
    const ReceiveWindow::Arrival arrival = state.received.arrive(packet, context, most_window);
    const bool in_turn = arrival == ReceiveWindow::Arrival::in_turn;
    state.newest_arrival = now_;
    owe_ack(peer,
            in_turn && !had_gap && packet.header.get<bth::AckRequest>() == 0 ? ack_delay : 0ns);
    if (!in_turn) {
        ++(arrival == ReceiveWindow::Arrival::early ? engine_.counters.out_of_order
                                                    : engine_.counters.duplicates);
        return;
    }
    engine_.handle(peer, context, packet);
    while (const std::optional<ReceiveWindow::Early> next = state.received.take_next())
        if (!peer.ignored)
            engine_.handle(peer, next->context, {next->header, 0, next->payload});
}

void Recovery::owe_ack(Peer &peer, Time within) noexcept {
    Reliability &state = *peer.reliability;
    if (now_ + within < state.ack_at)
        set_timer(peer, state.ack_at, now_ + within);
}

void Recovery::acknowledge_early(Peer &peer) noexcept {
    if (peer.reliability && peer.reliability->ack_at != Time::max())
        send_ack(peer);
}

// In a quick exchange, an ACK in every datagram would add to each message's latency.
void Recovery::acknowledge_in_passing(Peer &peer) noexcept {
    if (const Reliability *state = peer.reliability.get();
        state != nullptr && (state->ack_at <= now_ || now_ - state->acknowledged_at >= ack_spacing))
        acknowledge_early(peer);
}

void Recovery::send_ack(Peer &peer) noexcept {
    if (peer.ignored)
        return; // the last packet that was counted may not have been handled
    Reliability &state = *peer.reliability;
    ReceiveWindow::Bitmap bitmap; // NOLINT: selective() fills it
    const Bytes selective = state.received.selective(bitmap);
    Header header = Engine::header(peer, Opcode::ack, 0, state.check_to_answer);
    header.set_payload_size(selective.size());
    header.set<bth::Becn>(state.congested);
    header.set<field::More>(!state.sent.empty() || peer.has_output);
    header.set<field::AckPsn>(state.received.next_psn());
    header.set<field::AckWindow>(
        std::min(most_window, capacity(peer) / std::max({senders_, senders_before_, size_t{1}})));
    header.set<field::AckDelayNs>(
        static_cast<uint64_t>(std::min<Time>(now_ - state.newest_arrival, 4s).count()));
    if (!engine_.adapter.send(peer, header, selective))
        return; // it stays due
    state.ack_at = Time::max();
    state.acknowledged_at = now_;
    state.check_to_answer = 0;
    state.congested = false;
    ++engine_.counters.acks_sent;
}

void Recovery::on_ack(Peer &peer, const hfi::Packet &packet) noexcept {
    if (!peer.reliability)
        return;
    Reliability &state = *peer.reliability;
    const Header &header = packet.header;
    const Ack ack{.next_psn = header.get<field::AckPsn>(),
                  .window = header.get<field::AckWindow>(),
                  .delay = Time(header.get<field::AckDelayNs>()),
                  .check = header.words[field::argument],
                  .congested = header.get<bth::Becn>() != 0,
                  .selective = packet.payload};
    Keepalive::on_answer(peer, ack.check, header.get<field::More>() != 0);
    engine_.counters.becn_received += ack.congested ? 1 : 0;
    peer.pace = ack.congested ? std::min(slowest_pace, peer.pace + pace_step)
                              : std::max<Time>(0ns, peer.pace - peer.pace / 8 - pace_step / 8);

    List<Request> ended;
    const size_t unacknowledged = state.sent.records().size();
    state.sent.acknowledge(ack, now_, ended);
    if (state.sent.records().size() < unacknowledged)
        state.resends.end();
    while (!ended.empty())
        engine_.conclude(peer, ended.pop_front(), 0);
    resend(peer);
    state.checks = 0;
    if (state.sent.empty())
        state.check_at = Time::max();
    else
        set_timer(peer, state.check_at, now_ + timeout(peer));
}

void Recovery::resend(Peer &peer) noexcept {
    SendWindow &sent = peer.reliability->sent;
    while (SendWindow::Record *record = sent.to_resend()) {
        record->header.set<bth::AckRequest>(1);
        if (!transmit(peer, record->header, record->payload))
            return;
        if (record == &sent.records().front() && suspect_path(peer, peer.reliability->resends))
            narrow(peer);
        sent.resent(*record, now_);
        ++engine_.counters.retransmits;
    }
}

void Recovery::on_error_check(Peer &peer, const Header &header) {
    start_on_fastbox(peer);
    Reliability &state = *peer.reliability;
    state.check_to_answer = std::max(state.check_to_answer, header.words[field::argument]);
    owe_ack(peer, 0ns);
}

void Recovery::on_congestion(Peer &peer) noexcept {
    ++engine_.counters.fecn_received;
    if (!peer.reliability)
        return;
    peer.reliability->congested = true;
    owe_ack(peer, 0ns);
}

uint64_t Recovery::send_check(Peer &peer) noexcept {
    if (!peer.link && !peer.handshake.confirmed)
        engine_.connector.confirm(peer);
    engine_.connector.probe_port(peer);
    engine_.connector.probe(peer);
    const uint64_t serial = peer.reliability->sent.new_check();
    if (engine_.adapter.send(peer, Engine::header(peer, Opcode::error_check, 0, serial), {}))
        ++engine_.counters.error_checks;
    return serial;
}

void Recovery::expire() noexcept {
    next_timer_ = Time::max();
    for (Peer &peer : timed_) {
        Reliability &state = *peer.reliability;
        if (now_ >= state.ack_at)
            send_ack(peer);
        if (now_ >= state.check_at) {
            send_check(peer);
            state.checks = std::min(state.checks + 1, 24U);
            state.check_at =
                now_ + std::min(longest_check_interval, timeout(peer) * (1 << state.checks / 2));
        }
        const Time next = std::min(state.ack_at, state.check_at);
        next_timer_ = std::min(next_timer_, next);
        if (next == Time::max()) {
            state.timed = false;
            List<Peer, HasTimer>::remove(peer);
        }
    }
}

} // namespace softhfi::psm
