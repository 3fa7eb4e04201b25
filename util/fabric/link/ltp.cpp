#include "util/fabric/link/ltp.hpp"

namespace softhfi::fabric {
namespace {

// x^14 + x^13 + x^11 + x^10 + x^9 + x^6 + x^4 + x^2 + x + 1, lowest bit first. It finds any three
// errors in an LTP, any odd number, and any burst of 14 bits.
constexpr unsigned polynomial = 0x3A9D;
constexpr unsigned all_ones = 0x3FFF;

constexpr unsigned shift_in(unsigned crc, unsigned bits, unsigned count) noexcept {
    for (; count > 0; --count, bits >>= 1)
        crc = crc >> 1 ^ (((crc ^ bits) & 1) != 0 ? polynomial : 0);
    return crc;
}

// What each value of each byte of a flit adds to the CRC after that flit.
constexpr auto crc_steps = [] {
    std::array<std::array<uint16_t, 256>, 8> result{};
    for (unsigned value = 0; value < 256; ++value) {
        unsigned crc = shift_in(0, value, 8);
        for (unsigned byte = 8; byte-- > 0; crc = shift_in(crc, 0, 8))
            result[byte][value] = static_cast<uint16_t>(crc);
    }
    return result;
}();

} // namespace

unsigned Ltp::crc() const noexcept {
    unsigned crc = all_ones;
    for (uint64_t word : data_) {
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (unsigned byte = 0; byte < 8; ++byte)
            crc ^= crc_steps[byte][word >> 8 * byte & 0xFF];
    }
    crc ^= types_;
    return shift_in(crc_steps[6][crc & 0xFF] ^ crc_steps[7][crc >> 8], credit_bits(), 2);
}

void Ltp::seal(unsigned credit_bits) noexcept {
    trailer_ = credit_bits & 3;
    trailer_ |= static_cast<uint16_t>(crc() << 2);
}

void Ltp::flip(unsigned bit) noexcept {
    constexpr unsigned data_bits = 64 * ltp_flits;
    if (bit < data_bits)
        data_[bit / 64] ^= uint64_t{1} << bit % 64;
    else
        (bit < data_bits + ltp_flits ? types_ : trailer_) ^= static_cast<uint16_t>(1 << bit % 16);
}

} // namespace softhfi::fabric
