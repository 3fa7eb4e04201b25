#include "prov/hfi/descriptor_ring.hpp"

namespace softhfi::hfi {
namespace {

using packet::Bits;

using First = Bits<63>;
using Last = Bits<62>;
using ByteCount = Bits<61, 48>;
using Location = Bits<47, 0>;

using FirstEdit = Bits<63, 32>;
using LocationHigh = Bits<31, 16>; // spare on the hardware, whose addresses are physical
using AhgMode = Bits<15, 13>;

enum Mode : uint8_t { off, save_header, one_edit, five_edits, nine_edits };

constexpr size_t most_bytes = 8192;

uint64_t two(const ahg::Edits &edits, size_t first) noexcept {
    return uint64_t{edits[first + 1]} << 32 | edits[first];
}

uint64_t memory_word(uintptr_t at, size_t size) noexcept {
    return Location::of(at) | ByteCount::of(size);
}

uint64_t control_word(uintptr_t at) noexcept {
    return LocationHigh::of(at >> 48);
}

const void *location(uint64_t memory, uint64_t control) noexcept {
    return reinterpret_cast<const void *>(LocationHigh::in(control) << 48 | Location::in(memory));
}

} // namespace

void DescriptorRing::write(uint64_t memory, uint64_t control) noexcept {
    ring_.push({memory, control});
    ++counters_.sdma_descriptors;
}

void DescriptorRing::write_header(const packet::Header &header, bool save) noexcept {
    const auto at = reinterpret_cast<uintptr_t>(&header);
    write(First::of(1) | memory_word(at, sizeof header),
          control_word(at) | AhgMode::of(save ? save_header : off));
}

void DescriptorRing::write_edits(const ahg::Edits &edits, unsigned count) noexcept {
    const Mode mode = count > 5 ? nine_edits : count > 1 ? five_edits : one_edit;
    write(First::of(1), FirstEdit::of(edits[0]) | AhgMode::of(mode));
    for (size_t first = 1; first < count; first += 4)
        write(two(edits, first), two(edits, first + 2));
}

void DescriptorRing::write_payload(const IoList &payload) noexcept {
    for (const iovec &piece : payload.pieces()) {
        for (size_t done = 0; done < piece.iov_len; done += most_bytes) {
            const uintptr_t at = reinterpret_cast<uintptr_t>(piece.iov_base) + done;
            write(memory_word(at, std::min(most_bytes, piece.iov_len - done)), control_word(at));
        }
    }
    ring_.back().memory |= Last::of(1);
}

packet::Header DescriptorRing::read_header() noexcept {
    const Descriptor first = ring_.pop();
    const uint64_t mode = AhgMode::in(first.control);
    if (mode < one_edit) {
        const auto &header =
            *static_cast<const packet::Header *>(location(first.memory, first.control));
        if (mode == save_header)
            ahg_slot_ = header;
        return header;
    }
    packet::Header header = ahg_slot_;
    ahg::apply(static_cast<uint32_t>(FirstEdit::in(first.control)), header);
    for (uint64_t more = mode - one_edit; more > 0; --more) {
        const Descriptor edits = ring_.pop();
        for (const uint64_t edit :
             {edits.memory, edits.memory >> 32, edits.control, edits.control >> 32})
            ahg::apply(static_cast<uint32_t>(edit), header);
    }
    ++counters_.ahg_headers;
    return header;
}

IoList DescriptorRing::read_payload() noexcept {
    IoList payload;
    for (bool last = false; !last;) {
        const Descriptor next = ring_.pop();
        payload.append(location(next.memory, next.control), ByteCount::in(next.memory));
        last = Last::in(next.memory) != 0;
    }
    return payload;
}

} // namespace softhfi::hfi
