// Measures vectors of pairs in single precision, with bounds on the errors. Highway has this header
// read once for each instruction set.
//
// Points are measured from the centre of the own leaf, in units of the reach, and with the line of
// sight as the third axis.
//
// Errors are bounded in units of u, the roundoff of a float. A leaf's coordinates are at most 2,
// and those of a partner 3, so a separation is off by a vector of less than 6.3 u. An inverse root
// is off by 8.5 u with its argument's rounding. A line of sight l is turned by 2 u + 18 u / |l|.

#if defined(SOFTHFI_PAIRS_MEASURES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SOFTHFI_PAIRS_MEASURES_INL
#undef SOFTHFI_PAIRS_MEASURES_INL
#else
#define SOFTHFI_PAIRS_MEASURES_INL
#endif

#include "util/tpacf/pairs/binning.hpp"
#include "util/tpacf/pairs/floats-inl.hpp"
#include "util/tpacf/pairs/ruler.hpp"

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace softhfi::pairs::HWY_NAMESPACE {

// 6.3 u from the separation, 8.5 u from the root, and 1 u from their product.
constexpr float length_error = 20 * float_roundoff;
// About the midpoint a second root, a scalar or vector product and the turn of l come on top.
constexpr float midpoint_error = 40 * float_roundoff;
constexpr float turn_of_sight = 18 * float_roundoff;      // over |l|
constexpr float turn_of_separation = 13 * float_roundoff; // over s
// Ample for any error in the test of whether a pair is within reach.
constexpr float reach_margin = 1e-5F;

struct Triple {
    Floats x, y, z;
};

HWY_INLINE Floats dot(const Triple &a, const Triple &b) {
    return hn::MulAdd(a.x, b.x, hn::MulAdd(a.y, b.y, hn::Mul(a.z, b.z)));
}

// Squares of lengths start from this, which is far below the errors, so that they have inverses.
constexpr float least_square = 1e-20F;

HWY_INLINE Floats squared_length(const Triple &a) {
    return hn::MulAdd(a.x, a.x, hn::MulAdd(a.y, a.y, hn::MulAdd(a.z, a.z, all(least_square))));
}

// A Ruler in vectors.
template <Ruler::Kind Spacing> class VectorRuler {
public:
    HWY_INLINE explicit VectorRuler(const Ruler &ruler)
        : table_(ruler.table.data()), gain_(ruler.gain), offset_(ruler.offset), sure_(ruler.sure),
          least_(ruler.least),
          last_(ruler.table.empty() ? ruler.last_slot
                                    : static_cast<float>(ruler.table.size() - 1)) {}

    // Returns the slots, and marks in `doubt` those that may be wrong. Each kind reads only
    // the values or only their squares, and the compiler leaves out the work for the others.
    HWY_INLINE Floats read(Floats value, Floats squared, Floats error, Mask &doubt) const {
        if constexpr (Spacing == Ruler::Kind::linear) {
            const Floats place = hn::Max(hn::MulAdd(value, all(gain_), all(offset_)), all(0));
            return nearest(place, hn::NegMulAdd(error, all(gain_), all(sure_)), doubt);
        } else if constexpr (Spacing == Ruler::Kind::logarithmic) {
            squared = hn::Max(squared, all(least_ * least_));
            const Floats place = hn::MulAdd(rough_log2(squared), all(gain_ / 2), all(offset_));
            // While e < v / 4, an error e moves log2(v) by less than 2 e / v. Past that, this gain
            // leaves nothing sure.
            error = hn::Mul(error, all(2.1F * std::max(gain_, 1.0F)));
            return nearest(place,
                           hn::NegMulAdd(error, hn::ApproximateReciprocalSqrt(squared), all(sure_)),
                           doubt);
        } else {
            const auto cell = hn::ConvertTo(ints, hn::Min(hn::Mul(value, all(gain_)), all(last_)));
            const Floats slot = hn::GatherIndex(floats, table_, cell);
            doubt = hn::Or(hn::Lt(slot, all(0)), hn::Gt(error, all(Ruler::table_error)));
            return slot;
        }
    }

private:
    HWY_INLINE Floats nearest(Floats place, Floats sure, Mask &doubt) const {
        place = hn::Min(place, all(last_));
        const Floats slot = hn::Round(place);
        doubt = hn::Ge(hn::Abs(hn::Sub(place, slot)), sure);
        return slot;
    }

    const float *table_;
    float gain_, offset_, sure_, least_, last_;
};

// Calls `use` with the VectorRuler of this ruler's kind.
HWY_INLINE void with_spacing(const Ruler &ruler, auto &&use) {
    using enum Ruler::Kind;
    if (ruler.kind == linear)
        use(VectorRuler<linear>(ruler));
    else if (ruler.kind == logarithmic)
        use(VectorRuler<logarithmic>(ruler));
    else
        use(VectorRuler<table>(ruler));
}

// What a batch keeps of a vector of pairs. With l the line of sight, of any length:
struct Reduced {
    Floats squared; // s^2, or in mode rppi (rp |l|)^2
    Floats along;   // pi |l|, with either sign
    Floats sight;   // |l|^2, which along an axis is 1 and is left out
};

// The squares of the greatest rp and pi that may be in a bin.
struct Cylinder {
    float rp2, pi2;
};

// These two also say which pairs may be in a bin. `l` is the sum of the two positions.
template <Mode Binned> HWY_INLINE Mask reduce_about_midpoint(const Triple &s, const Triple &l,
                                                             Cylinder limit, Reduced &pairs) {
    pairs = {squared_length(s), dot(s, l), squared_length(l)};
    const Mask near = hn::Lt(pairs.squared, all(1 + reach_margin));
    if constexpr (Binned == Mode::smu)
        return near;
    // The vector product keeps a small rp that the difference of squares would lose.
    const Triple across{hn::NegMulAdd(s.z, l.y, hn::Mul(s.y, l.z)),
                        hn::NegMulAdd(s.x, l.z, hn::Mul(s.z, l.x)),
                        hn::NegMulAdd(s.y, l.x, hn::Mul(s.x, l.y))};
    pairs.squared = squared_length(across);
    const Mask inside =
        hn::And(hn::Lt(pairs.squared, hn::Mul(pairs.sight, all(limit.rp2))),
                hn::Lt(hn::Mul(pairs.along, pairs.along), hn::Mul(pairs.sight, all(limit.pi2))));
    // Near the observer, the margin does not cover the turn of l.
    return hn::And(near, hn::Or(inside, hn::Lt(pairs.sight, all(1))));
}

template <Mode Binned>
HWY_INLINE Mask reduce_along_z(const Triple &s, Cylinder limit, Reduced &pairs) {
    const Floats rp2 = hn::MulAdd(s.x, s.x, hn::MulAdd(s.y, s.y, all(least_square)));
    pairs = {Binned == Mode::rppi ? rp2 : hn::MulAdd(s.z, s.z, rp2), s.z, all(1)};
    if constexpr (Binned == Mode::rppi)
        return hn::And(hn::Lt(rp2, all(limit.rp2)), hn::Lt(hn::Mul(s.z, s.z), all(limit.pi2)));
    return hn::Lt(pairs.squared, all(1 + reach_margin));
}

// The values of a vector of pairs on each axis, with bounds on their errors.
struct Measures {
    Floats first, first_squared, first_error;
    Floats second, second_error;
};

template <Mode Binned, bool Midpoint> HWY_INLINE Measures measure(const Reduced &pairs) {
    const Floats over_l = Midpoint ? inverse_root(pairs.sight) : all(1);
    const Floats pi = hn::Abs(Midpoint ? hn::Mul(pairs.along, over_l) : pairs.along);
    const Floats error =
        Midpoint ? hn::MulAdd(over_l, all(turn_of_sight), all(midpoint_error)) : all(length_error);
    const Floats inverse = inverse_root(pairs.squared);
    const Floats length = hn::Mul(pairs.squared, inverse);
    if constexpr (Binned == Mode::rppi && Midpoint) {
        const Floats rp = hn::Mul(length, over_l);
        return {rp, hn::Mul(rp, rp), error, pi, error};
    }
    if constexpr (Binned == Mode::rppi)
        return {length, pairs.squared, error, pi, error};
    return {length, pairs.squared, all(length_error), hn::Mul(pi, inverse),
            hn::MulAdd(inverse, all(turn_of_separation), error)};
}

} // namespace softhfi::pairs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
