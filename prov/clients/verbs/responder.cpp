#include "prov/clients/verbs/responder.hpp"

#include "prov/clients/verbs/queue_pair.hpp"

#include <algorithm>

namespace softhfi::verbs {
namespace {

constexpr unsigned endless_rnr_retries = 7;

// ibv_modify_qp(3) lists these: 10, 20, 30, 40, 60, 80 and 120 us, and so on, with 0 as the
// longest.
Clock::duration rnr_delay(unsigned attribute) noexcept {
    const unsigned step = attribute == 0 ? 32 : attribute;
    return std::chrono::microseconds(step == 1 ? 10 : (step % 2 == 0 ? 10 : 15) << step / 2);
}

unsigned access_for(Kind kind) noexcept {
    return kind == Kind::write  ? IBV_ACCESS_REMOTE_WRITE
           : kind == Kind::read ? IBV_ACCESS_REMOTE_READ
                                : IBV_ACCESS_REMOTE_ATOMIC;
}

std::span<const Piece> unpack(Bytes bytes, std::array<Piece, limits::sges> &pieces) noexcept {
    std::memcpy(pieces.data(), bytes.data(), bytes.size());
    return std::span(pieces).first(bytes.size() / sizeof(Piece));
}

} // namespace

Responder::Responder(QueuePair &pair, const ibv_qp_init_attr_ex &attributes)
    : pair_(pair), device_(pair.device), completions_(CompletionQueue::of(attributes.recv_cq)),
      shared_receives_(static_cast<SharedReceiveQueue *>(attributes.srq)),
      receives(shared_receives_ ? *shared_receives_
                                : own_receives_.emplace(*attributes.pd, attributes.cap.max_recv_wr,
                                                        attributes.cap.max_recv_sge)),
      transfer_(device_.port, [this](bool succeeded) { end_transfer(succeeded); }) {
    require(shared_receives_ || receives.depth <= limits::queue_depth, EINVAL,
            "the receive queue is larger than the device allows");
}

// False if no requester would have sent this.
bool Responder::parse(Envelope envelope, Bytes body, Request &request) noexcept {
    request = {envelope, {.length = static_cast<uint32_t>(body.size())}, {}, body};
    if (envelope.kind == Kind::plain_send)
        return true;
    Details &details = request.details;
    if (!take(request.payload, details) || details.pieces > limits::sges ||
        details.pieces * sizeof(Piece) > request.payload.size())
        return false;
    request.pieces = request.payload.first(details.pieces * sizeof(Piece));
    request.payload = request.payload.subspan(request.pieces.size());
    if (envelope.kind > Kind::read)
        return details.length == sizeof(uint64_t) && request.payload.size() == sizeof(Operands);
    const bool reads = envelope.kind == Kind::read;
    if (details.length <= eager_bytes)
        return details.pieces == 0 && request.payload.size() == (reads ? 0 : details.length);
    std::array<Piece, limits::sges> pieces;
    uint64_t length = 0;
    for (const Piece &piece : unpack(request.pieces, pieces))
        length += static_cast<uint32_t>(piece.length);
    return length == details.length && request.payload.size() == (reads ? 0 : tail_bytes);
}

bool Responder::is_ready() const noexcept {
    return pair_.state() >= IBV_QPS_RTR && pair_.state() != IBV_QPS_ERR;
}

void Responder::receive_request(Envelope envelope, Bytes body) {
    if (!is_ready() || envelope.psn != next_psn_)
        return;
    if (pair_.state() == IBV_QPS_RTR && !std::exchange(has_heard_, true))
        pair_.raise(IBV_EVENT_COMM_EST);
    if (!waiting_.empty() || carry_out(envelope, body) == Outcome::waits) {
        waiting_.push_back({envelope, {body.begin(), body.end()}});
        device_.watch(pair_);
    }
    next_psn_ = (next_psn_ + 1) & psn_mask;
}

void Responder::resume() {
    while (!waiting_.empty() && !transfer_.is_running()) {
        // A refusal empties the queue, so the request leaves it first.
        Waiting first = std::move(waiting_.front());
        waiting_.pop_front();
        if (carry_out(first.envelope, first.body) == Outcome::waits)
            return waiting_.push_front(std::move(first));
    }
}

void Responder::drop_waiting() {
    const size_t kept = transfer_.is_running() ? 1 : 0;
    if (waiting_.size() > kept)
        next_psn_ = waiting_[kept].envelope.psn;
    waiting_.resize(kept);
    starved_since_.reset();
}

bool Responder::holds(uint32_t psn) const noexcept {
    return !waiting_.empty() &&
           ((psn - waiting_.front().envelope.psn) & psn_mask) < waiting_.size();
}

bool Responder::take_receive() {
    if (!has_receive_ && !receives.empty()) {
        receives.take(receive_);
        has_receive_ = true;
    }
    return has_receive_;
}

ibv_wc_status Responder::locate_receive(uint64_t length, Buffer &buffer) const noexcept {
    if (length > total_length(receive_.list()))
        return IBV_WC_LOC_LEN_ERR;
    return device_.memory.locate(receives.domain, receive_.list(), length, IBV_ACCESS_LOCAL_WRITE,
                                 buffer)
               ? IBV_WC_SUCCESS
               : IBV_WC_LOC_PROT_ERR;
}

Responder::Outcome Responder::carry_out(Envelope envelope, Bytes body) {
    Request request;
    if (!parse(envelope, body, request))
        return refuse_request(envelope, IBV_WC_REM_INV_REQ_ERR);
    if (request.takes_receive() && !take_receive()) {
        receives.add_starved(*this);
        if (!starved_since_)
            starved_since_ = device_.now();
        return Outcome::waits;
    }
    starved_since_.reset();
    return envelope.kind <= Kind::send ? carry_out_send(request) : carry_out_access(request);
}

Responder::Outcome Responder::carry_out_send(const Request &request) {
    Buffer buffer;
    const ibv_wc_status status = locate_receive(request.details.length, buffer);
    if (status == IBV_WC_SUCCESS)
        return move_payload(request, buffer);
    pair_.explain_failure("a receive", status);
    complete_receive({.status = status, .opcode = IBV_WC_RECV}, false);
    send_refusal(request.envelope.psn,
                 status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR);
    pair_.enter(IBV_QPS_ERR);
    return Outcome::refused;
}

Responder::Outcome Responder::carry_out_access(const Request &request) {
    const auto &[address, key, length, immediate, pieces] = request.details;
    const unsigned access = access_for(request.envelope.kind);
    const bool is_atomic = access == IBV_ACCESS_REMOTE_ATOMIC;
    const bool is_enabled =
        (pair_.settings.qp_access_flags & access) != 0 &&
        (access == IBV_ACCESS_REMOTE_WRITE || pair_.settings.max_dest_rd_atomic > 0);
    if (!is_enabled || (is_atomic && address % length != 0))
        return refuse_request(request.envelope, IBV_WC_REM_INV_REQ_ERR);
    std::byte *const target =
        device_.memory.locate(*pair_.qp_base.pd, key, address, length, access);
    if (target == nullptr && length > 0) // An access of no bytes needs no key.
        return refuse_request(request.envelope, IBV_WC_REM_ACCESS_ERR);
    if (!is_atomic)
        return move_payload(request, {target, length});
    if (reinterpret_cast<uintptr_t>(target) % length != 0)
        return refuse_request(request.envelope, IBV_WC_REM_INV_REQ_ERR);
    carry_out_atomic(request, target);
    return Outcome::done;
}

void Responder::carry_out_atomic(const Request &request, std::byte *target) {
    Operands operands{};
    std::memcpy(&operands, request.payload.data(), sizeof operands);
    const std::atomic_ref word(*reinterpret_cast<uint64_t *>(target));
    uint64_t before = operands.compare_add;
    if (request.envelope.kind == Kind::fetch_add)
        before = word.fetch_add(operands.compare_add);
    else
        word.compare_exchange_strong(before, operands.swap);
    respond(request, {&before, sizeof before});
}

Responder::Outcome Responder::move_payload(const Request &request, const Buffer &buffer) {
    const bool reads = request.envelope.kind == Kind::read;
    if (request.pieces.empty()) {
        if (reads) {
            respond(request, buffer);
        } else {
            buffer.write(0, request.payload);
            finish(request);
        }
        return Outcome::done;
    }
    std::array<Piece, limits::sges> pieces;
    transfer_.start(reads, *pair_.route.peer, buffer, unpack(request.pieces, pieces),
                    buffer.size() - tail_bytes);
    transferred_ = buffer;
    ++device_.transfers;
    return Outcome::waits;
}

// A transfer fails if the requester has died or has flushed the request. Its receive stays for the
// next, as it would if an adapter's last packets never came.
void Responder::end_transfer(bool succeeded) {
    --device_.transfers;
    if (!is_ready() || !succeeded) {
        drop_waiting();
        if (pair_.state() == IBV_QPS_ERR)
            flush();
        return;
    }
    Request request;
    parse(waiting_.front().envelope, waiting_.front().body, request);
    const size_t moved = transferred_.size() - tail_bytes;
    if (request.envelope.kind == Kind::read) {
        std::array<std::byte, tail_bytes> tail;
        transferred_.read(moved, tail);
        respond(request, {tail.data(), tail.size()});
    } else {
        transferred_.write(moved, request.payload);
        finish(request);
    }
    waiting_.pop_front();
    resume();
}

void Responder::finish(const Request &request) {
    const Envelope &envelope = request.envelope;
    if (request.takes_receive())
        complete_receive(
            {.opcode = envelope.kind == Kind::write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
             .byte_len = request.details.length,
             .imm_data = envelope.has_immediate != 0 ? request.details.immediate : 0,
             .src_qp = pair_.settings.dest_qp_num,
             .wc_flags = envelope.has_immediate != 0 ? unsigned{IBV_WC_WITH_IMM} : 0U,
             .slid = pair_.settings.ah_attr.dlid,
             .sl = pair_.settings.ah_attr.sl},
            envelope.solicited != 0);
    unacknowledged_psn_ = envelope.psn;
    if (!std::exchange(acknowledges_soon_, true))
        device_.acknowledge_soon(pair_);
}

void Responder::complete_receive(ibv_wc completion, bool solicited) {
    has_receive_ = false;
    completion.wr_id = receive_.id;
    completion.qp_num = pair_.qp_base.qp_num;
    if (!completions_->push(completion, solicited, {}))
        pair_.note_overrun();
}

void Responder::acknowledge() {
    if (const std::optional<uint32_t> psn = std::exchange(unacknowledged_psn_, {}))
        device_.port.send(pair_.route, {.kind = Kind::acknowledgement, .psn = *psn});
}

void Responder::acknowledge_all() {
    acknowledges_soon_ = false;
    acknowledge();
}

void Responder::respond(const Request &request, const Buffer &data) {
    unacknowledged_psn_.reset();
    device_.port.send(pair_.route, {.kind = Kind::response, .psn = request.envelope.psn}, {}, data);
}

void Responder::send_refusal(uint32_t psn, ibv_wc_status status) {
    unacknowledged_psn_.reset();
    device_.port.send(pair_.route,
                      {.kind = Kind::refusal, .status = static_cast<uint8_t>(status), .psn = psn});
}

// No receive is to blame, so the responder's program learns of this by an asynchronous event.
Responder::Outcome Responder::refuse_request(Envelope envelope, ibv_wc_status status) {
    pair_.explain_failure("a peer's request", status);
    send_refusal(envelope.psn, status);
    pair_.raise(status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
    pair_.enter(IBV_QPS_ERR);
    return Outcome::refused;
}

// An adapter would have the requester try again after each delay. Here the request waits for as
// long as those tries would take.
void Responder::run_timer(Clock::time_point now) {
    transfer_.resume();
    if (!starved_since_)
        return;
    const Envelope first = waiting_.front().envelope;
    if (first.rnr_retry != endless_rnr_retries &&
        now - *starved_since_ >= int{first.rnr_retry} * rnr_delay(pair_.settings.min_rnr_timer)) {
        send_refusal(first.psn, IBV_WC_RNR_RETRY_EXC_ERR);
        drop_waiting();
    }
}

bool Responder::is_using(uint32_t key) const noexcept {
    if (!transfer_.is_running())
        return false;
    Request request;
    parse(waiting_.front().envelope, waiting_.front().body, request);
    return request.envelope.kind == Kind::send
               ? std::ranges::count(receive_.list(), key, &ibv_sge::lkey) > 0
               : request.details.key == key;
}

void Responder::flush() {
    acknowledge();
    drop_waiting();
    if (transfer_.is_running())
        return; // Its buffer is still in use, so end_transfer() flushes.
    while (has_receive_ || (own_receives_ && take_receive()))
        complete_receive({.status = IBV_WC_WR_FLUSH_ERR, .opcode = IBV_WC_RECV}, false);
    if (shared_receives_ && !std::exchange(has_flushed_, true))
        pair_.raise(IBV_EVENT_QP_LAST_WQE_REACHED);
}

void Responder::reset() {
    acknowledge();
    for (; transfer_.is_running(); transfer_.resume())
        device_.progress();
    drop_waiting();
    if (own_receives_)
        own_receives_->clear();
    has_receive_ = has_heard_ = has_flushed_ = false;
}

} // namespace softhfi::verbs
