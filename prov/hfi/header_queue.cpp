#include "prov/hfi/header_queue.hpp"

namespace softhfi::hfi {

using namespace packet;

bool HeaderQueue::find_payload(Packet &into, std::byte *scratch) noexcept {
    const size_t size = into.header.payload_size();
    if (size > max_payload_bytes)
        return false;
    if (rhf::EagerBuffer::in(into.rhf) != 0) {
        const size_t index = rhf::EagerIndex::in(into.rhf);
        const size_t offset = rhf::EagerOffset::in(into.rhf) * wire::block_bytes;
        if (index >= wire::eager_buffer_count || offset + size > wire::eager_buffer_bytes)
            return false;
        into.payload = Bytes(port_->eager[index]).subspan(offset, size);
        prefetch_to_read(into.payload);
        return true;
    }
    for (size_t done = 0; done < size; done += inline_block_bytes) {
        if (peek() == 0)
            return false;
        std::memcpy(scratch + done, block(head_).words.data(), inline_block_bytes);
        advance();
    }
    into.payload = {scratch, size};
    return true;
}

bool HeaderQueue::sane() const noexcept {
    constexpr unsigned blocks_checked = 4;
    constexpr unsigned lap = wire::fastbox_blocks % rhf::last_sequence;
    uint8_t next = sequence_;
    for (uint32_t at = head_; at != head_ + blocks_checked; ++at, next = rhf::next_sequence(next)) {
        const uint64_t word = block(at).rhf.load(std::memory_order_relaxed);
        const unsigned last_lap = (next + rhf::last_sequence - lap - 1) % rhf::last_sequence + 1;
        const uint64_t sequence = rhf::Sequence::in(word);
        if (sequence != next && sequence != last_lap && (word != 0 || at >= wire::fastbox_blocks))
            return false;
    }
    return true;
}

} // namespace softhfi::hfi
