#pragma once

#include "prov/base/counters.hpp"
#include "prov/base/io_list.hpp"
#include "prov/base/prefetch.hpp"
#include "prov/base/ring.hpp"
#include "prov/hfi/eager_pool.hpp"
#include "prov/packet/control.hpp"

namespace softhfi::hfi {

constexpr unsigned credit_modulus = 2048;
constexpr size_t inline_block_bytes = sizeof(wire::Block::words);

// Whether a send context lets a packet out. `blank` has the keys and the LID that it was given.
constexpr bool may_send(uint64_t pbc, const packet::Header &header,
                        const packet::Header &blank) noexcept {
    using namespace packet;
    return header.same<lrh::Slid, bth::PKey, kdeth::JKey>(blank) &&
           pbc::Length::in(pbc) == header.get<lrh::Length>() + 1;
}

// Sends by PIO to a peer on this host. The ring of blocks is the peer's header queue, so launching
// a packet is turning its PBC into an RHF; one block is one credit.
//
// A short payload follows its header in the ring, 56 bytes to a block. A longer one goes in an
// eager buffer, unless stalled peers hold them all.
class SendContext : public Hook<> {
public:
    SendContext() noexcept : Hook{} {}
    SendContext(const SendContext &) = delete;
    SendContext &operator=(const SendContext &) = delete;

    void attach(wire::Fastbox &fastbox, EagerPool &pool, Counters &counters) noexcept;
    // Returns the eager buffers that the peer may still be reading.
    BufferSet detach() noexcept;

    // As last read from the peer: there may be more.
    [[nodiscard]] unsigned credits() const noexcept { return credits_; }
    // Whether anything has been sent since attach().
    [[nodiscard]] bool used() const noexcept { return fill_ != 0; }
    // Whether the peer's credit word has ever made no sense.
    [[nodiscard]] bool halted() const noexcept { return halted_; }
    [[nodiscard]] bool watched() const noexcept {
        return fastbox_->watched.load(std::memory_order_relaxed) != 0;
    }

    // A packet that is all header. There must be a credit.
    [[gnu::always_inline]] void put(uint64_t pbc, const packet::Header &header) noexcept {
        --credits_;
        publish(header.words,
                packet::rhf::Length::of(pbc - 1) | packet::rhf::Type::of(packet::rhf::eager));
        // The peer's processor reads ahead of it, so the next blocks must be taken back. Further
        // ahead than this, they are only lost again.
        if (credits_ > blocks_ahead)
            prefetch_to_write(&fastbox_->blocks[(fill_ + blocks_ahead) % wire::fastbox_blocks]);
    }

    // Returns the blocks that it took, or 0 if it must wait for credits. `in_dialogue` says that
    // the peer has sent since our last packet, so that latency is likely to matter more than
    // bandwidth.
    unsigned put(uint64_t pbc, const packet::Header &header, Bytes payload, uint64_t type,
                 bool in_dialogue = false) noexcept;

    void refresh() noexcept;
    // Gives back the buffers that the peer has read. It must be called before the count of blocks
    // has come half way round.
    void repay() noexcept;

private:
    struct Loan {
        uint8_t buffer;
        uint32_t until; // it is free once this many blocks are
    };
    static constexpr uint32_t most_loans = 16;
    static constexpr uint32_t blocks_ahead = 3;

    [[gnu::always_inline]] void publish(const decltype(wire::Block::words) &words,
                                        uint64_t rhf) noexcept {
        wire::Block &block = fastbox_->blocks[fill_++ % wire::fastbox_blocks];
        const unsigned sequence = sequence_;
        sequence_ = packet::rhf::next_sequence(sequence);
        // Word by word: a wider load of a header that has just been edited would stall.
#pragma GCC unroll 7
        for (size_t i = 0; i < words.size(); ++i)
            block.words[i] = words[i];
        // Release pairs with HeaderQueue::peek(). If we die before this store, the block keeps
        // an old sequence number and is never read.
        block.rhf.store(rhf | packet::rhf::Sequence::of(sequence), std::memory_order_release);
    }

    bool has_credits(unsigned blocks) noexcept;
    bool borrow() noexcept;
    unsigned put_inline(uint64_t rhf, const packet::Header &header, Bytes payload) noexcept;

    wire::Fastbox *fastbox_ = nullptr;
    uint32_t fill_ = 0;
    uint16_t credits_ = 0;
    uint8_t sequence_ = 1;
    bool halted_ = false;

    uint32_t freed_ = 0;
    uint32_t buffer_used_ = 0; // bytes, of the newest loan
    EagerPool *pool_ = nullptr;
    Counters *counters_ = nullptr;
    Ring<Loan, most_loans> loans_;
};

} // namespace softhfi::hfi
