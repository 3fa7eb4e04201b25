#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// The memory that two endpoints on one host share. Either may die at any instruction, or write
// nonsense: there are no locks or pointers here, and readers check what they copy.
namespace softhfi::wire {

constexpr size_t block_bytes = 64;
constexpr unsigned fastbox_blocks = 256;
constexpr unsigned fastbox_chunks = 32;
constexpr unsigned tid_table_entries = 128;
constexpr unsigned eager_buffer_count = 128;
constexpr size_t eager_buffer_bytes = size_t{32} << 10;
constexpr unsigned max_local_peers = 3968;

// One entry of a header queue. It is valid once the RHF has the next sequence number.
struct alignas(block_bytes) Block {
    std::array<uint64_t, 7> words;
    std::atomic<uint64_t> rhf;
};
static_assert(sizeof(Block) == block_bytes && std::atomic<uint64_t>::is_always_lock_free);

// Settles which side moves a chunk. The receiver offers it, and whichever side first replaces
// `offered` moves it.
class alignas(block_bytes) ChunkOwner {
public:
    enum class State : uint8_t { idle, offered, pulling, pushing, pushed, streaming };

    // Release pairs with take() and pinned(): a push ends before the receiver reuses the buffer.
    void set(uint32_t generation, State state) noexcept {
        word_.store(word(generation, state), std::memory_order_release);
    }
    bool take(uint32_t generation, State state) noexcept {
        uint32_t offer = word(generation, State::offered);
        return word_.load(std::memory_order_relaxed) == offer &&
               word_.compare_exchange_strong(offer, word(generation, state),
                                             std::memory_order_acq_rel);
    }
    [[nodiscard]] bool offered(uint32_t generation) const noexcept {
        return word_.load(std::memory_order_relaxed) == word(generation, State::offered);
    }
    // Whether the sender may be writing to the chunk. If it dies there, this stays true.
    [[nodiscard]] bool pinned(uint32_t generation) const noexcept {
        return word_.load(std::memory_order_acquire) == word(generation, State::pushing);
    }

private:
    static uint32_t word(uint32_t generation, State state) noexcept {
        return generation << 8 | static_cast<uint32_t>(state);
    }

    std::atomic<uint32_t> word_;
};

// How a sender has ended: it closed its endpoint, gave up the link, or is exiting without a close.
enum class CloseState : uint8_t { none, closed, broken, exiting };

// One direction of a pair: the sender's PIO ring, which is also the receiver's header queue.
// The words that change are two lines apart, since processors fetch lines in pairs.
struct Fastbox {
    alignas(128) std::atomic<uint64_t> credit; // receiver: blocks freed, modulo 2048
    alignas(128) std::atomic<uint8_t> watched; // receiver: it polls this fastbox, so do not ring
    alignas(
        128) std::atomic<CloseState> close_state; // sender: its buffers are no longer to be read
    alignas(128) std::array<ChunkOwner, fastbox_chunks> owners; // both; one for each TID flow
    alignas(4096) std::array<Block, fastbox_blocks> blocks;     // sender
};
static_assert(sizeof(Fastbox) == 20 << 10);

// An entry of an adapter's TID array. It opens a range of the owner's memory to one flow.
struct TidEntry {
    uint64_t address;
    uint32_t size; // 0: the entry is not valid
    uint32_t chunk_offset : 24;
    uint32_t flow : 8;
};
static_assert(sizeof(TidEntry) == 16);
using TidTable = std::array<TidEntry, tid_table_entries>;

// What an endpoint shows to all its local peers.
struct Port {
    // Peers set these two, and the owner clears them.
    alignas(64) std::atomic<uint8_t> rung;
    alignas(64) std::array<std::atomic<uint8_t>, max_local_peers> bells;
    // The owner sets these. A peer that finds it asleep clears that and wakes it.
    alignas(64) std::atomic<uint8_t> may_sleep;
    std::atomic<uint8_t> asleep;
    // Peers can only read the rest. A peer that holds a chunk finds its memory in `tids`, whose
    // entries the owner leaves alone until the chunk's ChunkOwner says that the copy has ended.
    alignas(4096) TidTable tids;
    // The payloads of what the owner sends.
    alignas(4096) std::array<std::array<std::byte, eager_buffer_bytes>, eager_buffer_count> eager;
};
static_assert(offsetof(Port, tids) == 4096);

} // namespace softhfi::wire
