#include "prov/psm/sender.hpp"

#include "prov/base/copy.hpp"
#include "prov/psm/engine.hpp"

namespace softhfi::psm {
namespace {

// Past these sizes a rendezvous is cheaper than copying twice.
constexpr size_t eager_limit = 64000;
constexpr size_t eager_limit_if_direct = 16384;

Operation operation_of(const Request &request) noexcept {
    return {request.entry, request.sink, request.options, request.context};
}

uint64_t messages_sent(const Counters &counters) noexcept {
    return counters.tiny_sent + counters.short_sent + counters.eager_sent +
           counters.rendezvous_sent;
}

void set_lengths(Header &header, const Operation &operation, size_t message,
                 size_t payload) noexcept {
    header.set_payload_size(payload);
    header.set<field::Length>(std::min<size_t>(message, UINT32_MAX));
    header.set<field::DataHigh>(operation.entry.data >> 32);
}

bool any_without_completion(List<Request> &requests) noexcept {
    for (const Request &request : requests)
        if (!request.has(option::report) && request.has(option::inject | option::mute))
            return true;
    return false;
}

bool any_unacknowledged(const Peer &peer, auto &&wanted) noexcept {
    return peer.reliability && std::ranges::any_of(peer.reliability->sent.records(), wanted);
}

} // namespace

int Sender::admit(Peer &peer, uint32_t options) {
    engine_.resume();
    // A caller that only ever sends must still hear of credits, pressure and deaths.
    if (!peer.clear() || peer.pressure == Pressure::envelopes ||
        (peer.lossless() && peer.pio.credits() < 4))
        engine_.poll_while_sending();
    const bool silent = (options & option::mute) != 0;
    if (const int error = peer.failure.unreported) [[unlikely]] {
        peer.mark_reported();
        peer.update_express();
        return silent ? -error : error;
    }
    if (peer.state == Peer::State::idle) {
        if (silent && peer.inject_error != 0)
            return -std::exchange(peer.inject_error, 0);
        if (const int error = engine_.connect(peer))
            return silent ? -error : error;
    }
    if (!peer.sent_to) [[unlikely]] {
        peer.sent_to = true;
        peer.update_express();
    }
    return peer.backlog_size < most_backlog ? 0 : -EAGAIN;
}

int Sender::send(Peer &peer, const Operation &operation, const IoList &data) {
    const uint32_t options = operation.options;
    const int refusal = admit(peer, options);
    if (refusal < 0)
        return refusal;
    if (peer.pressure == Pressure::envelopes) // what is queued still goes, since it was accepted
        return refuse(peer, operation, data.size());

    const bool at_once = refusal == 0 && peer.clear() && may_start(peer, options) &&
                         choose(peer, data.size(), options) == Protocol::one_packet &&
                         (options & option::await_delivery) == 0 &&
                         (peer.lossless() || (options & option::await_ack) == 0);
    const bool needs_request =
        (options & option::report) != 0 || operation.sink->handler != nullptr;
    if (needs_request) // nothing may fail once the message has gone
        engine_.stock.requests.restock();
    if (at_once && send_packet(peer, operation, data, nullptr, Leave::now)) {
        if (needs_request)
            engine_.stock.finish(
                engine_.stock.requests.make(operation.entry, operation.sink, options));
        if (peer.lossless())
            engine_.launch(); // what is held for others
        return 0;
    }
    // An inject has no completion by which to report a later failure, so it is never queued.
    constexpr uint32_t plain_inject = option::mute | option::inject;
    constexpr uint32_t awaits = option::await_ack | option::await_delivery | option::await_match;
    if ((options & (plain_inject | awaits)) == plain_inject) {
        peer.inject_waits = true;
        engine_.poll_while_sending();
        return refuse(peer, operation, data.size());
    }

    refusal_.reset();
    Request &request = engine_.stock.requests.make(operation.entry, operation.sink, options);
    request.peer = peer.key;
    request.context = operation.context;
    if (refusal > 0) {
        engine_.conclude(peer, request, refusal);
        return 0;
    }
    engine_.stock.prepare(request, [&] {
        request.set_pieces(data);
        if (!request.has(option::inject))
            return;
        std::vector<std::byte> &copy = request.more().bytes;
        copy.resize(data.size());
        data.copy_out(0, copy);
        request.entry.buffer = copy.data();
        request.extra->scattered = false;
    });
    enqueue(peer, request);
    engine_.launch_after_send(peer);
    return 0;
}

int Sender::refuse(const Peer &peer, const Operation &operation, size_t size) noexcept {
    refusal_ = {peer.key, operation.entry, operation.options, messages_sent(engine_.counters)};
    refusal_->entry.size = size;
    return -EAGAIN;
}

// The count does the clearing, which so costs a send nothing.
const Sender::Refusal *Sender::standing_refusal() const noexcept {
    return refusal_ && refusal_->sent_before == messages_sent(engine_.counters) ? &*refusal_
                                                                                : nullptr;
}

Sender::Protocol Sender::choose(Peer &peer, size_t size, uint32_t options) const noexcept {
    if ((options & option::await_match) != 0 ||
        (size > inject_bytes && peer.pressure != Pressure::none))
        return Protocol::rendezvous;
    if (size <= engine_.adapter.max_pio_payload(peer))
        return Protocol::one_packet;
    if (size <= eager_limit_if_direct)
        return Protocol::eager;
    // Where ranks take turns on a core, each leg of a rendezvous waits for a turn.
    const bool direct = !engine_.crowded() && peer.lossless() && peer.link->greeted() &&
                        peer.link->memory().can_push();
    return size <= eager_limit && !direct ? Protocol::eager : Protocol::rendezvous;
}

bool Sender::may_start(const Peer &peer, uint32_t options) noexcept {
    // A fastbox can be written before its peer has accepted us, but the peer does not have it then.
    const bool unanswered =
        (options & option::await_ack) != 0 && peer.link && !peer.link->greeted();
    return !unanswered && peer.barrier == nullptr &&
           ((options & option::fence) == 0 || peer.unfinished == 0) &&
           ((options & (option::active | option::await_delivery)) == 0 ||
            peer.awaiting_size < most_awaiting ||
            peer.engine.exiting()); // a peer that is exiting too sends no replies
}

bool Sender::transmit(Peer &peer, const Header &header, Bytes payload, Request *on_ack,
                      Leave leave) {
    return peer.lossless() ? engine_.adapter.send(peer, header, payload)
                           : engine_.recovery.send(peer, header, payload, on_ack, leave);
}

bool Sender::send_packet(Peer &peer, const Operation &operation, const IoList &data,
                         Request *on_ack, Leave leave) {
    Bytes payload = data.gather(0, data.size(), scratch_.data());
    const bool tiny = payload.size() <= tiny_bytes && operation.entry.data <= UINT32_MAX;
    Header header = envelope(peer, tiny ? Opcode::tiny : Opcode::short_message, operation);
    if (tiny) {
        header.set<field::TinyLength>(payload.size());
        header.words[field::tiny_data] = load_small(payload.data(), payload.size());
        payload = {};
    } else {
        set_lengths(header, operation, payload.size(), payload.size());
    }
    if (!transmit(peer, header, payload, on_ack, leave))
        return false;
    ++peer.send_sequence;
    ++(tiny ? engine_.counters.tiny_sent : engine_.counters.short_sent);
    engine_.counters.pio_bytes += data.size();
    return true;
}

bool Sender::send_eager(Peer &peer, Request &request, const Operation &operation, Request *on_ack) {
    const IoList data = request.pieces();
    const size_t fragment = engine_.adapter.max_pio_payload(peer);
    while (request.done < data.size()) {
        const Bytes payload = data.gather(request.done, fragment, scratch_.data());
        Header header =
            envelope(peer, request.done == 0 ? Opcode::eager : Opcode::eager_data, operation);
        set_lengths(header, operation, request.done == 0 ? data.size() : request.done,
                    payload.size());
        if (!transmit(peer, header, payload,
                      request.done + payload.size() == data.size() ? on_ack : nullptr))
            return false;
        request.done += payload.size();
    }
    ++peer.send_sequence;
    ++engine_.counters.eager_sent;
    engine_.counters.pio_bytes += data.size();
    return true;
}

bool Sender::send_rts(Peer &peer, Request &request, const Operation &operation) {
    const IoList data = request.pieces();
    const uint64_t id = engine_.exporter.new_id();
    const Bytes offer = Exporter::describe(peer, id, data, scratch_);
    Header header = envelope(peer, Opcode::rts, operation);
    set_lengths(header, operation, data.size(), offer.size());
    if (!transmit(peer, header, offer))
        return false;
    ++peer.send_sequence;
    ++engine_.counters.rendezvous_sent;
    return engine_.exporter.offer(peer, id, request);
}

void Sender::count(Peer &peer, Request &request) noexcept {
    request.options |= option::underway;
    ++peer.unfinished;
}

// Sends what it can of the request at the front of the backlog. True once it has left there.
bool Sender::advance(Peer &peer, Request &request) {
    const auto leave = [&] {
        List<Request>::remove(request);
        --peer.backlog_size;
    };
    if (request.done == 0 && !may_start(peer, request.options))
        return false;
    if (request.has(option::active)) {
        leave();
        const std::vector<std::byte> payload = std::move(request.extra->bytes);
        start_active(peer, request, request.extra->header, payload);
        return true;
    }

    const Operation operation = operation_of(request);
    const Protocol protocol =
        request.done > 0 ? Protocol::eager : choose(peer, request.entry.size, request.options);
    Request *on_ack = request.has(option::await_ack) && !peer.lossless() ? &request : nullptr;
    if (!(protocol == Protocol::rendezvous ? send_rts(peer, request, operation)
          : protocol == Protocol::eager
              ? send_eager(peer, request, operation, on_ack)
              : send_packet(peer, operation, request.pieces(), on_ack, Leave::later)))
        return false;
    leave();
    if (protocol == Protocol::rendezvous || on_ack != nullptr) {
        count(peer, request);
    } else if (request.has(option::await_delivery)) {
        count(peer, request);
        peer.awaiting.push_back(request);
        ++peer.awaiting_size;
    } else {
        engine_.conclude(peer, request, 0);
    }
    return true;
}

void Sender::send_active(Peer &peer, Request &request, const Header &header, Bytes payload) {
    request.options |= option::active;
    request.peer = peer.key;
    if (peer.clear() && may_start(peer, request.options)) {
        start_active(peer, request, header, payload);
    } else {
        engine_.stock.prepare(request, [&] {
            request.more().header = header;
            request.extra->bytes.assign(payload.begin(), payload.end());
        });
        enqueue(peer, request);
    }
    engine_.launch_after_send(peer);
}

void Sender::start_active(Peer &peer, Request &request, const Header &header, Bytes payload) {
    // It may have been written before there was a connection.
    Header addressed = header;
    addressed.set<packet::software::Connection>(peer.blank.get<packet::software::Connection>());
    post_active(peer, addressed, payload);
    count(peer, request);
    if (request.has(option::barrier)) {
        peer.barrier = &request;
        peer.update_express();
    }
    if (!request.extra || request.extra->offer == 0 ||
        !engine_.exporter.offer(peer, request.extra->offer, request)) {
        peer.awaiting.push_back(request);
        ++peer.awaiting_size;
    }
}

void Sender::post_active(Peer &peer, Header header, Bytes payload) {
    const size_t fragment = engine_.adapter.max_pio_payload(peer);
    for (; payload.size() > fragment; payload = payload.subspan(fragment)) {
        header.set<field::More>(1);
        post(peer, header, payload.first(fragment));
    }
    header.set<field::More>(0);
    post(peer, header, payload);
}

void Sender::post(Peer &peer, Header header, Bytes payload) noexcept try {
    if (peer.state != Peer::State::live || peer.ignored)
        return;
    engine_.resume();
    header.set_payload_size(payload.size());
    if (peer.outbox.empty() && transmit(peer, header, payload))
        return engine_.sent_to(peer);
    peer.outbox.push_back({header, {payload.begin(), payload.end()}});
    wake(peer);
} catch (const std::bad_alloc &) {
    engine_.out_of_memory(peer);
}

void Sender::enqueue(Peer &peer, Request &request) {
    request.done = 0;
    peer.backlog.push_back(request);
    const bool first = ++peer.backlog_size == 1;
    wake(peer);
    if (first)
        flush(peer);
}

void Sender::wake(Peer &peer) noexcept {
    if (!peer.has_output && (!peer.outbox.empty() || !peer.backlog.empty())) {
        peer.has_output = true;
        waiting_.push_back(peer);
    }
    peer.update_express();
}

bool Sender::flush(Peer &peer) {
    if (peer.state != Peer::State::live || peer.ignored)
        return false;
    bool moved = false;
    for (; !peer.ignored; moved = true) {
        if (!peer.outbox.empty()) {
            if (!transmit(peer, peer.outbox.front().header, peer.outbox.front().payload))
                break;
            peer.outbox.pop_front();
        } else if (peer.backlog.empty()) {
            peer.has_output = false;
            List<Peer, HasOutput>::remove(peer);
            peer.update_express();
            break;
        } else if (!advance(peer, peer.backlog.front())) {
            break;
        }
    }
    if (moved)
        engine_.sent_to(peer);
    return moved;
}

bool Sender::flush() noexcept {
    bool moved = false;
    for (Peer &peer : waiting_)
        moved |= flush(peer);
    return moved;
}

bool Sender::owes(Peer &peer) noexcept {
    const bool in_flight =
        !peer.outbox.empty() || (peer.reliability && !peer.reliability->sent.empty());
    return any_without_completion(peer.backlog) ||
           (in_flight && any_without_completion(peer.awaiting)) ||
           any_unacknowledged(peer, [](const SendWindow::Record &record) {
               return record.header.opcode() <= Opcode::eager_data && record.request == nullptr;
           });
}

bool Sender::has_undelivered(Peer &peer) noexcept {
    for (const Request &request : peer.backlog)
        if (!request.has(option::active))
            return true;
    return any_unacknowledged(peer, [](const SendWindow::Record &record) {
        return record.header.opcode() <= Opcode::rts ||
               (record.header.opcode() == Opcode::notice &&
                record.header.words[field::subject] == static_cast<uint64_t>(Notice::gap));
    });
}

void Sender::cancel_borrowing(Peer &peer) noexcept {
    // A transfer in progress is about to be cancelled too, and some operations must follow it.
    bool cancelled = peer.barrier != nullptr;
    for (Request &request : peer.backlog) {
        cancelled |=
            !request.has(option::inject) || (request.has(option::fence) && peer.transfers > 0);
        if (!cancelled)
            continue;
        if (request.has(option::inject) && !request.has(option::report))
            peer.failure.unreported = ECANCELED;
        List<Request>::remove(request);
        --peer.backlog_size;
        engine_.conclude(peer, request, ECANCELED);
    }
}

void Sender::fail_all(Peer &peer, int error) noexcept {
    if (std::exchange(peer.has_output, false))
        List<Peer, HasOutput>::remove(peer);
    peer.outbox.clear();
    for (List<Request> *list : {&peer.awaiting, &peer.backlog})
        while (!list->empty())
            engine_.conclude(peer, list->pop_front(), error);
    peer.awaiting_size = peer.backlog_size = 0;
    peer.inject_error =
        std::exchange(peer.inject_waits, false) && peer.state == Peer::State::connecting ? error
                                                                                         : 0;
    peer.pressure = Pressure::none;
    peer.send_sequence = 0;
}

} // namespace softhfi::psm
