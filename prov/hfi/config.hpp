#pragma once

#include "prov/wire/fastbox.hpp"

#include <optional>
#include <vector>

// The sizes of the emulated adapter. Those of shared memory are in wire/fastbox.hpp.
namespace softhfi::hfi {

constexpr unsigned message_contexts = 17;               // the last is for collectives
constexpr unsigned protocol_context = message_contexts; // it owns the TID array
constexpr unsigned receive_contexts = message_contexts + 1;

constexpr unsigned rsm_rules = 4;
constexpr unsigned rsm_map_entries = 256;

constexpr unsigned sdma_engines = 4;       // a power of two
constexpr unsigned sdma_descriptors = 256; // in each engine's ring
constexpr unsigned sdma_completions = 128;

constexpr unsigned tid_flows = wire::fastbox_chunks;
constexpr size_t tid_entry_bytes = size_t{128} << 10;
constexpr unsigned chunk_entries = 4; // the most that one chunk takes

static_assert(tid_flows * chunk_entries == wire::tid_table_entries);

constexpr unsigned fewest_pio_blocks = 8;

// Resources that tests make scarce, and settings that a fabric's manager would choose.
struct Config {
    unsigned tid_entries = wire::tid_table_entries;
    unsigned pio_blocks = 1024; // in the send context that the packet wires share
    bool ahg = true;
    uint16_t pkey = 0x8001;             // of the packets that it sends
    std::vector<uint16_t> other_pkeys;  // of the other partitions that its port is in
    std::optional<uint64_t> fault_salt; // see wire::FaultyWire; by default, the address gives it
};

} // namespace softhfi::hfi
