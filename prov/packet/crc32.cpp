#include "prov/packet/crc32.hpp"

#include <isa-l/crc.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace softhfi::packet {
namespace {

uint32_t library_crc32(uint32_t crc, Bytes bytes) noexcept {
    return bytes.empty()
               ? crc
               : crc32_gzip_refl(crc, reinterpret_cast<const unsigned char *>(bytes.data()),
                                 bytes.size());
}

#ifdef __x86_64__
// ISA-L uses the wide carry-less multiply only together with AVX-512. Where there is just AVX2,
// this doubles its speed, by folding a long run down to one stride that has the same CRC.
constexpr size_t accumulators = 4;
constexpr size_t stride = accumulators * sizeof(__m256i);
constexpr size_t least_folded = 4 * stride;

// x to this power, modulo the polynomial, with its bits reflected.
constexpr long long power_of_x(size_t exponent) noexcept {
    uint32_t value = 0x80000000;
    for (; exponent > 0; --exponent)
        value = value >> 1 ^ ((value & 1) != 0 ? 0xEDB88320 : 0);
    return value;
}

[[gnu::target("avx2,vpclmulqdq")]] uint32_t folded_crc32(uint32_t crc, Bytes bytes) noexcept {
    constexpr long long low = power_of_x(8 * stride + 31);
    constexpr long long high = power_of_x(8 * stride - 33);
    const __m256i factors = _mm256_set_epi64x(high, low, high, low);
    const auto *next = reinterpret_cast<const __m256i *>(bytes.data());
    __m256i state[accumulators];
    for (__m256i &sum : state)
        sum = _mm256_loadu_si256(next++);
    state[0] ^= _mm256_set_epi64x(0, 0, 0, ~crc);
    for (bytes = bytes.subspan(stride); bytes.size() >= stride; bytes = bytes.subspan(stride)) {
#pragma GCC unroll 4
        for (__m256i &sum : state)
            sum = _mm256_clmulepi64_epi128(sum, factors, 0x00) ^
                  _mm256_clmulepi64_epi128(sum, factors, 0x11) ^ _mm256_loadu_si256(next++);
    }
    std::array<std::byte, 2 * stride> rest; // NOLINT: only what is written is read
    for (size_t i = 0; i < accumulators; ++i)
        _mm256_storeu_si256(reinterpret_cast<__m256i *>(rest.data()) + i, state[i]);
    std::memcpy(rest.data() + stride, bytes.data(), bytes.size());
    return library_crc32(~0U, Bytes(rest).first(stride + bytes.size()));
}
#endif

} // namespace

uint32_t crc32(uint32_t crc, Bytes bytes) noexcept {
#ifdef __x86_64__
    if (bytes.size() >= least_folded && __builtin_cpu_supports("vpclmulqdq") &&
        __builtin_cpu_supports("avx2") && !__builtin_cpu_supports("avx512f"))
        return folded_crc32(crc, bytes);
#endif
    return library_crc32(crc, bytes);
}

} // namespace softhfi::packet
