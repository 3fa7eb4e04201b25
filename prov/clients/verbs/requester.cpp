#include "prov/clients/verbs/requester.hpp"

#include "prov/clients/verbs/queue_pair.hpp"

#include <algorithm>

namespace softhfi::verbs {
namespace {

Kind kind_of(ibv_wr_opcode opcode) noexcept {
    switch (opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
        return Kind::send;
    case IBV_WR_RDMA_READ:
        return Kind::read;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        return Kind::compare_swap;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return Kind::fetch_add;
    default:
        return Kind::write;
    }
}

// An adapter waits 4.096 us times 2 to the power of the attribute, and for ever if that is 0. Our
// peer is a process, which takes longer than an adapter to get ready, so the least is 17 ms.
Clock::duration ack_timeout(uint8_t attribute) noexcept {
    return std::chrono::nanoseconds(int64_t{4096} << std::max<uint8_t>(attribute, 12));
}

} // namespace

Requester::Requester(QueuePair &pair, const ibv_qp_init_attr_ex &attributes)
    : queue(pair.qp_base, attributes), pair_(pair), device_(pair.device) {}

uint32_t Requester::psn_of(uint64_t request) const noexcept {
    return (pair_.settings.sq_psn + request) & psn_mask;
}

bool Requester::may_send(const SendRequest &request) const noexcept {
    if (pair_.state() != IBV_QPS_RTS && (pair_.state() != IBV_QPS_SQD || next_ == started_))
        return false;
    if (fetching_ == 0)
        return true;
    return !request.has(IBV_SEND_FENCE) &&
           (!request.fetches() || fetching_ < pair_.settings.max_rd_atomic);
}

ibv_wc_status Requester::locate(const SendRequest &request, Buffer &buffer) const noexcept {
    if (request.length > (pair_.is_reliable() ? limits::message_bytes : limits::datagram_bytes) ||
        (request.is_atomic() && request.length != sizeof(uint64_t)))
        return IBV_WC_LOC_LEN_ERR;
    if (request.has(IBV_SEND_INLINE))
        buffer.append(request.inline_data, request.length);
    else if (!device_.memory.locate(*pair_.qp_base.pd, request.list, request.length,
                                    request.fetches() ? IBV_ACCESS_LOCAL_WRITE : 0, buffer))
        return IBV_WC_LOC_PROT_ERR;
    return IBV_WC_SUCCESS;
}

void Requester::send_what_is_ready() {
    if (!has_requests())
        return;
    device_.watch(pair_);
    while (next_ < queue.posted() && may_send(queue[next_])) {
        SendRequest &request = queue[next_];
        Buffer buffer;
        if (const ibv_wc_status status = locate(request, buffer); status != IBV_WC_SUCCESS) {
            if (is_drained()) // Otherwise the earlier requests complete first.
                fail(status);
            return;
        }
        if (pair_.is_reliable())
            send_request(request, buffer);
        else if (!send_datagram(request, buffer))
            return;
        fetching_ += request.fetches() ? 1 : 0;
        started_ = std::max(started_, ++next_);
        if (!pair_.is_reliable())
            complete(IBV_WC_SUCCESS);
    }
}

void Requester::send_request(SendRequest &request, const Buffer &buffer) {
    Envelope envelope{.kind = kind_of(request.opcode),
                      .solicited = request.has(IBV_SEND_SOLICITED),
                      .has_immediate = request.has_immediate(),
                      .rnr_retry = pair_.settings.rnr_retry,
                      .psn = psn_of(next_)};
    if (request.opcode == IBV_WR_SEND && request.length <= eager_bytes) {
        envelope.kind = Kind::plain_send;
        return device_.port.send(pair_.route, envelope, {}, buffer);
    }
    const Details details{request.address, request.key, static_cast<uint32_t>(request.length),
                          request.immediate};
    if (request.length > eager_bytes)
        send_long(request, envelope, details, buffer);
    else if (request.is_atomic())
        device_.port.send(pair_.route, envelope, bytes_of(details),
                          {&request.operands, sizeof request.operands});
    else if (request.fetches())
        device_.port.send(pair_.route, envelope, bytes_of(details));
    else
        device_.port.send(pair_.route, envelope, bytes_of(details), buffer);
}

// The buffer is open to the responder only until the request completes, so a request that has been
// flushed cannot touch it later.
void Requester::send_long(SendRequest &request, Envelope envelope, Details details,
                          const Buffer &buffer) {
    std::array<Piece, limits::sges> pieces;
    request.exposed.clear();
    for (const iovec &part : buffer.parts()) {
        request.exposed.push_back(device_.port.expose(part));
        pieces[details.pieces++] = {fi_mr_key(request.exposed.back().get()), part.iov_len};
    }
    Buffer rest(pieces.data(), details.pieces * sizeof(Piece));
    std::array<std::byte, tail_bytes> tail;
    if (!request.fetches()) {
        buffer.read(buffer.size() - tail.size(), tail);
        rest.append(tail.data(), tail.size());
    }
    device_.port.send(pair_.route, envelope, bytes_of(details), rest);
}

// False if the datagram must wait, as it would for credits on a real link.
bool Requester::send_datagram(const SendRequest &request, const Buffer &buffer) {
    Port &port = device_.port;
    const Port::Route route = port.route_to(host_at(request.path, port.host()), request.remote_qpn);
    if (!route.peer->backlog.empty())
        return false;
    const bool uses_own_qkey = (request.key >> 31) != 0;
    const DatagramHead head{{port.host(), pair_.qp_base.qp_num},
                            uses_own_qkey ? pair_.settings.qkey : request.key,
                            request.immediate,
                            request.path.grh.flow_label,
                            request.path.sl,
                            request.path.is_global,
                            request.path.grh.traffic_class,
                            request.path.grh.hop_limit};
    port.send(route,
              {.kind = Kind::datagram,
               .solicited = request.has(IBV_SEND_SOLICITED),
               .has_immediate = request.has_immediate()},
              bytes_of(head), buffer);
    return true;
}

void Requester::receive(Envelope envelope, Bytes body) {
    if (envelope.kind != Kind::pending && envelope.kind != Kind::lost) {
        receive_verdict(envelope, body);
    } else if (wait_.is_probing && !is_drained() && wait_.request == queue.completed() &&
               envelope.psn == psn_of(wait_.request)) {
        wait_.is_probing = false;
        wait_.since = device_.now();
        if (envelope.kind == Kind::lost)
            retry();
    }
    send_what_is_ready();
    pair_.report_if_drained();
}

void Requester::take_verdicts() {
    constexpr int most_turns = 64; // Other queue pairs' traffic might never pause.
    for (int turn = 0; turn < most_turns && !is_drained() && device_.progress(); ++turn) {
    }
}

void Requester::receive_verdict(Envelope envelope, Bytes body) {
    const uint64_t judged =
        queue.completed() + ((envelope.psn - psn_of(queue.completed())) & psn_mask);
    if (judged >= next_)
        return;
    const uint64_t end = judged + (envelope.kind == Kind::acknowledgement ? 1 : 0);
    while (queue.completed() < end) {
        // Its response went with a connection that failed, and the timer will find that out.
        if (queue[queue.completed()].fetches())
            return;
        complete(IBV_WC_SUCCESS);
    }
    if (envelope.kind == Kind::response)
        receive_response(body);
    else if (envelope.kind == Kind::refusal)
        fail(static_cast<ibv_wc_status>(envelope.status));
}

void Requester::receive_response(Bytes data) {
    const SendRequest &request = queue[queue.completed()];
    if (!request.fetches() ||
        data.size() != (request.length > eager_bytes ? tail_bytes : request.length))
        return fail(IBV_WC_BAD_RESP_ERR);
    Buffer buffer;
    if (const ibv_wc_status status = locate(request, buffer); status != IBV_WC_SUCCESS)
        return fail(status);
    buffer.write(request.length - data.size(), data);
    complete(IBV_WC_SUCCESS);
}

void Requester::retry() {
    if (pair_.settings.timeout != 0 && wait_.retries++ == pair_.settings.retry_cnt)
        return fail(IBV_WC_RETRY_EXC_ERR);
    next_ = queue.completed();
    fetching_ = 0;
}

void Requester::run_timer(Clock::time_point now) {
    constexpr auto probe_interval = std::chrono::milliseconds(250); // The peer may die after one.
    send_what_is_ready();
    if (is_drained())
        return;
    if (wait_.request != queue.completed())
        wait_ = {queue.completed(), now};
    else if (wait_.is_probing && pair_.route.peer->failures != wait_.failures_before)
        fail(IBV_WC_RETRY_EXC_ERR);
    else if (now - wait_.since >=
             (wait_.is_probing ? probe_interval : ack_timeout(pair_.settings.timeout)))
        probe(now);
}

void Requester::probe(Clock::time_point now) {
    wait_.since = now;
    if (!std::exchange(wait_.is_probing, true))
        wait_.failures_before = pair_.route.peer->failures;
    if (!pair_.route.peer->backlog.empty())
        return; // Those messages will fail if the peer is dead.
    const ReturnAddress own{device_.port.host(), pair_.qp_base.qp_num};
    device_.port.send(pair_.route, {.kind = Kind::probe, .psn = psn_of(wait_.request)},
                      bytes_of(own));
}

void Requester::complete(ibv_wc_status status) {
    if (is_drained())
        started_ = std::max(started_, ++next_);
    else if (queue[queue.completed()].fetches())
        --fetching_;
    if (!queue.complete(status))
        pair_.note_overrun();
}

void Requester::fail(ibv_wc_status status) {
    pair_.explain_failure("a request", status);
    withdraw();
    complete(status);
    pair_.enter(pair_.is_reliable() ? IBV_QPS_ERR : IBV_QPS_SQE);
}

void Requester::withdraw() {
    if (!is_drained())
        device_.port.send(pair_.route, {.kind = Kind::withdrawal});
    next_ = queue.completed();
    fetching_ = 0;
}

void Requester::flush() {
    withdraw();
    while (has_requests())
        complete(IBV_WC_WR_FLUSH_ERR);
}

void Requester::reset() {
    withdraw();
    queue.clear();
    next_ = started_ = 0;
    wait_ = {};
}

// The responder's transfer fails, the request is sent again, and its key is then found to be wrong.
void Requester::conceal(uint32_t lkey) noexcept {
    for (uint64_t number = queue.completed(); number < started_; ++number)
        if (std::ranges::count(queue[number].list, lkey, &ibv_sge::lkey) > 0)
            queue[number].exposed.clear();
}

} // namespace softhfi::verbs
