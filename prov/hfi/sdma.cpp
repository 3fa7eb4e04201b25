#include "prov/hfi/sdma.hpp"

#include "prov/base/prefetch.hpp"

#include <algorithm>

namespace softhfi::hfi {
namespace {

using namespace packet;
using Kind = SdmaRequest::Kind;
using Status = SdmaCompletion::Status;
using Ownership = wire::ChunkOwner::State;

constexpr size_t burst_bytes = 65507; // what UDP takes in one call

Header expected_header(const SdmaRequest &request, uint32_t offset, uint32_t sequence,
                       size_t size) noexcept {
    const TidChunk &chunk = request.chunk;
    const uint16_t entry = chunk.entries[offset / tid_entry_bytes];
    const bool last = size == 0 || offset + size == chunk.size;
    Header header = request.channel->blank;
    header.set_opcode(Opcode::expected);
    header.set_payload_size(size);
    header.set<bth::Context>(protocol_context);
    header.set<bth::Flow>(chunk.flow);
    header.set<bth::AckRequest>(last);
    header.set<bth::Generation>(chunk.generation);
    header.set<bth::Sequence>(sequence);
    header.set<kdeth::SuppressHeader>(!last);
    header.set<kdeth::Tid>(entry / 2);
    header.set<kdeth::TidControl>(entry % 2 + 1);
    header.set<kdeth::Offset>(offset % tid_entry_bytes / 4);
    header.set<software::RunningOffset>(offset);
    return header;
}

} // namespace

void SdmaEngine::submit(SdmaRequest &request, bool spare) noexcept {
    request.queued = true;
    (spare ? spares_ : work_).push_back(request);
    ++counters_.sdma_requests;
}

void SdmaEngine::cancel(SdmaRequest &request) noexcept {
    if (std::exchange(request.queued, false))
        List<SdmaRequest>::remove(request);
}

void SdmaEngine::complete(SdmaRequest &request, Status status) noexcept {
    cancel(request);
    completions.push({&request, status});
}

// The other side does not tell us when it has moved one of our spares, so they would pile up in a
// busy engine.
void SdmaEngine::drop_taken_spares() noexcept {
    while (!spares_.empty() && completions.room() > 0) {
        SdmaRequest &request = spares_.front();
        const wire::ShmLink &link = *request.channel->link;
        const wire::Fastbox &fastbox =
            request.kind == Kind::push ? link.outgoing() : link.incoming();
        if (fastbox.owners[request.chunk.flow].offered(request.chunk.generation))
            return;
        complete(request, Status::taken);
    }
}

bool SdmaEngine::step() noexcept {
    drop_taken_spares();
    const Channel *blocked = nullptr; // a channel's chunks go in order
    for (SdmaRequest &request : work_) {
        if (completions.room() == 0)
            return true;
        if (request.channel == blocked && request.kind != Kind::pull)
            continue;
        const Step step = attempt(request);
        if (step == Step::moved)
            return true;
        if (step == Step::blocked)
            blocked = request.channel;
    }
    // From the back, since the other side works from the front.
    while (!spares_.empty() && completions.room() > 0) {
        SdmaRequest &request = spares_.back();
        List<SdmaRequest>::remove(request);
        work_.push_back(request);
        if (attempt(request) == Step::moved)
            return true;
    }
    return !completions.empty();
}

SdmaEngine::Step SdmaEngine::attempt(SdmaRequest &request) noexcept {
    switch (request.kind) {
    case Kind::push:
        return push(request);
    case Kind::announce:
        return announce(request);
    case Kind::pull:
        return pull(request);
    case Kind::stream:
        break;
    }
    return stream(request);
}

SdmaEngine::Step SdmaEngine::push(SdmaRequest &request) noexcept {
    wire::ShmLink &link = *request.channel->link;
    const TidChunk &chunk = request.chunk;
    wire::ChunkOwner &owner = link.outgoing().owners[chunk.flow];
    if (!owner.take(chunk.generation, Ownership::pushing)) {
        complete(request, Status::taken);
        return Step::skipped;
    }
    // What the receiver's entries do not open goes as packets, which its adapter will check.
    const IoList target = chunk.memory_in(link.port().tids);
    const bool pushed = target.size() > 0 && link.memory().push(request.source, target);
    owner.set(chunk.generation, pushed ? Ownership::pushed : Ownership::streaming);
    request.kind = pushed ? Kind::announce : Kind::stream;
    if (pushed) {
        ++counters_.windows_pushed;
        announce(request);
    }
    return Step::moved;
}

SdmaEngine::Step SdmaEngine::announce(SdmaRequest &request) noexcept {
    if (request.channel->put(expected_header(request, 0, 0, 0), {}, rhf::expected, counters_) == 0)
        return Step::blocked;
    complete(request, Status::moved);
    return Step::moved;
}

SdmaEngine::Step SdmaEngine::pull(SdmaRequest &request) noexcept {
    wire::ShmLink &link = *request.channel->link;
    const TidChunk &chunk = request.chunk;
    if (!link.incoming().owners[chunk.flow].take(chunk.generation, Ownership::pulling)) {
        complete(request, Status::taken);
        return Step::skipped;
    }
    const bool pulled = link.memory().pull(chunk.memory_in(tids_.entries()), request.source);
    // A sender says that it is leaving before its application may reuse the buffer.
    std::atomic_thread_fence(std::memory_order_acquire);
    if (!pulled || link.incoming().close_state.load() != wire::CloseState::none) {
        complete(request, Status::failed);
        return Step::moved;
    }
    ++counters_.windows_pulled;
    complete(request, Status::moved);
    return Step::moved;
}

SdmaEngine::Step SdmaEngine::stream(SdmaRequest &request) noexcept {
    Channel &channel = *request.channel;
    const Time now = channel.pacer != nullptr ? clock_.now() : Time{};
    const size_t allowance = channel.pacer != nullptr ? channel.pacer->allowance(now) : SIZE_MAX;
    if (allowance == 0)
        return Step::blocked;
    const size_t described = describe_burst(request, std::min(allowance, burst_bytes));
    const size_t sent = launch_burst(channel);
    request.refused = false;
    if (sent < described)
        described_[sent].request->refused = true;
    if (sent == 0)
        return Step::blocked;
    counters_.sdma_packets += sent;
    size_t bytes = 0;
    for (const auto &[owner, end] : std::span(described_).first(sent)) {
        bytes += end - std::exchange(owner->offset, end);
        ++owner->sequence;
        if (end == owner->chunk.size)
            complete(*owner, Status::moved);
    }
    if (channel.pacer != nullptr)
        channel.pacer->on_burst(bytes, now);
    return Step::moved;
}

// The driver's half. Returns how many packets it described. A burst runs on into the channel's next
// chunk, since the end of a chunk would otherwise cost a system call of its own.
size_t SdmaEngine::describe_burst(SdmaRequest &first, size_t most_bytes) noexcept {
    const Channel &channel = *first.channel;
    const size_t fitting = most_bytes / (channel.max_payload() + overhead_bytes);
    const size_t most = first.refused ? 1 : std::clamp<size_t>(fitting, 1, most_burst_packets);
    size_t count = 0;
    size_t chunks = completions.room();
    for (SdmaRequest *request = &first; chunks > 0 && describe(*request, count, most); --chunks) {
        request = work_.after(*request);
        if (request == nullptr || request->channel != &channel || request->kind != Kind::stream)
            break;
    }
    return count;
}

// Adds a chunk's packets to the burst, and returns whether others may follow them. A packet never
// spans two TID entries.
bool SdmaEngine::describe(SdmaRequest &request, size_t &count, size_t most) noexcept {
    const size_t fragment = request.channel->max_payload();
    const size_t start = count;
    uint32_t offset = request.offset;
    for (uint32_t i = 0; offset < request.chunk.size; ++i) {
        if (count == most || descriptors_.room() < DescriptorRing::most_per_packet)
            return false;
        const size_t size = std::min({fragment, size_t{request.chunk.size - offset},
                                      tid_entry_bytes - offset % tid_entry_bytes});
        const Header wanted = expected_header(request, offset, request.sequence + i, size);
        if (i == 0 || !ahg_) {
            descriptors_.write_header(templates_[count] = wanted, ahg_);
        } else {
            const Header &saved = templates_[start];
            ahg::Edits edits{};
            unsigned edited = 0;
            ahg::edit<lrh::Length>(saved, wanted, edits, edited);
            ahg::edit<bth::PadCount>(saved, wanted, edits, edited);
            ahg::edit<bth::Psn>(saved, wanted, edits, edited);
            ahg::edit<kdeth::Offset>(saved, wanted, edits, edited);
            ahg::edit<software::RunningOffset>(saved, wanted, edits, edited);
            descriptors_.write_edits(edits, edited);
        }
        const IoList payload = request.source.slice(offset, size);
        descriptors_.write_payload(payload);
        offset += static_cast<uint32_t>(size);
        described_[count++] = {&request, offset};
        if (payload.pieces().size() > 1)
            return false; // there is room to join the pieces of one packet
        prefetch_pages({static_cast<const std::byte *>(payload.pieces()[0].iov_base), size});
    }
    return true;
}

// The engine's half. Returns how many packets went; the rest will be described again.
size_t SdmaEngine::launch_burst(Channel &channel) noexcept {
    // Each trailer lies just before the next header, so that the wire sees one piece for the two.
    std::array<std::byte, (header_bytes + max_trailer_bytes) * most_burst_packets> framing;
    std::array<std::byte, max_payload_bytes> joined;
    std::array<Frame, most_burst_packets> frames;
    std::byte *next = framing.data();
    size_t count = 0;
    for (bool room = true; !descriptors_.empty();) {
        Header header = descriptors_.read_header();
        const IoList pieces = descriptors_.read_payload();
        const Bytes payload = pieces.gather(0, pieces.size(), joined.data());
        if (channel.lossless()) {
            room = room && channel.put(header, payload, rhf::expected, counters_) > 0;
            count += room ? 1 : 0;
            continue;
        }
        const size_t trailer = seal(header, payload, next + header_bytes);
        std::memcpy(next, &header, header_bytes);
        frames[count++] = {
            {Bytes(next, header_bytes), payload, Bytes(next + header_bytes, trailer)}};
        next += header_bytes + trailer;
    }
    return channel.lossless()
               ? count
               : egress_.send(*channel.wire, channel.path, std::span(frames).first(count));
}

} // namespace softhfi::hfi
