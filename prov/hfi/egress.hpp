#pragma once

#include "prov/hfi/channel.hpp"
#include "prov/wire/capture.hpp"

#include <optional>

namespace softhfi::hfi {

// Sends on the packet wires, through the one PIO send context that all their peers share.
//
// A packet waits in the context's blocks until launch(), which lets several leave in one datagram.
// Its credits come back when the wire has taken it.
class Egress {
public:
    Egress(unsigned blocks, Counters &counters);

    [[nodiscard]] size_t max_pio_payload() const noexcept {
        return (blocks_.size() / 2 - 1) * wire::block_bytes;
    }
    [[nodiscard]] bool holding() const noexcept { return !waiting_.empty(); }

    // Returns the blocks that it took, or 0 if there are no credits.
    unsigned put(const Channel &channel, const packet::Header &header, Bytes payload) noexcept;
    void launch() noexcept;

    // Sends sealed packets that lie elsewhere. Returns how many the wire took.
    size_t send(wire::PacketWire &wire, const wire::Path &path, wire::Frames frames) noexcept;
    // Seals and sends one packet outside any context, as the driver would. It may be lost.
    void send(wire::PacketWire &wire, const wire::Path &path, packet::Header header,
              Bytes payload) noexcept;

    std::optional<wire::Capture> capture;

private:
    struct alignas(wire::block_bytes) PioBlock {
        uint64_t pbc;
        packet::Header header;
    };
    // Packets in a row for one peer.
    struct Run {
        wire::PacketWire *wire;
        wire::Path path;
        size_t count;
    };

    std::vector<PioBlock> blocks_;
    size_t fill_ = 0;
    std::vector<packet::Frame> waiting_;
    std::vector<Run> runs_;
    Counters &counters_;
};

} // namespace softhfi::hfi
