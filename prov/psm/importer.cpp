#include "prov/psm/importer.hpp"

#include "prov/base/memcheck.hpp"
#include "prov/psm/engine.hpp"

namespace softhfi::psm {
namespace {

using namespace std::chrono_literals;
using Ownership = wire::ChunkOwner::State;

constexpr size_t most_window_bytes = hfi::chunk_entries * hfi::tid_entry_bytes;
constexpr size_t page_bytes = 4096;
constexpr size_t least_split_bytes = 16384; // a smaller copy is mostly overhead

// A peer always gets one window if any flow is free, and more only while plenty are.
constexpr unsigned most_peer_windows = 8;
constexpr unsigned plenty_flows = hfi::tid_flows / 2;

constexpr size_t least_grant_limit = 32768;
constexpr size_t first_grant_limit = 262144;
constexpr size_t most_grant_limit = 2 << 20;

constexpr Time timer_interval = 50us;
constexpr Time stall = 20ms;

bool lossy(const Peer &peer) noexcept {
    return peer.reliability != nullptr;
}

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

void Importer::start(Peer &peer, const RemoteBuffer &offer, Request &request) {
    engine_.resume();
    try {
        transfers_.emplace_back(peer, offer, request);
    } catch (const std::bad_alloc &) {
        engine_.out_of_memory(peer);
        return engine_.conclude(peer, request, ENOMEM);
    }
    Inbound &transfer = transfers_.back();
    transfer.self = std::prev(transfers_.end());
    ++peer.transfers;
    if (engine_.closing()) {
        transfer.error = ECANCELED;
        release(peer, offer.id, ECONNRESET);
    }
    if (transfer.rest.size() == 0 || transfer.error != 0)
        return end(transfer);
    if (peer.grants.limit == 0)
        peer.grants.limit = first_grant_limit;
    want_window(transfer);
    grant_all();
}

void Importer::release(Peer &peer, uint64_t id, int error) {
    engine_.sender.post(peer,
                        Engine::header(peer, Opcode::release, id, static_cast<uint64_t>(error)));
}

void Importer::end(Inbound &transfer) {
    Peer &peer = transfer.peer;
    Request &request = transfer.request;
    const int error = transfer.error;
    if (error == 0)
        release(peer, transfer.source.id, 0);
    --peer.transfers;
    transfers_.erase(transfer.self);
    engine_.conclude(peer, request, error);
}

void Importer::want_window(Inbound &transfer) {
    Peer::Grants &grants = transfer.peer.grants;
    if (!std::exchange(transfer.queued, true))
        grants.queue.push_back(transfer);
    if (!std::exchange(grants.listed, true))
        wanting_.push_back(transfer.peer);
}

// Peers take turns, a window at a time.
void Importer::grant_all() {
    for (bool granted = true; granted && engine_.adapter.tids().free_flows() > 0;) {
        granted = false;
        List<Peer, WantsWindow> served;
        for (Peer &peer : wanting_) {
            Peer::Grants &grants = peer.grants;
            const size_t size = next_size(grants.queue.front());
            if (!may_open(peer, size))
                continue;
            open(grants.queue.front(), size);
            granted = true;
            List<Peer, WantsWindow>::remove(peer);
            if ((grants.listed = !grants.queue.empty()))
                served.push_back(peer);
        }
        while (!served.empty())
            wanting_.push_back(served.pop_front());
    }
}

size_t Importer::next_size(const Inbound &transfer) const noexcept {
    const Peer &peer = transfer.peer;
    size_t most = most_window_bytes;
    if (lossy(peer)) // several windows in flight keep the sender busy while we grant the next
        most = std::clamp(std::min(peer.grants.limit, engine_.recovery.capacity(peer)) / 3 &
                              -page_bytes,
                          page_bytes, most);
    else if (peer.grants.windows == transfer.windows) // alone, it keeps both cores busy by halves
        most = std::clamp((transfer.target.size() / 2 + page_bytes - 1) & -page_bytes,
                          least_split_bytes, most);
    return std::min<size_t>(
        most, (transfer.repairs.empty() ? transfer.rest : transfer.repairs.back()).size());
}

bool Importer::may_open(const Peer &peer, size_t size) const noexcept {
    const Peer::Grants &grants = peer.grants;
    const size_t free = engine_.adapter.tids().free_flows();
    if (free == 0 || grants.stalled || peer.ignored)
        return false;
    if (lossy(peer) && lossy_bytes_ > 0 && lossy_bytes_ + size > engine_.recovery.capacity(peer))
        return false;
    return grants.windows == 0 || (grants.windows < most_peer_windows && free > plenty_flows &&
                                   (!lossy(peer) || grants.bytes + size <= grants.limit));
}

void Importer::open(Inbound &transfer, size_t size) {
    Peer &peer = transfer.peer;
    Range &range = transfer.repairs.empty() ? transfer.rest : transfer.repairs.back();
    const iovec piece = transfer.target.slice(range.start, size).pieces()[0];
    const hfi::TidChunk tids = engine_.adapter.tids().open(
        peer, {static_cast<std::byte *>(piece.iov_base), piece.iov_len});

    Window &window = windows_[tids.flow];
    window.transfer = &transfer;
    window.channel = &peer;
    window.chunk = tids;
    window.start = range.start;
    window.serial = ++serial_;
    window.seen = UINT32_MAX;
    window.counted = lossy(peer);
    lossy_bytes_ += window.counted ? tids.size : 0;
    peer.grants.bytes += tids.size;
    ++peer.grants.windows;
    ++transfer.windows;

    range.start += tids.size;
    std::erase_if(transfer.repairs, [](const Range &repair) { return repair.size() == 0; });
    if (transfer.repairs.empty() && transfer.rest.size() == 0) {
        List<Inbound>::remove(transfer);
        transfer.queued = false;
    }

    Grant grant{.offset = window.start, .chunk = tids};
    if (!lossy(peer)) {
        window.link = peer.link;
        window.link->incoming().owners[tids.flow].set(tids.generation, Ownership::offered);
        grant.direct = 1;
        if (transfer.source.pieces.size() > 0 && window.link->memory().can_pull()) {
            grant.spare = transfer.granted % 2 == 0 ? 1 : 0;
            window.kind = hfi::SdmaRequest::Kind::pull;
            window.source = transfer.source.pieces.slice(window.start, tids.size);
            engine_.adapter.submit(window, grant.spare == 0);
        }
    }
    const Opcode opcode = transfer.granted++ == 0 ? Opcode::cts : Opcode::tid_grant;
    engine_.sender.post(peer, Engine::header(peer, opcode, transfer.source.id), bytes_of(grant));
}

void Importer::close(Window &window) {
    Inbound &transfer = *std::exchange(window.transfer, nullptr);
    Peer::Grants &grants = transfer.peer.grants;
    hfi::SdmaEngine::cancel(window);
    engine_.adapter.tids().close(window.chunk);
    window.link = nullptr;
    window.gaps.clear();
    lossy_bytes_ -= window.counted ? window.chunk.size : 0;
    grants.bytes -= window.chunk.size;
    --grants.windows;
    if (--transfer.windows == 0 && !transfer.queued)
        end(transfer);
}

// Sees that the sender will not start a push. False if it is in the middle of one.
bool Importer::take_back(Window &window) noexcept {
    if (!window.link || window.link->released())
        return true;
    wire::ChunkOwner &owner = window.link->incoming().owners[window.chunk.flow];
    return owner.take(window.chunk.generation, Ownership::idle) ||
           !owner.pinned(window.chunk.generation);
}

// Closes a window, and asks again for whatever of it has not come.
void Importer::repair(Window &window) {
    Inbound &transfer = *window.transfer;
    try {
        window.gaps.add({engine_.adapter.tids().reached(window.chunk.flow), window.chunk.size});
        for (const Range &gap : window.gaps.ranges())
            transfer.repairs.push_back({window.start + gap.start, window.start + gap.end});
    } catch (const std::bad_alloc &) {
        return engine_.out_of_memory(transfer.peer); // fail_all() will close the window
    }
    if (!window.gaps.empty())
        want_window(transfer);
    close(window);
}

void Importer::back_off(Peer &peer, uint64_t serial) const noexcept {
    Peer::Grants &grants = peer.grants;
    if (serial <= grants.backed_off_at)
        return;
    grants.backed_off_at = serial_;
    grants.limit = std::max(least_grant_limit,
                            std::min(grants.limit, engine_.recovery.capacity(peer)) * 3 / 4);
}

// The sender has sent all that it will of the windows up to this one.
void Importer::repair_through(Peer &peer, uint64_t serial) {
    bool any_closed = false;
    bool any_data = false;
    for (Window &window : windows_) {
        if (window.transfer == nullptr || window.channel != &peer || window.serial > serial ||
            window.link)
            continue;
        const uint32_t size = window.chunk.size;
        any_closed = true;
        any_data |= engine_.adapter.tids().reached(window.chunk.flow) > 0;
        if (window.gaps.empty() && engine_.adapter.tids().reached(window.chunk.flow) == size) {
            peer.grants.limit = std::min(most_grant_limit, peer.grants.limit + size / 4);
        } else {
            back_off(peer, window.serial);
            ++engine_.counters.windows_repaired;
        }
        repair(window);
    }
    if (!any_closed || !lossy(peer))
        return;
    if (any_data)
        peer.reliability->repairs.end();
    else if (engine_.recovery.suspect_path(peer, peer.reliability->repairs))
        engine_.sender.post(
            peer, Engine::header(peer, Opcode::notice, static_cast<uint64_t>(Notice::narrow)));
}

void Importer::on_expected(Peer &peer, const hfi::Packet &packet) {
    const Header &header = packet.header;
    hfi::TidArray &tids = engine_.adapter.tids();
    Window &window = windows_[header.get<packet::bth::Flow>()];
    const uint64_t offset = header.get<packet::software::RunningOffset>();
    if (packet::rhf::ErrorCode::in(packet.rhf) == packet::rhf::sequence_error) {
        const uint32_t reached = tids.reached(window.chunk.flow);
        if (offset < reached)
            return window.gaps.fill({offset, offset + packet.payload.size()});
        window.gaps.add({reached, offset});
        tids.resume(header);
    }
    if (header.get<packet::bth::Fecn>() != 0 && lossy(peer))
        back_off(peer, window.serial);
    if (header.get<packet::kdeth::SuppressHeader>() != 0)
        return;

    if (!window.link) {
        repair_through(peer, window.serial);
    } else if (!take_back(window)) {
        return engine_.garbled(peer);
    } else if (packet.payload.empty()) { // it was pushed
        mark_written_by_peer(window.chunk.memory_in(tids.entries()));
        tids.placed_directly(window.chunk);
        close(window);
    } else {
        repair(window);
    }
    grant_all();
}

void Importer::on_sdma(const hfi::SdmaCompletion &completion) {
    auto &window = *static_cast<Window *>(completion.request);
    if (completion.status == hfi::SdmaCompletion::Status::taken)
        return;
    if (completion.status == hfi::SdmaCompletion::Status::moved) {
        engine_.adapter.tids().placed_directly(window.chunk);
        close(window);
    } else {
        window.transfer->source.pieces = {};
        repair(window);
    }
    grant_all();
}

void Importer::check_flows(Peer &peer) {
    if (!std::exchange(peer.grants.checking, true))
        engine_.sender.post(peer, Engine::header(peer, Opcode::flow_check, 0, serial_));
}

void Importer::on_flows_checked(Peer &peer, uint64_t serial) {
    peer.grants.checking = peer.grants.stalled = false;
    repair_through(peer, serial);
    grant_all();
}

void Importer::run_timers(Time now) {
    if (now < next_timer_)
        return;
    next_timer_ = now + timer_interval;
    reap();
    bool starving = false;
    for (const Peer &peer : wanting_)
        starving |= peer.grants.windows == 0 && !peer.grants.stalled;

    for (Window &window : windows_) {
        if (window.transfer == nullptr || window.transfer->error != 0)
            continue;
        Peer &peer = window.transfer->peer;
        const uint32_t reached = engine_.adapter.tids().reached(window.chunk.flow);
        if (std::exchange(window.seen, reached) != reached)
            window.seen_at = now;
        if (lossy(peer) && now - window.seen_at > Recovery::timeout(peer))
            check_flows(peer);
        if (starving && now - window.seen_at > stall && !window.queued && take_back(window)) {
            peer.grants.stalled = true;
            check_flows(peer);
            ++engine_.counters.windows_revoked;
            repair(window);
        }
    }
    grant_all();
}

// Closes the windows of transfers that were given up, once nobody can write to them.
void Importer::reap() {
    for (Window &window : windows_)
        if (window.transfer != nullptr && window.transfer->error != 0 && take_back(window))
            close(window);
}

void Importer::fail_all(Peer &peer, int error) {
    Peer::Grants &grants = peer.grants;
    if (std::exchange(grants.listed, false))
        List<Peer, WantsWindow>::remove(peer);
    grants.stalled = grants.checking = false;
    grants.limit = 0;
    for (Window &window : windows_) {
        if (window.transfer != nullptr && window.channel == &peer) {
            hfi::SdmaEngine::cancel(window);
            engine_.adapter.tids().park(window.chunk);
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
        if (transfer.windows == 0)
            end(transfer);
    }
    reap();
    grant_all();
}

void Importer::abandon_all() {
    for (Window &window : windows_)
        if (window.transfer != nullptr)
            close(window);
}

} // namespace softhfi::psm
