#include "prov/cxl/host/memory_port.hpp"

namespace softhfi::cxl {
namespace {

std::byte *place_in(const MemoryPort::Transfer &transfer, Piece piece) noexcept {
    return transfer.bytes.data() + (piece.line * line_bytes + piece.offset - transfer.offset);
}

} // namespace

// Drops the host's copy of a line. A read in flight may bring stale data, so that is not cached
// either.
void MemoryPort::forget(uint64_t line) noexcept {
    if (cache_.empty())
        return;
    if (Copy &copy = cache_[line % cache_lines]; copy.line == line)
        copy.line = nowhere;
    if (Pending &pending = pending_[line % tag_count]; pending.piece.line == line)
        pending.keeps = false;
}

void MemoryPort::start(Transfer &transfer, Piece piece) {
    const unsigned tag = piece.line % tag_count;
    const uint64_t address = device_memory_line + piece.line;
    if (transfer.store) {
        forget(piece.line);
        const auto opcode = piece.whole() ? MemoryWrite::mem_wr : MemoryWrite::mem_wr_ptl;
        outbox_.push(Message::make(Channel::memory_data, opcode, tag, 0, address),
                     Payload::of(piece, place_in(transfer, piece)));
    } else if (const Copy &copy = cache_[piece.line % cache_lines]; copy.line == piece.line) {
        std::copy_n(&copy.data[piece.offset], piece.size, place_in(transfer, piece));
        ++hits_;
        return;
    } else {
        outbox_.push(Message::make(Channel::memory, MemoryRequest::mem_rd, tag, 0, address));
    }
    pending_[tag] = {piece, !transfer.store, true, !transfer.store};
    ++transfer.pending;
}

bool MemoryPort::advance(Transfer &transfer) {
    pending_.resize(tag_count);
    cache_.resize(cache_lines);
    transfer_ = &transfer;
    while (transfer.started < transfer.bytes.size()) {
        const Piece piece = Piece::first_of(transfer.offset + transfer.started,
                                            transfer.bytes.size() - transfer.started);
        const Pending &earlier = pending_[piece.line % tag_count];
        if (earlier.awaits_data || earlier.awaits_completion)
            return false;
        start(transfer, piece);
        transfer.started += piece.size;
    }
    return transfer.pending == 0;
}

void MemoryPort::conclude(Pending &pending, Message message) {
    if (message.has(Message::poison)) {
        transfer_->failed = true;
        pending.keeps = false;
    }
    if (pending.awaits_data || pending.awaits_completion)
        return;
    const Piece piece = pending.piece;
    if (!transfer_->store)
        std::copy_n(&pending.data[piece.offset], piece.size, place_in(*transfer_, piece));
    if (pending.keeps)
        cache_[piece.line % cache_lines] = {piece.line, pending.data};
    --transfer_->pending;
}

void MemoryPort::take_completion(Message message) {
    if (message.id() >= pending_.size() || !pending_[message.id()].awaits_completion)
        protocol_error("it completed a CXL.mem request that was never made");
    Pending &pending = pending_[message.id()];
    pending.awaits_completion = false;
    pending.keeps &= message.opcode<MemoryCompletion>() == MemoryCompletion::cmp_s;
    conclude(pending, message);
}

void MemoryPort::take_data(Message message, Data data) {
    if (message.id() >= pending_.size() || !pending_[message.id()].awaits_data)
        protocol_error("it sent CXL.mem data that was never asked for");
    Pending &pending = pending_[message.id()];
    pending.awaits_data = false;
    std::memcpy(pending.data.data(), data.bytes, line_bytes);
    conclude(pending, message);
}

void MemoryPort::forward(Message request) {
    const auto opcode = request.opcode<Request>();
    if (opcode != Request::rd_curr)
        forget(request.line - device_memory_line);
    const auto answer = is_write(opcode) ? MemoryRequest::mem_wr_fwd : MemoryRequest::mem_rd_fwd;
    outbox_.push(Message::make(Channel::memory, answer, request.id(), 0, request.line));
}

} // namespace softhfi::cxl
