#pragma once

#include <cstdint>
#include <cstring>

namespace softhfi {

// Copies by a call of the C library. A compiler that knows a bound on the size would use string
// instructions instead, which are slow to start.
inline void copy_by_call(void *to, const void *from, size_t size) noexcept {
    asm("" : "+r"(size));
    std::memcpy(to, from, size);
}

// These two copy up to eight bytes to and from a register. They touch no other bytes and make no
// call.
inline uint64_t load_small(const void *from, size_t size) noexcept {
    const auto *bytes = static_cast<const unsigned char *>(from);
    if (size >= 4) {
        uint32_t low = 0;
        uint32_t high = 0;
        std::memcpy(&low, bytes, 4);
        std::memcpy(&high, bytes + size - 4, 4);
        return low | uint64_t{high} << 8 * (size - 4);
    }
    uint64_t word = 0;
    for (size_t i = 0; i < size; ++i)
        word |= uint64_t{bytes[i]} << 8 * i;
    return word;
}

inline void store_small(void *to, uint64_t word, size_t size) noexcept {
    auto *bytes = static_cast<unsigned char *>(to);
    if (size == 8) {
        std::memcpy(bytes, &word, 8);
    } else if (size >= 4) {
        const uint64_t high = word >> 8 * (size - 4);
        std::memcpy(bytes, &word, 4);
        std::memcpy(bytes + size - 4, &high, 4);
    } else {
        for (size_t i = 0; i < size; ++i)
            bytes[i] = static_cast<unsigned char>(word >> 8 * i);
    }
}

} // namespace softhfi
