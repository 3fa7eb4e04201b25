#pragma once

#include <bit>
#include <cstdint>

namespace softhfi::packet {

static_assert(std::endian::native == std::endian::little);

// Bits High down to Low of a 64-bit word, numbered as the hardware's documents do.
template <unsigned High, unsigned Low = High> struct Bits {
    static_assert(Low <= High && High < 64);
    static constexpr uint64_t max = ~uint64_t{0} >> (63 - (High - Low));
    static constexpr uint64_t mask = max << Low;

    static constexpr uint64_t of(uint64_t value) noexcept { return (value & max) << Low; }
    static constexpr uint64_t in(uint64_t word) noexcept { return (word >> Low) & max; }
};

} // namespace softhfi::packet
