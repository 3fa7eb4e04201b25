#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

namespace softhfi {

// Steele, Lea and Flood's SplitMix64. The standard distributions differ between libraries, and a
// seed must replay anywhere.
class Rng {
public:
    explicit constexpr Rng(uint64_t seed) noexcept : state_(seed) {}

    constexpr uint64_t next() noexcept {
        uint64_t bits = state_ += 0x9E3779B97F4A7C15;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
        return bits ^ bits >> 31;
    }
    bool chance(double share) noexcept {
        return static_cast<double>(next() >> 11) * 0x1p-53 < share;
    }
    uint32_t below(size_t limit) noexcept {
        return static_cast<uint32_t>((next() >> 32) * limit >> 32);
    }
    double exponential(double mean) noexcept {
        return -mean * std::log(static_cast<double>((next() >> 11) + 1) * 0x1p-53);
    }
    void fill(std::span<std::byte> bytes) noexcept {
        for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
            const uint64_t word = next();
            std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
        }
    }

private:
    uint64_t state_;
};
static_assert(Rng(0).next() == 0xE220A8397B1DCDAF);

} // namespace softhfi
