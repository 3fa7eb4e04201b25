#pragma once

#include "prov/base/counters.hpp"
#include "prov/base/io_list.hpp"
#include "prov/base/ring.hpp"
#include "prov/hfi/ahg.hpp"
#include "prov/hfi/config.hpp"

namespace softhfi::hfi {

// An SDMA engine's descriptors, in the hardware's format. The driver's half writes them, and the
// engine's half turns them back into headers and memory to move.
class DescriptorRing {
public:
    // The most that one packet takes: its header, two more of edits, and its payload's pieces.
    static constexpr uint32_t most_per_packet = 3 + IoList::max_pieces;

    explicit DescriptorRing(Counters &counters) noexcept : counters_(counters) {}

    [[nodiscard]] bool empty() const noexcept { return ring_.empty(); }
    [[nodiscard]] uint32_t room() const noexcept { return ring_.room(); }

    // Each packet is one of these two, and then its payload. `header` must last until it is read.
    void write_header(const packet::Header &header, bool save) noexcept;
    void write_edits(const ahg::Edits &edits, unsigned count) noexcept;
    void write_payload(const IoList &payload) noexcept;

    packet::Header read_header() noexcept;
    IoList read_payload() noexcept;

private:
    struct Descriptor {
        uint64_t memory;
        uint64_t control;
    };

    void write(uint64_t memory, uint64_t control) noexcept;

    Ring<Descriptor, sdma_descriptors> ring_;
    packet::Header ahg_slot_{};
    Counters &counters_;
};

} // namespace softhfi::hfi
