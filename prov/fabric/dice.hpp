#pragma once

#include "base/split_mix.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

namespace softhfi::fabric {

// The standard distributions differ between libraries, and a seed must replay anywhere.
class Dice {
public:
    explicit Dice(uint64_t seed) noexcept : bits_(seed) {}

    uint64_t roll() noexcept { return bits_.next(); }
    uint32_t below(size_t limit) noexcept {
        return static_cast<uint32_t>((roll() >> 32) * limit >> 32);
    }
    double exponential(double mean) noexcept {
        return -mean * std::log(static_cast<double>((roll() >> 11) + 1) * 0x1p-53);
    }
    void fill(std::span<std::byte> bytes) noexcept {
        for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
            const uint64_t word = roll();
            std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
        }
    }

private:
    SplitMix64 bits_;
};

} // namespace softhfi::fabric
