#pragma once

#include <cstdint>

namespace softhfi {

// Steele, Lea and Flood's generator. It is one word, and a seed replays on every platform.
class SplitMix64 {
public:
    explicit constexpr SplitMix64(uint64_t seed) noexcept : state_(seed) {}

    constexpr uint64_t next() noexcept {
        uint64_t bits = state_ += 0x9E3779B97F4A7C15;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
        return bits ^ bits >> 31;
    }

private:
    uint64_t state_;
};
static_assert(SplitMix64(0).next() == 0xE220A8397B1DCDAF);

} // namespace softhfi
