#pragma once

#include "prov/packet/header.hpp"

// Automatic header generation. An engine keeps the first header of a burst in a slot, and makes
// each later one from it with a few edits that ride in the descriptors.
namespace softhfi::hfi::ahg {

constexpr unsigned max_edits = 9;
using Edits = std::array<uint32_t, max_edits>;

using Enable = packet::Bits<31>;
using StartBit = packet::Bits<28, 24>;
using Width = packet::Bits<23, 20>; // 16 is stored as 0
using Index = packet::Bits<19, 16>; // in DWs, of which the PBC is the first two
using Value = packet::Bits<15, 0>;

constexpr unsigned pbc_dws = 2;

// Adds the edits that give a field the value it has in `wanted`: one for each half of its DW
// that differs from the saved header's.
template <class Field> void edit(const packet::Header &saved, const packet::Header &wanted,
                                 Edits &edits, unsigned &count) noexcept {
    const auto now = static_cast<uint32_t>(wanted.words[Field::word] >> Field::shift);
    const auto before = static_cast<uint32_t>(saved.words[Field::word] >> Field::shift);
    for (const unsigned start : {0U, 16U})
        if (Value::of((now ^ before) >> start) != 0)
            edits[count++] = static_cast<uint32_t>(
                Enable::of(1) | StartBit::of(start) | Width::of(16) |
                Index::of(pbc_dws + Field::offset / 4) | Value::of(now >> start));
}

inline void apply(uint32_t edit, packet::Header &header) noexcept {
    if (Enable::in(edit) == 0)
        return;
    const uint64_t dw = Index::in(edit)-pbc_dws;
    const uint64_t shift = dw % 2 * 32 + StartBit::in(edit);
    const uint64_t mask = ((uint64_t{1} << (Width::in(edit) == 0 ? 16 : Width::in(edit))) - 1)
                          << shift;
    uint64_t &word = header.words[dw / 2];
    word = (word & ~mask) | (Value::in(edit) << shift & mask);
}

} // namespace softhfi::hfi::ahg
