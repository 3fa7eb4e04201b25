#include "prov/hfi/egress.hpp"

namespace softhfi::hfi {

using namespace packet;

Egress::Egress(unsigned blocks, Counters &counters) : blocks_(blocks), counters_(counters) {
    waiting_.reserve(blocks);
    runs_.reserve(blocks);
}

unsigned Egress::put(const Channel &channel, const Header &header, Bytes payload) noexcept {
    const size_t size = sizeof(PioBlock) + payload.size() + max_trailer_bytes;
    const size_t count = (size + wire::block_bytes - 1) / wire::block_bytes;
    if (fill_ + count > blocks_.size())
        launch();
    if (fill_ + count > blocks_.size())
        return 0;

    PioBlock &first = blocks_[fill_];
    first = {pbc::of(payload.size()), header};
    auto *body = reinterpret_cast<std::byte *>(blocks_.data() + fill_ + 1);
    if (!payload.empty())
        std::memcpy(body, payload.data(), payload.size());
    const size_t trailer = seal(first.header, {body, payload.size()}, body + payload.size());
    waiting_.push_back({{Bytes(body - header_bytes, header_bytes + payload.size() + trailer)}});
    if (runs_.empty() || runs_.back().path != channel.path || runs_.back().wire != channel.wire)
        runs_.push_back({channel.wire, channel.path, 0});
    ++runs_.back().count;
    fill_ += count;
    return static_cast<unsigned>(count);
}

void Egress::launch() noexcept {
    if (!holding())
        return;
    wire::Frames rest = waiting_;
    auto run = runs_.begin();
    for (; run != runs_.end(); ++run) {
        const size_t taken = send(*run->wire, run->path, rest.first(run->count));
        rest = rest.subspan(taken);
        if ((run->count -= taken) > 0)
            break;
    }
    runs_.erase(runs_.begin(), run);
    waiting_.erase(waiting_.begin(), waiting_.end() - static_cast<ptrdiff_t>(rest.size()));
    if (!holding()) {
        fill_ = 0;
        ++counters_.credit_returns;
    }
}

size_t Egress::send(wire::PacketWire &wire, const wire::Path &path, wire::Frames frames) noexcept {
    const size_t taken = wire.send(path, frames);
    counters_.packets_sent += taken;
    if (capture) [[unlikely]]
        capture->record(frames.first(taken));
    return taken;
}

void Egress::send(wire::PacketWire &wire, const wire::Path &path, Header header,
                  Bytes payload) noexcept {
    std::array<std::byte, max_trailer_bytes> trailer{};
    header.set_payload_size(payload.size());
    const size_t size = seal(header, payload, trailer.data());
    const Frame frame{{bytes_of(header), payload, Bytes(trailer).first(size)}};
    send(wire, path, {&frame, 1});
}

} // namespace softhfi::hfi
