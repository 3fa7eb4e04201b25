// Operations on vectors of floats. Highway has this header read once for each instruction set.

#if defined(SOFTHFI_PAIRS_FLOATS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SOFTHFI_PAIRS_FLOATS_INL
#undef SOFTHFI_PAIRS_FLOATS_INL
#else
#define SOFTHFI_PAIRS_FLOATS_INL
#endif

#include "util/tpacf/pairs/vectors.hpp"

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace softhfi::pairs::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> floats;
constexpr hn::CappedTag<uint32_t, 16> words;
constexpr hn::CappedTag<int32_t, 16> ints;
using Floats = hn::Vec<decltype(floats)>;
using Words = hn::Vec<decltype(words)>;
using Mask = decltype(hn::FirstN(floats, 0));

HWY_INLINE Floats all(float value) {
    return hn::Set(floats, value);
}

// The numbers of the chosen vector lanes, at the front.
HWY_INLINE Words lanes_of(Mask chosen) {
    if constexpr (hn::MaxLanes(floats) > 8) {
        return hn::Compress(hn::Iota(words, 0), hn::RebindMask(words, chosen));
    } else {
        std::array<uint8_t, 8> bits{};
        hn::StoreMaskBits(floats, chosen, bits.data());
        return hn::BitCast(words, hn::Load(ints, chosen_first[bits[0]].data()));
    }
}

// For several vectors with one mask, this is cheaper than to compress each.
HWY_INLINE Floats pick(Floats values, Words lanes) {
    return hn::TableLookupLanes(values, hn::IndicesFromVec(floats, hn::BitCast(ints, lanes)));
}

HWY_INLINE Words plus(Words numbers, size_t more) {
    return hn::Add(numbers, hn::Set(words, static_cast<uint32_t>(more)));
}

// Within 7 roundoffs. The estimate has 11 good bits on x86, and too few elsewhere for one step of
// Newton's method.
HWY_INLINE Floats inverse_root(Floats value) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
    const Floats estimate = hn::ApproximateReciprocalSqrt(value);
    const Floats residue = hn::NegMulAdd(hn::Mul(value, estimate), estimate, all(1));
    return hn::MulAdd(hn::Mul(estimate, all(0.5F)), residue, estimate);
#else
    return hn::Div(all(1), hn::Sqrt(value));
#endif
}

// Within Ruler::log2_error, for normal positive values. The polynomial interpolates log2 at the
// Chebyshev points between 1 and 2, and is summed in Estrin's order, whose chain is the shortest.
HWY_INLINE Floats rough_log2(Floats value) {
    const auto bits = hn::BitCast(ints, value);
    const auto exponent = hn::Sub(hn::ShiftRight<23>(bits), hn::Set(ints, 127));
    const Floats fraction = hn::And(value, hn::BitCast(floats, hn::Set(words, (1U << 23) - 1)));
    const Floats mantissa = hn::Or(fraction, all(1));
    const Floats square = hn::Mul(mantissa, mantissa);
    const Floats high = hn::MulAdd(mantissa, all(0.043004956F), all(-0.40251338F));
    const Floats middle = hn::MulAdd(mantissa, all(1.5894743F), all(-3.4898787F));
    const Floats low = hn::MulAdd(mantissa, all(5.0478554F), all(-2.7879262F));
    const Floats sum = hn::MulAdd(hn::MulAdd(high, square, middle), square, low);
    return hn::Add(sum, hn::ConvertTo(floats, exponent));
}

} // namespace softhfi::pairs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
