#include "prov/hfi/send_context.hpp"

#include "prov/base/copy.hpp"

#include <algorithm>

namespace softhfi::hfi {
namespace {

using namespace packet;

constexpr size_t short_payload_bytes = 2 * inline_block_bytes;
constexpr size_t page_bytes = 4096;

// When the pool runs low each peer may hold only a few buffers, so that stalled ones leave some.
constexpr size_t scarce_buffers = wire::eager_buffer_count / 4;
constexpr uint32_t loans_when_scarce = 2;

// Above this size the C library copies with string instructions. They stream well, but another core
// takes longer to read what they have just written.
constexpr size_t most_plain_copy = 2048;

void copy_in_plain_stores(std::byte *to, Bytes from) noexcept {
    for (size_t at = 0; at < from.size(); at += most_plain_copy)
        copy_by_call(to + at, &from[at], std::min(from.size() - at, most_plain_copy));
}

} // namespace

void SendContext::attach(wire::Fastbox &fastbox, EagerPool &pool, Counters &counters) noexcept {
    fastbox_ = &fastbox;
    pool_ = &pool;
    counters_ = &counters;
    fill_ = freed_ = 0;
    credits_ = wire::fastbox_blocks;
    sequence_ = 1;
    halted_ = false;
}

BufferSet SendContext::detach() noexcept {
    BufferSet held;
    if (!loans_.empty())
        List<SendContext>::remove(*this);
    while (!loans_.empty())
        held[loans_.pop().buffer] = true;
    fastbox_ = nullptr;
    credits_ = 0;
    return held;
}

void SendContext::refresh() noexcept {
    // Acquire pairs with HeaderQueue::return_credits(): its reads end before we write there again.
    const uint64_t word = fastbox_->credit.load(std::memory_order_acquire);
    const auto used = static_cast<uint32_t>((fill_ - word) % credit_modulus);
    if (word >= credit_modulus || used > fill_ - freed_) [[unlikely]] {
        halted_ = true;
        return;
    }
    freed_ = fill_ - used;
    credits_ = static_cast<uint16_t>(wire::fastbox_blocks - used);
}

bool SendContext::has_credits(unsigned blocks) noexcept {
    if (credits_ < blocks)
        refresh();
    return credits_ >= blocks;
}

void SendContext::repay() noexcept {
    if (loans_.empty())
        return;
    refresh();
    while (!loans_.empty() && static_cast<int32_t>(freed_ - loans_.front().until) >= 0)
        pool_->give_back(loans_.pop().buffer);
    if (loans_.empty())
        List<SendContext>::remove(*this);
}

bool SendContext::borrow() noexcept {
    repay();
    if (pool_->free_count() < scarce_buffers)
        for (SendContext &borrower : pool_->borrowers)
            borrower.repay();
    if (pool_->free_count() == 0 ||
        loans_.size() >= (pool_->free_count() < scarce_buffers ? loans_when_scarce : most_loans))
        return false;
    if (loans_.empty())
        pool_->borrowers.push_back(*this);
    loans_.push({pool_->take(), fill_});
    buffer_used_ = 0;
    ++counters_->eager_buffers;
    return true;
}

unsigned SendContext::put(uint64_t pbc, const Header &header, Bytes payload, uint64_t type,
                          bool in_dialogue) noexcept {
    const uint64_t rhf = rhf::Length::of(pbc - 1) | rhf::Type::of(type);
    if (payload.size() <= short_payload_bytes)
        return put_inline(rhf, header, payload);
    if (!has_credits(1))
        return 0;
    // Small payloads keep to a buffer's first page for as long as the peer keeps up with them.
    if (payload.size() <= page_bytes / 4 && buffer_used_ <= page_bytes &&
        buffer_used_ + payload.size() > page_bytes)
        repay();
    if ((loans_.empty() || buffer_used_ + payload.size() > wire::eager_buffer_bytes) && !borrow())
        return loans_.empty() ? put_inline(rhf, header, payload) : 0;

    Loan &loan = loans_.back();
    const uint32_t offset = buffer_used_;
    const MutableBytes buffer(pool_->buffer(loan.buffer), wire::eager_buffer_bytes);
    const bool urgent = in_dialogue && payload.size() > most_plain_copy;
    if (urgent)
        copy_in_plain_stores(&buffer[offset], payload);
    else
        std::memcpy(&buffer[offset], payload.data(), payload.size());
    buffer_used_ +=
        static_cast<uint32_t>((payload.size() + wire::block_bytes - 1) & -wire::block_bytes);
    --credits_;
    // Credits tell us when the buffer is free, so they must not wait for a batch.
    publish(header.words, rhf | rhf::EagerBuffer::of(1) | rhf::EagerIndex::of(loan.buffer) |
                              rhf::EagerOffset::of(offset / wire::block_bytes) |
                              rhf::ReturnCredit::of(1));
    loan.until = fill_;
    // While the peer answers, take back from its cache the room for another such payload.
    if (urgent && buffer_used_ + payload.size() <= buffer.size())
        prefetch_to_write(buffer.subspan(buffer_used_, payload.size()));
    return 1;
}

unsigned SendContext::put_inline(uint64_t rhf, const Header &header, Bytes payload) noexcept {
    const auto blocks =
        static_cast<unsigned>(1 + (payload.size() + inline_block_bytes - 1) / inline_block_bytes);
    if (!has_credits(blocks))
        return 0;
    credits_ = static_cast<uint16_t>(credits_ - blocks);
    counters_->inline_payloads += payload.empty() ? 0 : 1;

    // The payload's blocks go first, since the header's makes them all valid. They have sequence
    // numbers too, so that no stale word is ever taken for one.
    uint32_t at = fill_;
    uint8_t sequence = sequence_;
    while (!payload.empty()) {
        const size_t size = std::min(payload.size(), inline_block_bytes);
        wire::Block &block = fastbox_->blocks[++at % wire::fastbox_blocks];
        sequence = rhf::next_sequence(sequence);
        copy_by_call(block.words.data(), payload.data(), size);
        block.rhf.store(rhf::Sequence::of(sequence), std::memory_order_relaxed);
        payload = payload.subspan(size);
    }
    publish(header.words, rhf);
    fill_ = at + 1;
    sequence_ = rhf::next_sequence(sequence);
    return blocks;
}

} // namespace softhfi::hfi
