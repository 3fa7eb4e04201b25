// Bins pairs in single precision, and decides again in doubles those that may lie across an edge.
//
// Points are measured from the centre of the own leaf, in units of the reach, and with the line of
// sight as the third axis. The neighbours that are within reach of the leaf's box are packed into a
// queue. Each point of the leaf then meets the queue in two passes. The first packs the pairs that
// are within reach, and the second finds their cells in the tally. One pass would waste vector
// lanes, and be too long a chain of operations for the CPU to overlap its turns.
//
// Errors are bounded in units of u, the roundoff of a float. A leaf's coordinates are at most 2,
// and those of a partner 3, so a separation is off by a vector of less than 6.3 u. An inverse root
// is off by 8.5 u with its argument's rounding. A line of sight l is turned by 2 u + 18 u / |l|.

#include "util/tpacf/pairs/neighbours.hpp"

#include "util/tpacf/pairs/vectors.hpp"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "util/tpacf/pairs/neighbours.cpp"
#include <hwy/foreach_target.h> // NOLINT(misc-header-include-cycle): once for each target

#include <hwy/highway.h>

#include "util/tpacf/pairs/floats-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace softhfi::pairs::HWY_NAMESPACE {
namespace {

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

// A zero is taken as a length that is far below the errors.
HWY_INLINE Floats inverse_length(Floats squared) {
    return inverse_root(hn::Max(squared, all(1e-20F)));
}

// A Ruler in vectors.
class VectorRuler {
public:
    HWY_INLINE explicit VectorRuler(const Ruler &ruler)
        : kind_(ruler.kind), table_(ruler.table.data()), gain_(ruler.gain), offset_(ruler.offset),
          sure_(ruler.sure), least_(ruler.least),
          last_(ruler.table.empty() ? ruler.last_slot : static_cast<float>(ruler.table.size() - 1)),
          // While e < v / 4, an error e moves log2(v) by less than 2 e / v. Past that, this gain
          // leaves nothing sure.
          error_gain_(kind_ == Ruler::Kind::linear ? gain_ : 2.1F * std::max(gain_, 1.0F)) {}

    // Returns the slots, and marks in `doubt` those that may be wrong.
    HWY_INLINE Floats read(Floats value, Floats error, Mask &doubt) const {
        if (kind_ != Ruler::Kind::linear) {
            if (kind_ == Ruler::Kind::table) [[unlikely]]
                return look_up(value, error, doubt);
            value = hn::Max(value, all(least_));
            error = hn::Mul(error, hn::ApproximateReciprocal(value));
            value = rough_log2(value);
        }
        const Floats place =
            hn::Min(hn::Max(hn::MulAdd(value, all(gain_), all(offset_)), all(0)), all(last_));
        const Floats slot = hn::Round(place);
        doubt = hn::Or(doubt, hn::Ge(hn::Abs(hn::Sub(place, slot)),
                                     hn::NegMulAdd(error, all(error_gain_), all(sure_))));
        return slot;
    }

private:
    HWY_INLINE Floats look_up(Floats value, Floats error, Mask &doubt) const {
        const auto cell = hn::ConvertTo(ints, hn::Min(hn::Mul(value, all(gain_)), all(last_)));
        const Floats slot = hn::GatherIndex(floats, table_, cell);
        doubt = hn::Or(doubt, hn::Or(hn::Lt(slot, all(0)), hn::Gt(error, all(Ruler::table_error))));
        return slot;
    }

    Ruler::Kind kind_;
    const float *table_;
    float gain_, offset_, sure_, least_, last_, error_gain_;
};

// What the first pass keeps of a vector of pairs. With l the line of sight, of any length:
struct Reduced {
    Floats squared; // s^2, or in mode rppi (rp |l|)^2
    Floats along;   // pi |l|
    Floats sight;   // |l|^2, which along an axis is 1 and is left out
};

// The squares of the greatest rp and pi that may be in a bin.
struct Cylinder {
    float rp2, pi2;
};

// These two also say which pairs may be in a bin. `l` is the sum of the two positions.
template <Mode Binned> HWY_INLINE Mask reduce_about_midpoint(const Triple &s, const Triple &l,
                                                             Cylinder limit, Reduced &pairs) {
    pairs = {dot(s, s), hn::Abs(dot(s, l)), dot(l, l)};
    const Mask near = hn::Lt(pairs.squared, all(1 + reach_margin));
    if constexpr (Binned == Mode::smu)
        return near;
    // The vector product keeps a small rp that the difference of squares would lose.
    const Triple across{hn::NegMulAdd(s.z, l.y, hn::Mul(s.y, l.z)),
                        hn::NegMulAdd(s.x, l.z, hn::Mul(s.z, l.x)),
                        hn::NegMulAdd(s.y, l.x, hn::Mul(s.x, l.y))};
    pairs.squared = dot(across, across);
    const Mask inside =
        hn::And(hn::Lt(pairs.squared, hn::Mul(pairs.sight, all(limit.rp2))),
                hn::Lt(hn::Mul(pairs.along, pairs.along), hn::Mul(pairs.sight, all(limit.pi2))));
    // Near the observer, the margin does not cover the turn of l.
    return hn::And(near, hn::Or(inside, hn::Lt(pairs.sight, all(1))));
}

template <Mode Binned>
HWY_INLINE Mask reduce_along_z(const Triple &s, Cylinder limit, Reduced &pairs) {
    const Floats rp2 = hn::MulAdd(s.x, s.x, hn::Mul(s.y, s.y));
    pairs = {Binned == Mode::rppi ? rp2 : hn::MulAdd(s.z, s.z, rp2), hn::Abs(s.z), all(1)};
    if constexpr (Binned == Mode::rppi)
        return hn::And(hn::Lt(rp2, all(limit.rp2)), hn::Lt(hn::Mul(s.z, s.z), all(limit.pi2)));
    return hn::Lt(pairs.squared, all(1 + reach_margin));
}

// The values of a vector of pairs on each axis, with bounds on their errors.
struct Measures {
    Floats first, first_error;
    Floats second, second_error;
};

template <Mode Binned, bool Midpoint> HWY_INLINE Measures measure(const Reduced &pairs) {
    const Floats over_l = Midpoint ? inverse_length(pairs.sight) : all(1);
    const Floats pi = Midpoint ? hn::Mul(pairs.along, over_l) : pairs.along;
    const Floats error =
        Midpoint ? hn::MulAdd(over_l, all(turn_of_sight), all(midpoint_error)) : all(length_error);
    const Floats inverse = inverse_length(pairs.squared);
    const Floats length = hn::Mul(pairs.squared, inverse);
    if constexpr (Binned == Mode::rppi)
        return {Midpoint ? hn::Mul(length, over_l) : length, error, pi, error};
    return {length, all(length_error), hn::Mul(pi, inverse),
            hn::MulAdd(inverse, all(turn_of_separation), error)};
}

template <Mode Binned, bool Midpoint> class Binner {
public:
    Binner(const SpaceJob &job, const Neighbours &neighbours, Tally &tally)
        : job_(job), neighbours_(neighbours), tally_(tally), scale_(1 / job.binning.reach()) {
        const float rp = job.ruler.last_edge + reach_margin;
        const float pi = job.ruler2 ? job.ruler2->last_edge + reach_margin : 0;
        cylinder_ = {rp * rp, pi * pi};
        const Bounds &bounds = neighbours.leaf.bounds;
        for (size_t k = 0; k < 3; ++k) {
            const size_t axis = Midpoint ? k : (static_cast<size_t>(job.binning.los()) + 1 + k) % 3;
            axes_[k] = axis;
            centre_[k] = (bounds.low[axis] + bounds.high[axis]) / 2;
            half_[k] = static_cast<float>((bounds.high[axis] - centre_[k]) * scale_);
        }
    }

    HWY_INLINE void run() {
        auto others = neighbours_.others;
        const bool with_itself = others.back() == &neighbours_.leaf;
        for (others = others.first(others.size() - (with_itself ? 1 : 0)); !others.empty();) {
            const size_t count = std::min(others.size(), (room - queued_) / leaf_size);
            enqueue(others.first(count));
            others = others.subspan(count);
            if (others.empty() || queued_ > room - 4 * leaf_size)
                empty_queue(false);
        }
        if (with_itself) {
            enqueue(neighbours_.others.last(1));
            empty_queue(true);
        }
    }

private:
    static constexpr size_t room = 768; // in the queue; all the columns stay in the L1 cache
    template <class T> using Column = std::array<T, room + 16>;

    HWY_INLINE void enqueue(std::span<const BoxTree::Node *const> leaves) {
        const hn::CappedTag<double, 8> wide;
        const hn::Rebind<float, decltype(wide)> narrow;
        for (size_t k = 0; k < 3; ++k) {
            const auto centre = hn::Set(wide, centre_[k]);
            const auto shift = hn::Set(wide, neighbours_.shift[axes_[k]]);
            const auto scale = hn::Set(wide, scale_);
            float *to = &scratch_[k][0];
            for (const BoxTree::Node *leaf : leaves) {
                const double *from = job_.other.leaf(leaf->first_leaf).at[axes_[k]].data();
                for (size_t lane = 0; lane < leaf_size; lane += hn::Lanes(wide)) {
                    const auto moved = hn::Add(hn::Sub(hn::Load(wide, from + lane), centre), shift);
                    hn::StoreU(hn::DemoteTo(narrow, hn::Mul(moved, scale)), narrow, to + lane);
                }
                to += leaf_size;
            }
        }

        size_t queued = queued_;
        for (size_t i = 0; i < leaves.size() * leaf_size; i += hn::Lanes(floats)) {
            const auto at = [&](size_t k) HWY_ATTR { return hn::Load(floats, &scratch_[k][i]); };
            const auto gap = [&](size_t k) HWY_ATTR {
                return hn::Min(hn::Max(hn::Sub(hn::Abs(at(k)), all(half_[k])), all(0)), all(far));
            };
            constexpr Mode shape = Midpoint ? Mode::s : Binned;
            Reduced unused;
            const Mask near = reduce_along_z<shape>({gap(0), gap(1), gap(2)}, cylinder_, unused);
            const auto first = leaves[i / leaf_size]->first_leaf * leaf_size + i % leaf_size;
            for (size_t k = 0; k < 3; ++k)
                hn::StoreU(pack(at(k), near), floats, &queue_[k][queued]);
            hn::StoreU(pack_words(counting_from(first), near), words, &places_[queued]);
            queued += hn::CountTrue(floats, near);
        }
        queued_ = queued;
    }

    HWY_NOINLINE void empty_queue(bool own_leaf) {
        tally_.make_room(static_cast<uint32_t>(queued_ * leaf_size));
        if (tally_.weighted())
            for (size_t i = 0; i < queued_; ++i)
                weights_[i] = Weighed{1, job_.other.weight(places_[i])};
        for (size_t k = 0; k < 3; ++k)
            hn::StoreU(all(far), floats, &queue_[k][queued_]);

        const uint32_t first = neighbours_.leaf.first_leaf * leaf_size;
        for (uint32_t place = first + neighbours_.leaf.points; place-- > first;) {
            while (own_leaf && queued_ > 0 && places_[queued_ - 1] >= place)
                queue_[0][--queued_] = far;
            if (tally_.weighted())
                add_pairs<true>(place, find_pairs(place));
            else
                add_pairs<false>(place, find_pairs(place));
        }
        queued_ = 0;
    }

    // The first pass. It returns the number of pairs.
    HWY_NOINLINE size_t find_pairs(uint32_t place) {
        const Vector exact = job_.own.point(place);
        const auto from = [&](double sign) HWY_ATTR {
            const auto part = [&](size_t k) HWY_ATTR {
                return all(static_cast<float>((exact[axes_[k]] + sign * centre_[k]) * scale_));
            };
            return Triple{part(0), part(1), part(2)};
        };
        const Triple point = from(-1);
        const Triple sight = from(1);
        const Cylinder limit = cylinder_;
        Words partners = counting_from(0);
        size_t found = 0;
        for (size_t i = 0, end = queued_; i < end; i += hn::Lanes(floats)) {
            const Triple b{hn::Load(floats, &queue_[0][i]), hn::Load(floats, &queue_[1][i]),
                           hn::Load(floats, &queue_[2][i])};
            const Triple s{hn::Sub(point.x, b.x), hn::Sub(point.y, b.y), hn::Sub(point.z, b.z)};
            const Triple l{hn::Add(sight.x, b.x), hn::Add(sight.y, b.y), hn::Add(sight.z, b.z)};
            Reduced pairs;
            const Mask near = Midpoint ? reduce_about_midpoint<Binned>(s, l, limit, pairs)
                                       : reduce_along_z<Binned>(s, limit, pairs);
            keep({pack(pairs.squared, near), pack(pairs.along, near), pack(pairs.sight, near)},
                 pack_words(partners, near), found);
            found += hn::CountTrue(floats, near);
            partners = hn::Add(partners, hn::Set(words, static_cast<uint32_t>(hn::Lanes(words))));
        }
        keep({all(1), all(0), all(1)}, hn::Zero(words), found); // for the idle vector lanes
        return found;
    }

    HWY_INLINE void keep(const Reduced &pairs, Words partners, size_t first) {
        hn::StoreU(pairs.squared, floats, &scratch_[0][first]);
        if constexpr (Binned != Mode::s)
            hn::StoreU(pairs.along, floats, &scratch_[1][first]);
        if constexpr (Midpoint)
            hn::StoreU(pairs.sight, floats, &scratch_[2][first]);
        hn::StoreU(partners, words, &partners_[first]);
    }

    // The second pass. Its additions trail the vector code, so that the CPU does both at once.
    template <bool Weighted> HWY_NOINLINE void add_pairs(uint32_t place, size_t found) {
        const VectorRuler ruler(job_.ruler);
        const VectorRuler ruler2(Binned == Mode::s ? job_.ruler : *job_.ruler2);
        const Floats row_stride = all(static_cast<float>(tally_.row_stride()));
        const Floats column_stride = all(static_cast<float>(tally_.copies()));
        // An integer that is added to 2^23 stands in the low bits of the sum.
        const Words zero = hn::BitCast(words, all(0x1p23F));
        const Floats copy = hn::BitCast(
            floats, hn::Or(zero, hn::And(counting_from(0), hn::Set(words, tally_.copies() - 1))));
        const auto add = [counts = tally_.counts(), weighed = tally_.weighed(),
                          own = Weighed{1, job_.own.weight(place)}, this](size_t pair) HWY_ATTR {
            if constexpr (Weighted)
                weighed[cells_[pair]] += own * weights_[partners_[pair]];
            else
                ++counts[cells_[pair]];
        };

        size_t added = 0;
        size_t doubts = 0;
        for (size_t i = 0; i < found; i += hn::Lanes(floats)) {
            const auto kept = [&](size_t k) HWY_ATTR { return hn::Load(floats, &scratch_[k][i]); };
            const Measures pairs = measure<Binned, Midpoint>(
                {kept(0), Binned == Mode::s ? all(0) : kept(1), Midpoint ? kept(2) : all(1)});
            Mask doubt = hn::FirstN(floats, 0);
            Floats cell =
                hn::MulAdd(ruler.read(pairs.first, pairs.first_error, doubt), row_stride, copy);
            if constexpr (Binned != Mode::s)
                cell = hn::MulAdd(ruler2.read(pairs.second, pairs.second_error, doubt),
                                  column_stride, cell);
            // A pair in doubt goes to the first slot, which is outside the bins.
            cell = hn::IfThenElse(doubt, copy, cell);
            hn::Store(hn::Sub(hn::BitCast(words, cell), zero), words, &cells_[i]);
            if (!hn::AllFalse(floats, doubt)) [[unlikely]] {
                doubt = hn::And(doubt, hn::FirstN(floats, std::min(found - i, hn::Lanes(floats))));
                hn::StoreU(pack_words(hn::Load(words, &partners_[i]), doubt), words,
                           &doubtful_[doubts]);
                doubts += hn::CountTrue(floats, doubt);
            }
            if (i >= added + 48) {
#pragma GCC unroll 16
                for (size_t lane = 0; lane < 16; ++lane)
                    add(added + lane);
                added += 16;
            }
        }
#pragma GCC unroll 4
        for (; added < found; ++added)
            add(added);
        for (const uint32_t partner : std::span(doubtful_).first(doubts))
            job_.decide(place, places_[partner], neighbours_.shift, tally_);
    }

    static constexpr float far = 1e3F; // beyond every edge

    const SpaceJob &job_;
    const Neighbours &neighbours_;
    Tally &tally_;
    double scale_;
    Cylinder cylinder_;
    std::array<size_t, 3> axes_;
    Vector centre_;
    std::array<float, 3> half_; // of the leaf's sides
    size_t queued_ = 0;
    alignas(64) std::array<Column<float>, 3> queue_;
    alignas(64) Column<uint32_t> places_;
    Column<Weighed> weights_;
    // The leaves on their way to the queue, and then the Reduced pairs of one point.
    alignas(64) std::array<Column<float>, 3> scratch_;
    alignas(64) Column<uint32_t> partners_; // by their number in the queue
    alignas(64) Column<uint32_t> cells_;
    Column<uint32_t> doubtful_;
};

void bin_in_floats(const SpaceJob &job, const Neighbours &neighbours, Tally &tally) {
    const Mode mode = job.binning.mode();
    const bool midpoint = job.binning.los() == LineOfSight::midpoint;
    if (mode == Mode::s)
        Binner<Mode::s, false>(job, neighbours, tally).run();
    else if (mode == Mode::smu && midpoint)
        Binner<Mode::smu, true>(job, neighbours, tally).run();
    else if (mode == Mode::smu)
        Binner<Mode::smu, false>(job, neighbours, tally).run();
    else if (midpoint)
        Binner<Mode::rppi, true>(job, neighbours, tally).run();
    else
        Binner<Mode::rppi, false>(job, neighbours, tally).run();
}

} // namespace
} // namespace softhfi::pairs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace softhfi::pairs {
namespace {

// True if the bounds on errors hold: the leaf is narrow beside the reach, and the rounding of
// doubles is nothing beside that of floats.
bool floats_will_do(const Neighbours &neighbours, double reach) noexcept {
    const auto &[low, high] = neighbours.leaf.bounds;
    for (size_t axis = 0; axis < 3; ++axis)
        if (high[axis] - low[axis] > 3.9 * reach ||
            std::abs(low[axis]) + std::abs(neighbours.shift[axis]) > 1e7 * reach)
            return false;
    return true;
}

// A leaf that is too wide for floats is sparse, and has few pairs to decide.
void bin_in_doubles(const SpaceJob &job, const Neighbours &neighbours, Tally &tally) noexcept {
    const auto &[leaf, others, shift] = neighbours;
    const uint32_t first = leaf.first_leaf * leaf_size;
    for (const BoxTree::Node *other : others) {
        for (uint32_t lane = 0; lane < other->points; ++lane) {
            const uint32_t partner = other->first_leaf * leaf_size + lane;
            const Vector b = job.other.point(partner);
            if (!job.binning.within_reach(leaf.bounds.gap_to({b, b}, shift)))
                continue;
            for (uint32_t place = other == &leaf ? partner + 1 : first; place < first + leaf.points;
                 ++place) {
                const Vector a = job.own.point(place);
                if (job.binning.within_reach(Bounds{a, a}.gap_to({b, b}, shift)))
                    job.decide(place, partner, shift, tally);
            }
        }
    }
}

} // namespace

HWY_EXPORT(bin_in_floats);

void bin_neighbours(const SpaceJob &job, const Neighbours &neighbours, Tally &tally) noexcept {
    if (floats_will_do(neighbours, job.binning.reach()))
        HWY_DYNAMIC_DISPATCH(bin_in_floats)(job, neighbours, tally);
    else
        bin_in_doubles(job, neighbours, tally);
}

} // namespace softhfi::pairs
#endif
