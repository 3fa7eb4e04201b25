#include "prov/cxl/host/memory_port.hpp"

#include <unistd.h>
#include <utility>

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
    if (transfer.kind == Transfer::Kind::write) {
        const std::byte *const from = place_in(transfer, piece);
        if (transfer.original != nullptr &&
            std::equal(from, from + piece.size, transfer.original + (from - transfer.bytes.data())))
            return;
        forget(piece.line);
        const auto opcode = piece.whole() ? MemoryWrite::mem_wr : MemoryWrite::mem_wr_ptl;
        outbox_.push(Message::make(Channel::memory_data, opcode, tag, 0, address),
                     Payload::of(piece, from));
    } else if (transfer.kind == Transfer::Kind::unmap) {
        if (piece.line * line_bytes % bias_page_bytes != 0)
            return;
        outbox_.push(Message::make(Channel::memory, MemoryRequest::mem_inv, tag, 0, address));
    } else if (const Copy &copy = cache_[piece.line % cache_lines];
               copy.line == piece.line && transfer.kind == Transfer::Kind::read) {
        std::copy_n(&copy.data[piece.offset], piece.size, place_in(transfer, piece));
        ++hits_;
        return;
    } else {
        const unsigned flags = transfer.kind == Transfer::Kind::map ? Message::maps : 0;
        outbox_.push(Message::make(Channel::memory, MemoryRequest::mem_rd, tag, flags, address));
    }
    pending_[tag] = {piece, transfer.reads(), true, transfer.reads()};
    ++transfer.pending;
    ++transfer.sent;
}

bool MemoryPort::advance(Transfer &transfer) {
    pending_.resize(tag_count);
    cache_.resize(cache_lines);
    transfer_ = &transfer;
    if (transfer.kind == Transfer::Kind::map && transfer.started == 0)
        ++pages_mapped_;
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
    if (transfer_->reads())
        std::copy_n(&pending.data[piece.offset], piece.size, place_in(*transfer_, piece));
    if (pending.keeps)
        cache_[piece.line % cache_lines] = {piece.line, pending.data};
    --transfer_->pending;
    ++completions_;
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

uint64_t MemoryPort::page_bytes() noexcept {
    static const auto bytes = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
    return bytes;
}

void MemoryPort::set_access(uint64_t offset, Access access) {
    if (access == Access::none)
        mapped_.erase(offset);
    else
        mapped_[offset] = access;
    const auto wanted = wanted_back_.find(offset);
    if (wanted == wanted_back_.end() || access > wanted->second)
        return;
    wanted_back_.erase(wanted);
    for (const Message request : std::exchange(waiting_, {}))
        forward(request);
}

bool MemoryPort::forward(Message request) {
    const auto opcode = request.opcode<Request>();
    if (!mapped_.empty()) {
        const uint64_t offset = (request.line - device_memory_line) * line_bytes;
        const Access keep = opcode == Request::rd_curr ? Access::read : Access::none;
        if (const auto page = mapped_.find(offset - offset % page_bytes());
            page != mapped_.end() && page->second > keep) {
            if (waiting_.size() == id_count)
                protocol_error("it has more requests open than there are CQIDs");
            waiting_.push_back(request);
            const auto [wanted, added] = wanted_back_.emplace(page->first, keep);
            return std::exchange(wanted->second, std::min(wanted->second, keep)) > keep || added;
        }
    }
    if (opcode != Request::rd_curr)
        forget(request.line - device_memory_line);
    const auto answer = is_write(opcode) ? MemoryRequest::mem_wr_fwd : MemoryRequest::mem_rd_fwd;
    outbox_.push(Message::make(Channel::memory, answer, request.id(), 0, request.line));
    return false;
}

} // namespace softhfi::cxl
