#pragma once

#include "prov/packet/bits.hpp"

#include <array>
#include <cstddef>

// Flits and link transfer packets. Their sizes are Omni-Path's. The encodings and the CRC's
// polynomial were never published, so those are ours.
namespace softhfi::fabric {

constexpr unsigned ltp_flits = 16;
constexpr unsigned ltp_bits = 1056;

// Bit 64 marks a body flit, which is all data. Any other has its kind in the top bits.
struct Flit {
    enum class Kind : uint8_t { idle, head, tail, marker, credits, retry };
    using KindBits = packet::Bits<63, 60>;

    // Head and tail flits hold the packet's first and last four bytes.
    using Edge = packet::Bits<31, 0>;
    using Sc = packet::Bits<36, 32>;  // head, and marker: the interrupted packet goes on
    using Fecn = packet::Bits<37>;    // head
    using Spoiled = packet::Bits<38>; // tail

    // A credits flit has one octal digit of the count for each of 16 VLs.
    using Digits = packet::Bits<47, 0>;
    using DigitPlace = packet::Bits<50, 48>;
    using UpperVls = packet::Bits<51>;

    // An LTP that starts with retry flits is a null LTP. Its first flit requests a replay, and its
    // second announces one. Each counts only if Valid is set.
    using Sequence = packet::Bits<55, 0>;
    using Valid = packet::Bits<56>;

    static constexpr Flit of(Kind kind, uint64_t fields) noexcept {
        return {KindBits::of(static_cast<uint8_t>(kind)) | fields, false};
    }
    [[nodiscard]] constexpr Kind kind() const noexcept {
        return static_cast<Kind>(KindBits::in(data));
    }

    uint64_t data = 0;
    bool body = false;
};

// 16 flits of 65 bits, 2 credit bits and a 14-bit CRC. A new one is all idle flits.
class Ltp {
public:
    [[nodiscard]] Flit flit(unsigned index) const noexcept {
        return {data_[index], (types_ >> index & 1) != 0};
    }
    void put(unsigned index, Flit flit) noexcept {
        data_[index] = flit.data;
        types_ |= static_cast<uint16_t>((flit.body ? 1 : 0) << index);
    }

    [[nodiscard]] unsigned credit_bits() const noexcept { return trailer_ & 3; }
    void seal(unsigned credit_bits) noexcept;
    [[nodiscard]] bool crc_matches() const noexcept { return trailer_ >> 2 == crc(); }

    void flip(unsigned bit) noexcept;

private:
    [[nodiscard]] unsigned crc() const noexcept;

    std::array<uint64_t, ltp_flits> data_{};
    uint16_t types_ = 0;
    uint16_t trailer_ = 0;
};

} // namespace softhfi::fabric
