#include "prov/transport/recovery.hpp"

#include "prov/hfi/fastbox_wire.hpp"

namespace softhfi::transport {
namespace {

using namespace std::chrono_literals;
namespace bth = packet::bth;

constexpr Time ack_delay = 100us; // in the hope of company
constexpr Time ack_spacing = ack_delay / 2;
constexpr Time longest_check_interval = 250ms;
constexpr Time epoch_length = 10ms;
constexpr Time timeout_with_credits = 160ms; // PSM2's

} // namespace

size_t Recovery::capacity(const Connection &connection) noexcept {
    return (connection.local() ? hfi::FastboxWire::queued_bytes : connection.wire->capacity()) / 2;
}

Time Recovery::timeout(const Connection &connection) noexcept {
    const Reliability &state = *connection.reliability;
    return std::max(state.least_timeout, state.sent.patience() + ack_delay);
}

void Recovery::start(Connection &connection, std::unique_ptr<Reliability> state) noexcept {
    connection.reliability = std::move(state);
    if (!connection.lossless() && connection.wire->has_credits()) {
        connection.reliability->least_timeout = timeout_with_credits;
        connection.reliability->sent.congestion().grow_faster();
    }
    connection.pacer = &connection.reliability->sent.congestion();
    ++connections_;
    environment_.read_clock();
}

void Recovery::start_on_fastbox(Connection &connection) {
    if (!connection.lossy())
        start(connection, std::make_unique<Reliability>(0, 0, most_first_window));
}

std::unique_ptr<Reliability> Recovery::stop(Connection &connection) noexcept {
    if (!connection.lossy())
        return nullptr;
    if (connection.reliability->timed)
        List<Connection, HasTimer>::remove(connection);
    connection.pacer = nullptr;
    --connections_;
    return std::move(connection.reliability);
}

void Recovery::set_timer(Connection &connection, Time &timer, Time at) noexcept {
    timer = at;
    next_timer_ = std::min(next_timer_, at);
    if (!std::exchange(connection.reliability->timed, true))
        timed_.push_back(connection);
    environment_.waker.wake_soon();
}

inline bool Recovery::transmit(Connection &connection, const Header &header,
                               Bytes payload) noexcept {
    if (payload.size() > connection.max_payload()) [[unlikely]]
        return send_fragments(connection, header, payload);
    return adapter_.send(connection, header, payload);
}

bool Recovery::send(Connection &connection, Header &header, Bytes payload, bool prompt_ack) {
    Reliability &state = *connection.reliability;
    if (!state.sent.has_room(payload.size(), environment_.read_clock())) {
        ++environment_.counters.window_stalls;
        return false;
    }
    header.set<field::Sequenced>(1);
    header.set<bth::Psn>(state.sent.next_psn());
    header.set<bth::AckRequest>(prompt_ack || state.sent.filling(payload.size()));
    if (!state.sent.reserve(payload.size()))
        return false;
    if (!transmit(connection, header, payload)) {
        state.sent.unreserve();
        return false;
    }
    return true;
}

void Recovery::keep(Connection &connection, const Header &header, Bytes payload,
                    void *context) noexcept {
    Reliability &state = *connection.reliability;
    state.sent.add(header, payload, context, environment_.now);
    if (state.sent.records().size() == 1)
        set_timer(connection, state.check_at, environment_.now + timeout(connection));
}

void Recovery::count_sender(Reliability &state) noexcept {
    const auto epoch = static_cast<uint64_t>(environment_.now / epoch_length) + 1;
    if (epoch != epoch_) {
        senders_before_ = epoch == epoch_ + 1 ? senders_ : 0;
        senders_ = 0;
        epoch_ = epoch;
    }
    senders_ += std::exchange(state.epoch, epoch) != epoch ? 1 : 0;
}

void Recovery::receive(Connection &connection, unsigned context, const hfi::Packet &packet) {
    Reliability &state = *connection.reliability;
    count_sender(state);
    const bool had_gap = state.received.has_gap();
    const ReceiveWindow::Arrival arrival = state.received.arrive(packet, context, most_window);
    const bool in_turn = arrival == ReceiveWindow::Arrival::in_turn;
    state.newest_arrival = environment_.now;
    owe_ack(connection,
            in_turn && !had_gap && packet.header.get<bth::AckRequest>() == 0 ? ack_delay : 0ns);
    if (!in_turn) {
        ++(arrival == ReceiveWindow::Arrival::early ? environment_.counters.out_of_order
                                                    : environment_.counters.duplicates);
        return;
    }
    user_.on_packet(connection, context, packet);
    while (const std::optional<ReceiveWindow::Kept> next = state.received.take_next())
        if (!connection.failed())
            user_.on_packet(connection, next->context, {next->header, 0, next->payload});
}

void Recovery::owe_ack(Connection &connection, Time within) noexcept {
    Reliability &state = *connection.reliability;
    if (environment_.now + within < state.ack_at)
        set_timer(connection, state.ack_at, environment_.now + within);
}

void Recovery::acknowledge_early(Connection &connection) noexcept {
    if (connection.lossy() && connection.reliability->ack_at != Time::max())
        send_ack(connection);
}

// In a quick exchange, an ACK in every datagram would add to each message's latency.
void Recovery::acknowledge_in_passing(Connection &connection) noexcept {
    if (const Reliability *state = connection.reliability.get();
        state != nullptr && (state->ack_at <= environment_.now ||
                             environment_.now - state->acknowledged_at >= ack_spacing))
        acknowledge_early(connection);
}

void Recovery::send_ack(Connection &connection) noexcept {
    if (connection.failed())
        return; // the last packet that was counted may not have been handled
    Reliability &state = *connection.reliability;
    ReceiveWindow::Bitmap bitmap; // NOLINT: selective() fills it
    const Bytes selective = state.received.selective(bitmap);
    Header header = connection.header(Opcode::ack, 0, state.check_to_answer);
    header.set_payload_size(selective.size());
    header.set<bth::Becn>(state.congested);
    header.set<field::HasMore>(!state.sent.empty() || user_.has_output(connection));
    header.set<field::AckPsn>(state.received.next_psn());
    header.set<field::AckWindow>(std::min(
        most_window, capacity(connection) / std::max({senders_, senders_before_, size_t{1}})));
    header.set<field::AckDelayNs>(
        static_cast<uint64_t>(std::min<Time>(environment_.now - state.newest_arrival, 4s).count()));
    if (!adapter_.send(connection, header, selective))
        return; // it stays due
    state.ack_at = Time::max();
    state.acknowledged_at = environment_.now;
    state.check_to_answer = 0;
    state.congested = false;
    ++environment_.counters.acks_sent;
}

void Recovery::on_ack(Connection &connection, const hfi::Packet &packet) noexcept {
    Reliability &state = *connection.reliability;
    const Header &header = packet.header;
    const Ack ack{.next_psn = header.get<field::AckPsn>(),
                  .window = header.get<field::AckWindow>(),
                  .delay = Time(header.get<field::AckDelayNs>()),
                  .check = header.words[field::argument],
                  .congested = header.get<bth::Becn>() != 0,
                  .selective = packet.payload};
    environment_.counters.becn_received += ack.congested ? 1 : 0;
    const size_t unacknowledged = state.sent.records().size();
    state.sent.acknowledge(ack, environment_.now, [this, &connection](void *context) {
        user_.on_acknowledged(connection, context);
    });
    if (state.sent.records().size() < unacknowledged)
        state.resends.end();
    resend(connection);
    state.checks = 0;
    if (state.sent.empty())
        state.check_at = Time::max();
    else
        set_timer(connection, state.check_at, environment_.now + timeout(connection));
}

void Recovery::resend(Connection &connection) noexcept {
    SendWindow &sent = connection.reliability->sent;
    while (SendWindow::Record *record = sent.to_resend()) {
        record->header.set<bth::AckRequest>(1);
        if (!transmit(connection, record->header, record->payload))
            return;
        if (record == &sent.records().front() &&
            suspect_path(connection, connection.reliability->resends))
            narrow(connection);
        sent.resent(*record, environment_.now);
        ++environment_.counters.retransmits;
    }
}

void Recovery::on_error_check(Connection &connection, const Header &header) {
    start_on_fastbox(connection);
    Reliability &state = *connection.reliability;
    state.check_to_answer = std::max(state.check_to_answer, header.words[field::argument]);
    owe_ack(connection, 0ns);
}

void Recovery::return_becn(Connection &connection) noexcept {
    if (!connection.lossy())
        return;
    connection.reliability->congested = true;
    owe_ack(connection, 0ns);
}

uint64_t Recovery::send_check(Connection &connection) noexcept {
    connector_.before_check(connection);
    const uint64_t serial = connection.reliability->sent.new_check();
    if (adapter_.send(connection, connection.header(Opcode::error_check, 0, serial), {}))
        ++environment_.counters.error_checks;
    return serial;
}

Time Recovery::next_needed_deadline() noexcept {
    Time next = Time::max();
    for (const Connection &connection : timed_)
        next = std::min({next, connection.reliability->ack_at, connection.reliability->check_at});
    return next;
}

void Recovery::expire() noexcept {
    next_timer_ = Time::max();
    for (Connection &connection : timed_) {
        Reliability &state = *connection.reliability;
        if (environment_.now >= state.ack_at)
            send_ack(connection);
        if (environment_.now >= state.check_at) {
            send_check(connection);
            state.checks = std::min(state.checks + 1, 24U);
            state.check_at =
                environment_.now +
                std::min(longest_check_interval, timeout(connection) * (1 << state.checks / 2));
        }
        const Time next = std::min(state.ack_at, state.check_at);
        next_timer_ = std::min(next_timer_, next);
        if (next == Time::max()) {
            state.timed = false;
            List<Connection, HasTimer>::remove(connection);
        }
    }
}

} // namespace softhfi::transport
