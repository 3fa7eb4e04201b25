#include "prov/psm/rendezvous_receiver.hpp"

#include "prov/base/memcheck.hpp"

namespace softhfi::psm {
namespace {

using namespace std::chrono_literals;

constexpr size_t most_chunk_bytes = hfi::chunk_entries * hfi::tid_entry_bytes;
constexpr size_t page_bytes = 4096;
constexpr size_t least_split_bytes = 16384; // a smaller copy is mostly overhead

// A peer always gets one chunk if any flow is free, and more only while plenty are.
constexpr unsigned most_peer_chunks = 8;
constexpr unsigned plenty_flows = hfi::tid_flows / 2;

constexpr size_t most_granted_bytes = 2 << 20; // to one peer, where packets may be lost

constexpr Time timer_interval = 50us;
constexpr Time stall = 20ms;

} // namespace

std::optional<RemoteBuffer> RemoteBuffer::parse(Bytes offer) noexcept {
    Offer head{};
    if (offer.size() > max_offer_bytes || !take(offer, head))
        return std::nullopt;
    RemoteBuffer buffer{head.size, head.id, {}};
    for (iovec piece{}; take(offer, piece);)
        buffer.pieces.append(piece.iov_base, piece.iov_len);
    if (buffer.pieces.size() != 0 && buffer.pieces.size() != buffer.size)
        return std::nullopt;
    return buffer;
}

void RendezvousReceiver::start(Peer &peer, const RemoteBuffer &offer, Request &request) {
    transport_.resume();
    try {
        transfers_.emplace_back(peer, offer, request);
    } catch (const std::bad_alloc &) {
        transport_.out_of_memory(peer);
        return completions_.conclude(peer, request, ENOMEM);
    }
    Inbound &transfer = transfers_.back();
    transfer.self = std::prev(transfers_.end());
    ++peer.transfers;
    if (phase_ != Phase::open) {
        transfer.error = ECANCELED;
        release(peer, offer.id, ECONNRESET);
    }
    if (transfer.rest.size() == 0 || transfer.error != 0)
        return end(transfer);
    want_chunk(transfer);
    grant_all();
}

void RendezvousReceiver::release(Peer &peer, uint64_t id, int error) {
    outbox_.post(peer, peer.header(Opcode::release, id, static_cast<uint64_t>(error)));
}

void RendezvousReceiver::end(Inbound &transfer) {
    Peer &peer = transfer.peer;
    Request &request = transfer.request;
    const int error = transfer.error;
    if (error == 0)
        release(peer, transfer.source.id, 0);
    --peer.transfers;
    transfers_.erase(transfer.self);
    completions_.conclude(peer, request, error);
}

void RendezvousReceiver::want_chunk(Inbound &transfer) {
    Peer::Grants &grants = transfer.peer.grants;
    if (!std::exchange(transfer.queued, true))
        grants.queue.push_back(transfer);
    if (!std::exchange(grants.listed, true))
        wanting_.push_back(transfer.peer);
}

// Peers take turns, a chunk at a time.
void RendezvousReceiver::grant_all() {
    for (bool any = true; any && tids_.free_flows() > 0;) {
        any = false;
        List<Peer, WantsChunk> served;
        for (Peer &peer : wanting_) {
            Peer::Grants &grants = peer.grants;
            const size_t size = next_size(grants.queue.front());
            if (!may_open(peer, size))
                continue;
            open(grants.queue.front(), size);
            any = true;
            List<Peer, WantsChunk>::remove(peer);
            if ((grants.listed = !grants.queue.empty()))
                served.push_back(peer);
        }
        while (!served.empty())
            wanting_.push_back(served.pop_front());
    }
}

size_t RendezvousReceiver::next_size(const Inbound &transfer) const noexcept {
    const Peer &peer = transfer.peer;
    size_t most = most_chunk_bytes;
    if (peer.lossy()) // several chunks in flight keep the sender busy while we grant the next
        most = std::clamp(std::min(std::min(most_granted_bytes, Transport::capacity(peer)) / 3,
                                   transfer.largest_chunk) &
                              -page_bytes,
                          page_bytes, most);
    else if (peer.grants.chunks == transfer.chunks && !transport_.crowded())
        // A lone transfer keeps both cores busy by halves, if both sides can run at once.
        most = std::clamp((transfer.target.size() / 2 + page_bytes - 1) & -page_bytes,
                          least_split_bytes, most);
    return std::min<size_t>(
        most, (transfer.repairs.empty() ? transfer.rest : transfer.repairs.back()).size());
}

bool RendezvousReceiver::may_open(const Peer &peer, size_t size) const noexcept {
    const Peer::Grants &grants = peer.grants;
    const size_t free = tids_.free_flows();
    if (free == 0 || grants.stalled || peer.failed())
        return false;
    if (peer.lossy() && lossy_bytes_ > 0 && lossy_bytes_ + size > Transport::capacity(peer))
        return false;
    return grants.chunks == 0 || (grants.chunks < most_peer_chunks && free > plenty_flows &&
                                  (!peer.lossy() || grants.bytes + size <= most_granted_bytes));
}

void RendezvousReceiver::open(Inbound &transfer, size_t size) {
    Peer &peer = transfer.peer;
    Range &range = transfer.repairs.empty() ? transfer.rest : transfer.repairs.back();
    const iovec piece = transfer.target.slice(range.start, size).pieces()[0];
    const hfi::TidChunk tids =
        tids_.open(peer, {static_cast<std::byte *>(piece.iov_base), piece.iov_len});

    Granted &granted = chunks_[tids.flow];
    granted.transfer = &transfer;
    granted.channel = &peer;
    granted.chunk = tids;
    granted.start = range.start;
    granted.serial = ++serial_;
    granted.seen = UINT32_MAX;
    granted.counted = peer.lossy();
    lossy_bytes_ += granted.counted ? tids.size : 0;
    peer.grants.bytes += tids.size;
    ++peer.grants.chunks;
    ++transfer.chunks;

    range.start += tids.size;
    std::erase_if(transfer.repairs, [](const Range &repair) { return repair.size() == 0; });
    if (transfer.repairs.empty() && transfer.rest.size() == 0) {
        List<Inbound>::remove(transfer);
        transfer.queued = false;
    }

    Grant grant{.offset = granted.start, .chunk = tids};
    if (!peer.lossy() && allows_push(piece)) {
        granted.placement = {peer, tids};
        grant.direct = 1;
        if (transfer.source.pieces.size() > 0 && granted.placement.can_pull()) {
            grant.spare = transfer.grants % 2 == 0 ? 1 : 0;
            granted.kind = hfi::SdmaRequest::Kind::pull;
            granted.source = transfer.source.pieces.slice(granted.start, tids.size);
            transport_.adapter().submit(granted, grant.spare == 0);
        }
    }
    const Opcode opcode = transfer.grants++ == 0 ? Opcode::cts : Opcode::tid_grant;
    outbox_.post(peer, peer.header(opcode, transfer.source.id), bytes_of(grant));
}

void RendezvousReceiver::close(Granted &granted) {
    Inbound &transfer = *std::exchange(granted.transfer, nullptr);
    Peer::Grants &grants = transfer.peer.grants;
    hfi::SdmaEngine::cancel(granted);
    tids_.close(granted.chunk);
    granted.placement = {};
    granted.gaps.clear();
    lossy_bytes_ -= granted.counted ? granted.chunk.size : 0;
    grants.bytes -= granted.chunk.size;
    --grants.chunks;
    if (--transfer.chunks == 0 && !transfer.queued)
        end(transfer);
}

// Closes a chunk, and asks again for whatever of it has not come.
void RendezvousReceiver::repair(Granted &granted) {
    Inbound &transfer = *granted.transfer;
    try {
        granted.gaps.add({tids_.reached(granted.chunk.flow), granted.chunk.size});
        for (const Range &gap : granted.gaps.ranges())
            transfer.repairs.push_back({granted.start + gap.start, granted.start + gap.end});
    } catch (const std::bad_alloc &) {
        return transport_.out_of_memory(transfer.peer); // fail_all() will close the chunk
    }
    if (granted.gaps.joined()) // what came between those gaps must come again
        transfer.largest_chunk = granted.chunk.size / 4;
    if (!granted.gaps.empty())
        want_chunk(transfer);
    close(granted);
}

// The sender has sent all that it will of the chunks up to this one.
void RendezvousReceiver::repair_through(Peer &peer, uint64_t serial) {
    bool any_closed = false;
    bool any_data = false;
    bool any_lost = false;
    for (Granted &granted : chunks_) {
        if (granted.transfer == nullptr || granted.channel != &peer || granted.serial > serial ||
            granted.placement)
            continue;
        const uint32_t reached = tids_.reached(granted.chunk.flow);
        const bool lost = !granted.gaps.empty() || reached != granted.chunk.size;
        any_closed = true;
        any_data |= reached > 0;
        any_lost |= lost;
        transport_.counters().windows_repaired += lost ? 1 : 0;
        repair(granted);
    }
    using Arrived = Transport::Arrived;
    const Arrived arrived = !any_lost ? Arrived::all : any_data ? Arrived::some : Arrived::none;
    if (any_closed && peer.lossy() && transport_.report_chunks(peer, arrived))
        outbox_.notify(peer, Notice::narrow);
}

void RendezvousReceiver::on_expected(Peer &peer, const hfi::Packet &packet) {
    const Header &header = packet.header;
    Granted &granted = chunks_[header.get<packet::bth::Flow>()];
    const uint64_t offset = header.get<packet::software::RunningOffset>();
    if (packet::rhf::ErrorCode::in(packet.rhf) == packet::rhf::sequence_error) {
        const uint32_t reached = tids_.reached(granted.chunk.flow);
        if (offset < reached)
            return granted.gaps.fill({offset, offset + packet.payload.size()});
        granted.gaps.add({reached, offset});
        tids_.resume(header);
    }
    if (header.get<packet::kdeth::SuppressHeader>() != 0)
        return;

    if (!granted.placement) {
        repair_through(peer, granted.serial);
    } else if (!granted.placement.take_back()) {
        return transport_.garbled(peer);
    } else if (packet.payload.empty()) { // it was pushed
        mark_written_by_peer(granted.chunk.memory_in(tids_.entries()));
        tids_.placed_directly(granted.chunk);
        close(granted);
    } else {
        repair(granted);
    }
    grant_all();
}

void RendezvousReceiver::on_sdma(const hfi::SdmaCompletion &completion) {
    auto &granted = *static_cast<Granted *>(completion.request);
    if (completion.status == hfi::SdmaCompletion::Status::taken)
        return;
    if (completion.status == hfi::SdmaCompletion::Status::moved) {
        tids_.placed_directly(granted.chunk);
        close(granted);
    } else {
        granted.transfer->source.pieces = {};
        repair(granted);
    }
    grant_all();
}

void RendezvousReceiver::check_flows(Peer &peer) {
    if (!std::exchange(peer.grants.checking, true))
        outbox_.post(peer, peer.header(Opcode::flow_check, 0, serial_));
}

void RendezvousReceiver::on_flows_checked(Peer &peer, uint64_t serial) {
    peer.grants.checking = peer.grants.stalled = false;
    repair_through(peer, serial);
    grant_all();
}

void RendezvousReceiver::run_timers(Time now) {
    if (now < next_timer_)
        return;
    next_timer_ = now + timer_interval;
    reap();
    bool starving = false;
    for (const Peer &peer : wanting_)
        starving |= peer.grants.chunks == 0 && !peer.grants.stalled;

    for (Granted &granted : chunks_) {
        if (granted.transfer == nullptr || granted.transfer->error != 0)
            continue;
        Peer &peer = granted.transfer->peer;
        const uint32_t reached = tids_.reached(granted.chunk.flow);
        if (std::exchange(granted.seen, reached) != reached)
            granted.seen_at = now;
        if (peer.lossy() && now - granted.seen_at > Transport::timeout(peer))
            check_flows(peer);
        const Time patience = peer.lossy() ? peer.reliability->least_timeout : Time{};
        if (starving && now - granted.seen_at > std::max(stall, patience) && !granted.queued &&
            granted.placement.take_back()) {
            peer.grants.stalled = true;
            check_flows(peer);
            ++transport_.counters().windows_revoked;
            repair(granted);
        }
    }
    grant_all();
}

// Closes the chunks of transfers that were given up, once nobody can write to them.
void RendezvousReceiver::reap() {
    for (Granted &granted : chunks_)
        if (granted.transfer != nullptr && granted.transfer->error != 0 &&
            granted.placement.take_back())
            close(granted);
}

void RendezvousReceiver::fail_all(Peer &peer, int error) {
    Peer::Grants &grants = peer.grants;
    if (std::exchange(grants.listed, false))
        List<Peer, WantsChunk>::remove(peer);
    grants.stalled = grants.checking = false;
    for (Granted &granted : chunks_) {
        if (granted.transfer != nullptr && granted.channel == &peer) {
            hfi::SdmaEngine::cancel(granted);
            tids_.park(granted.chunk);
        }
    }
    for (auto at = transfers_.begin(); peer.transfers > 0 && at != transfers_.end();) {
        Inbound &transfer = *at++;
        if (&transfer.peer != &peer || transfer.error != 0)
            continue;
        transfer.error = error;
        release(peer, transfer.source.id, ECONNRESET);
        if (std::exchange(transfer.queued, false))
            List<Inbound>::remove(transfer);
        if (transfer.chunks == 0)
            end(transfer);
    }
    reap();
    grant_all();
}

void RendezvousReceiver::abandon_all() {
    for (Granted &granted : chunks_)
        if (granted.transfer != nullptr)
            close(granted);
}

} // namespace softhfi::psm
