#pragma once

#include "prov/hfi/channel.hpp"

#include <functional>

namespace softhfi::hfi {

// A packet wire over the fastboxes, so that faults and capture apply within a host too. Each
// datagram is the payload of a bypass packet, and the adapter at the other end unpacks it.
class FastboxWire final : public wire::PacketWire {
public:
    static constexpr size_t queued_bytes = 8 * wire::eager_buffer_bytes;
    using Directory = std::function<Channel *(Address)>;

    FastboxWire(Directory directory, Counters &counters)
        : directory_(std::move(directory)), counters_(counters) {
        bytes_.reserve(packet::max_payload_bytes);
    }

    [[nodiscard]] const char *name() const noexcept override { return "shm"; }

    // A full fastbox loses the datagram, since waiting for one peer would hold up all the others.
    size_t send(const wire::Path &path, wire::Frames frames) noexcept override {
        Channel *channel = directory_(path.to);
        for (wire::Frames rest = frames; channel != nullptr && channel->link && !rest.empty();) {
            const wire::Frames datagram = wire::first_datagram(rest, path.mtu);
            rest = rest.subspan(datagram.size());
            bytes_.clear();
            for (const packet::Frame &frame : datagram)
                frame.append_to(bytes_);
            packet::Header header = channel->blank;
            header.set_payload_size(bytes_.size());
            channel->put(header, bytes_, packet::rhf::bypass, counters_);
            ++counters_.datagrams_sent;
        }
        return frames.size();
    }

    bool receive(Listener & /*listener*/) noexcept override { return false; }
    [[nodiscard]] uint32_t mtu(Address /*to*/) const noexcept override {
        return packet::max_payload_bytes;
    }
    [[nodiscard]] size_t capacity() const noexcept override { return queued_bytes; }

private:
    Directory directory_;
    Counters &counters_;
    std::vector<std::byte> bytes_;
};

} // namespace softhfi::hfi
