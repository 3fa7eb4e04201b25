#include "prov/psm/rendezvous_sender.hpp"

namespace softhfi::psm {
namespace {
constexpr uint64_t most_streams = 32 * hfi::tid_flows; // far more than an honest peer asks for
} // namespace

Bytes RendezvousSender::describe(const Peer &peer, uint64_t id, const IoList &data,
                                 MutableBytes room) noexcept {
    const Offer offer{data.size(), id};
    std::memcpy(room.data(), &offer, sizeof offer);
    const Bytes pieces = peer.offers_pull() ? std::as_bytes(data.pieces()) : Bytes{};
    std::ranges::copy(pieces, room.begin() + sizeof offer);
    return room.first(sizeof offer + pieces.size());
}

bool RendezvousSender::offer(Peer &peer, uint64_t id, Request &request) noexcept try {
    transfers_.try_emplace(id, peer, request);
    ++peer.transfers;
    return true;
} catch (const std::bad_alloc &) {
    transport_.out_of_memory(peer);
    return false;
}

void RendezvousSender::on_grant(Peer &peer, const hfi::Packet &packet) {
    const auto found = transfers_.find(packet.header.words[field::subject]);
    Grant grant{};
    if (Bytes payload = packet.payload;
        found == transfers_.end() || &found->second.peer != &peer || !take(payload, grant))
        return transport_.garbled(peer);
    Outbound &transfer = found->second;
    const IoList local = transfer.data.slice(grant.offset, grant.chunk.size);
    if (!grant.chunk.plausible() || local.size() != grant.chunk.size ||
        (grant.direct != 0 && !peer.local()) ||
        peer.streams.started - peer.streams.ended >= most_streams)
        return transport_.garbled(peer);

    const size_t granted = std::max<size_t>(transfer.granted, grant.offset + local.size());
    transport_.counters().sdma_bytes += granted - std::exchange(transfer.granted, granted);
    Stream &stream = transfer.streams.emplace_back();
    stream.transfer = &transfer;
    stream.channel = &peer;
    stream.chunk = grant.chunk;
    stream.source = local;
    if (grant.direct != 0)
        stream.kind = hfi::SdmaRequest::Kind::push;
    ++peer.streams.started;
    transport_.adapter().submit(stream, grant.direct != 0 && grant.spare != 0);
}

void RendezvousSender::on_sdma(const hfi::SdmaCompletion &completion) {
    const auto *stream = static_cast<const Stream *>(completion.request);
    Outbound &transfer = *stream->transfer;
    transfer.streams.remove_if([&](const Stream &each) { return &each == stream; });
    ++transfer.peer.streams.ended;
    answer_flow_check(transfer.peer);
}

void RendezvousSender::on_release(Peer &peer, const Header &header) {
    const auto found = transfers_.find(header.words[field::subject]);
    if (found == transfers_.end() || &found->second.peer != &peer ||
        header.words[field::argument] > highest_errno)
        return transport_.garbled(peer);
    end(found, static_cast<int>(header.words[field::argument]));
    answer_flow_check(peer);
}

RendezvousSender::Transfers::iterator RendezvousSender::end(Transfers::iterator transfer,
                                                            int error) {
    Peer &peer = transfer->second.peer;
    Request &request = transfer->second.request;
    for (Stream &stream : transfer->second.streams) {
        hfi::SdmaEngine::cancel(stream);
        ++peer.streams.ended;
    }
    --peer.transfers;
    const auto next = transfers_.erase(transfer);
    completions_.conclude(peer, request, error);
    return next;
}

void RendezvousSender::on_flow_check(Peer &peer, const Header &header) {
    peer.streams.check = header.words[field::argument];
    peer.streams.check_after = peer.streams.started;
    answer_flow_check(peer);
}

// The answer follows all that was granted before the question.
void RendezvousSender::answer_flow_check(Peer &peer) {
    Peer::Streams &streams = peer.streams;
    if (streams.check != 0 && streams.ended >= streams.check_after)
        outbox_.notify(peer, Notice::flows_checked, std::exchange(streams.check, 0));
}

void RendezvousSender::fail_all(Peer &peer, int error) {
    for (auto transfer = transfers_.begin(); peer.transfers > 0 && transfer != transfers_.end();)
        transfer = &transfer->second.peer == &peer ? end(transfer, error) : std::next(transfer);
    peer.streams = {};
}

} // namespace softhfi::psm
