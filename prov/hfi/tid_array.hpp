#pragma once

#include "prov/hfi/channel.hpp"
#include "prov/hfi/config.hpp"

namespace softhfi::hfi {

// A range of a receive buffer that is open to one sender. It travels in a grant.
struct TidChunk {
    uint32_t generation;
    uint32_t size;
    uint16_t flow;
    std::array<uint16_t, chunk_entries> entries; // each but the last covers tid_entry_bytes
    uint16_t unused;

    // Checks the fields of a chunk that a peer sent.
    [[nodiscard]] bool plausible() const noexcept {
        return flow < tid_flows && size > 0 && size <= chunk_entries * tid_entry_bytes &&
               generation <= packet::bth::Generation::max;
    }

    // The memory that its entries open in their owner's table. It is empty unless they are all
    // valid, belong to its flow, and cover it exactly.
    [[nodiscard]] IoList memory_in(const wire::TidTable &table) const noexcept;
};
static_assert(sizeof(TidChunk) == 20);

// Expected receive: the TID array, whose entries name memory, and the TID flows, which check each
// packet's generation and sequence before any byte of it is placed.
class TidArray {
public:
    enum class Outcome : uint8_t {
        dropped,
        suppressed,      // placed, and software does not get the header
        delivered,       // placed, and software gets the header
        out_of_sequence, // placed too; software must call resume()
    };

    TidArray(unsigned entries, Counters &counters);
    TidArray(const TidArray &) = delete;
    TidArray &operator=(const TidArray &) = delete;
    ~TidArray() = default;

    [[nodiscard]] size_t free_flows() const noexcept {
        return free_entries_.empty() ? 0 : free_flows_.size();
    }

    // Opens as much of the range's start as the free entries cover. A flow must be free.
    TidChunk open(const Channel &sender, MutableBytes range) noexcept;
    // Drops all further packets of a chunk, but keeps its flow and entries taken.
    void park(const TidChunk &chunk) noexcept { flows_[chunk.flow].sender = nullptr; }
    void close(const TidChunk &chunk) noexcept;

    Outcome place(const Channel &sender, const packet::Header &header, Bytes payload) noexcept;

    // Keeps the entries where peers on this host can read them. No chunk may be open.
    void keep_entries_in(wire::TidTable &shared) noexcept { entries_ = &shared; }
    [[nodiscard]] const wire::TidTable &entries() const noexcept { return *entries_; }
    // Counts a chunk that came in one copy, and so in no packets.
    void placed_directly(const TidChunk &chunk) noexcept { counters_.tid_bytes += chunk.size; }

    // The end of the last packet that came in sequence, from the chunk's start.
    [[nodiscard]] uint32_t reached(unsigned flow) const noexcept { return flows_[flow].reached; }
    // Takes a packet that came out of sequence as the flow's new position.
    void resume(const packet::Header &header) noexcept;

private:
    struct Flow {
        const Channel *sender = nullptr; // null: parked
        uint32_t generation = 0;
        uint32_t sequence = 0;
        uint32_t reached = 0;
    };

    wire::TidTable own_entries_{};
    wire::TidTable *entries_ = &own_entries_;
    std::array<Flow, tid_flows> flows_;
    std::vector<uint16_t> free_entries_;
    Ring<uint16_t, tid_flows> free_flows_; // oldest first, so that generations wrap late
    Counters &counters_;
};

} // namespace softhfi::hfi
