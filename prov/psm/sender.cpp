#include "prov/psm/sender.hpp"

#include "prov/base/copy.hpp"

namespace softhfi::psm {
namespace {

using transport::Leave;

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

} // namespace

int Sender::send(Peer &peer, const Operation &operation, const IoList &data) {
    const uint32_t options = operation.options;
    if (peer.pressure == Pressure::envelopes) // what is queued still goes, since it was accepted
        return refuse(peer, operation, data.size());

    const bool at_once = peer.clear() && may_start(peer, options) &&
                         choose(peer, data.size(), options) == Protocol::one_packet &&
                         (options & option::await_delivery) == 0 &&
                         (peer.lossless() || (options & option::await_ack) == 0);
    const bool needs_request =
        (options & option::report) != 0 || operation.sink->handler != nullptr;
    if (needs_request) // nothing may fail once the message has gone
        completions_.pool.requests.restock();
    if (at_once && send_packet(peer, operation, data, nullptr, Leave::now)) {
        if (needs_request)
            completions_.pool.finish(
                completions_.pool.requests.make(operation.entry, operation.sink, options));
        if (peer.lossless())
            transport_.batcher().launch(); // what is held for others
        return 0;
    }
    // An inject has no completion by which to report a later failure, so it is never queued.
    constexpr uint32_t plain_inject = option::mute | option::inject;
    constexpr uint32_t awaits = option::await_ack | option::await_delivery | option::await_match;
    if ((options & (plain_inject | awaits)) == plain_inject) {
        peer.inject_waits = true;
        return refuse(peer, operation, data.size());
    }

    refusal_.reset();
    Request &request = completions_.pool.requests.make(operation.entry, operation.sink, options);
    request.peer = peer.key;
    request.context = operation.context;
    completions_.pool.prepare(request, [&] {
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
    transport_.batcher().launch_unless_in_burst(peer);
    return 0;
}

int Sender::refuse(const Peer &peer, const Operation &operation, size_t size) noexcept {
    refusal_ = {peer.key, operation.entry, operation.options, messages_sent(counters_)};
    refusal_->entry.size = size;
    return -EAGAIN;
}

// The count does the clearing, which so costs a send nothing.
const Sender::Refusal *Sender::standing_refusal() const noexcept {
    return refusal_ && refusal_->sent_before == messages_sent(counters_) ? &*refusal_ : nullptr;
}

Sender::Protocol Sender::choose(Peer &peer, size_t size, uint32_t options) const noexcept {
    if ((options & option::await_match) != 0 ||
        (size > inject_bytes && peer.pressure != Pressure::none))
        return Protocol::rendezvous;
    if (size <= transport_.max_payload(peer))
        return Protocol::one_packet;
    if (size <= eager_limit_if_direct)
        return Protocol::eager;
    // Where ranks take turns on a core, each leg of a rendezvous waits for a turn.
    const bool direct = !transport_.crowded() && peer.can_push();
    return size <= eager_limit && !direct ? Protocol::eager : Protocol::rendezvous;
}

bool Sender::may_start(const Peer &peer, uint32_t options) const noexcept {
    // A fastbox can be written before its peer has accepted us, but the peer does not have it then.
    const bool unanswered = (options & option::await_ack) != 0 && !peer.accepted();
    return !unanswered && peer.barrier == nullptr &&
           ((options & option::fence) == 0 || peer.unfinished == 0) &&
           ((options & (option::active | option::await_delivery)) == 0 ||
            peer.awaiting_size < most_awaiting ||
            phase_ == Phase::exiting); // a peer that is exiting too sends no replies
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
    if (!transport_.send(peer, header, payload, on_ack, leave))
        return false;
    ++peer.send_sequence;
    ++(tiny ? counters_.tiny_sent : counters_.short_sent);
    counters_.pio_bytes += data.size();
    return true;
}

bool Sender::send_eager(Peer &peer, Request &request, const Operation &operation, Request *on_ack) {
    const IoList data = request.pieces();
    const size_t fragment = transport_.max_payload(peer);
    while (request.done < data.size()) {
        const Bytes payload = data.gather(request.done, fragment, scratch_.data());
        Header header =
            envelope(peer, request.done == 0 ? Opcode::eager : Opcode::eager_data, operation);
        set_lengths(header, operation, request.done == 0 ? data.size() : request.done,
                    payload.size());
        if (!transport_.send(peer, header, payload,
                             request.done + payload.size() == data.size() ? on_ack : nullptr))
            return false;
        request.done += payload.size();
    }
    ++peer.send_sequence;
    ++counters_.eager_sent;
    counters_.pio_bytes += data.size();
    return true;
}

bool Sender::send_rts(Peer &peer, Request &request, const Operation &operation) {
    const IoList data = request.pieces();
    const uint64_t id = rendezvous_sender_.new_id();
    const Bytes offer = RendezvousSender::describe(peer, id, data, scratch_);
    Header header = envelope(peer, Opcode::rts, operation);
    set_lengths(header, operation, data.size(), offer.size());
    if (!transport_.send(peer, header, offer))
        return false;
    ++peer.send_sequence;
    ++counters_.rendezvous_sent;
    return rendezvous_sender_.offer(peer, id, request);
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
        completions_.conclude(peer, request, 0);
    }
    return true;
}

void Sender::send_active(Peer &peer, Request &request, const Header &header, Bytes payload) {
    request.options |= option::active;
    request.peer = peer.key;
    if (peer.clear() && may_start(peer, request.options)) {
        start_active(peer, request, header, payload);
    } else {
        completions_.pool.prepare(request, [&] {
            request.more().header = header;
            request.extra->bytes.assign(payload.begin(), payload.end());
        });
        enqueue(peer, request);
    }
    transport_.batcher().launch_unless_in_burst(peer);
}

void Sender::start_active(Peer &peer, Request &request, const Header &header, Bytes payload) {
    // It may have been written before there was a connection.
    Header addressed = header;
    addressed.set<packet::software::Connection>(peer.blank.get<packet::software::Connection>());
    outbox_.post_active(peer, addressed, payload);
    count(peer, request);
    if (request.has(option::barrier)) {
        peer.barrier = &request;
        peer.update_express();
    }
    if (!request.extra || request.extra->offer == 0 ||
        !rendezvous_sender_.offer(peer, request.extra->offer, request)) {
        peer.awaiting.push_back(request);
        ++peer.awaiting_size;
    }
}

void Sender::enqueue(Peer &peer, Request &request) {
    request.done = 0;
    peer.backlog.push_back(request);
    const bool first = ++peer.backlog_size == 1;
    outbox_.update(peer);
    if (first)
        flush(peer);
}

bool Sender::flush(Peer &peer) {
    if (!peer.live() || peer.failed())
        return false;
    bool moved = false;
    for (; !peer.failed(); moved = true) {
        if (!peer.outbox.empty()) {
            if (!outbox_.send_next(peer))
                break;
        } else if (peer.backlog.empty()) {
            outbox_.update(peer);
            break;
        } else if (!advance(peer, peer.backlog.front())) {
            break;
        }
    }
    if (moved)
        transport_.batcher().sent_to(peer);
    return moved;
}

bool Sender::flush() noexcept {
    bool moved = false;
    for (Peer &peer : outbox_.waiting())
        moved |= flush(peer);
    return moved;
}

bool Sender::owes(Peer &peer, transport::Unacknowledged packets) noexcept {
    const bool in_flight = !peer.outbox.empty() || packets.size() > 0;
    return any_without_completion(peer.backlog) ||
           (in_flight && any_without_completion(peer.awaiting)) ||
           packets.any_of([](const Header &header, const void *request) {
               return header.opcode() <= Opcode::eager_data && request == nullptr;
           });
}

bool Sender::has_undelivered(Peer &peer, transport::Unacknowledged packets) noexcept {
    for (const Request &request : peer.backlog)
        if (!request.has(option::active))
            return true;
    return packets.any_of([](const Header &header, const void * /*request*/) {
        return header.opcode() <= Opcode::rts ||
               (header.opcode() == Opcode::notice &&
                header.words[field::subject] == static_cast<uint64_t>(Notice::gap));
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
        completions_.conclude(peer, request, ECANCELED);
    }
}

void Sender::fail_all(Peer &peer, const transport::Ending &ending, int error) noexcept {
    ending.unacknowledged().for_each_context([&](void *request) {
        completions_.conclude(peer, *static_cast<Request *>(request), error);
    });
    for (List<Request> *list : {&peer.awaiting, &peer.backlog})
        while (!list->empty())
            completions_.conclude(peer, list->pop_front(), error);
    peer.awaiting_size = peer.backlog_size = 0;
    peer.outbox.clear();
    outbox_.update(peer);
    if (refusal_ && refusal_->peer == peer.key)
        refusal_.reset();
    const bool never_connected = ending.was == Peer::State::connecting;
    peer.inject_error = std::exchange(peer.inject_waits, false) && never_connected ? error : 0;
    peer.pressure = Pressure::none;
    peer.send_sequence = 0;
}

} // namespace softhfi::psm
