// Bins pairs in single precision, and decides again in doubles those that may lie across an edge.
//
// The neighbours that are within reach of the own leaf's box are packed into a queue. Each point of
// the leaf then meets the queue, and the pairs that are within reach are packed into a batch. A
// full batch takes a pass for each axis, and one that adds it to the tally. Fewer passes would
// waste vector lanes, and be too long a chain of operations for the CPU to overlap their turns.

#include "util/tpacf/pairs/neighbours.hpp"

#include "util/tpacf/pairs/vectors.hpp"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "util/tpacf/pairs/neighbours.cpp"
#include <hwy/foreach_target.h> // NOLINT(misc-header-include-cycle): once for each target

#include <hwy/highway.h>

#include "util/tpacf/pairs/measures-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace softhfi::pairs::HWY_NAMESPACE {
namespace {

template <Mode Binned, bool Midpoint> class Binner {
public:
    Binner(const SpaceJob &job, const Neighbours &neighbours, Tally &tally)
        : job_(job), neighbours_(neighbours), tally_(tally), scale_(1 / job.binning.reach()) {
        const float rp = job.ruler.last_edge + reach_margin;
        const float pi = job.ruler2 ? job.ruler2->last_edge + reach_margin : 0;
        cylinder_ = {rp * rp, pi * pi};
        const Bounds &bounds = neighbours.leaf.bounds;
        const BoxTree::Leaf &leaf = job.own.leaf(neighbours.leaf.first_leaf);
        for (size_t k = 0; k < 3; ++k) {
            const size_t axis = Midpoint ? k : (static_cast<size_t>(job.binning.los()) + 1 + k) % 3;
            axes_[k] = axis;
            centre_[k] = (bounds.low[axis] + bounds.high[axis]) / 2;
            half_[k] = static_cast<float>((bounds.high[axis] - centre_[k]) * scale_);
            to_floats(leaf.at[axis].data(), centre_[k], 0, own_[k].data());
            if constexpr (Midpoint)
                to_floats(leaf.at[axis].data(), -centre_[k], 0, own_sight_[k].data());
        }
        if constexpr (Binned == Mode::rppi && Midpoint)
            aim_tube(rp);
    }

    HWY_INLINE void run() {
        for (auto others = neighbours_.others; !others.empty();) {
            const size_t count = std::min(others.size(), (room - queued_) / leaf_size);
            enqueue(others.first(count));
            others = others.subspan(count);
            if (others.empty() || queued_ > room - 2 * leaf_size)
                empty_queue();
        }
    }

private:
    // With these sizes, the queue and the batch stay in the L1 cache.
    static constexpr size_t room = 512;
    static constexpr size_t full_batch = 512;
    template <class T> using Queue = std::array<T, room + 16>;
    template <class T> using Batch = std::array<T, full_batch + room + 16>;

    // The pairs of one own point run up to `end` in the batch.
    struct Segment {
        uint32_t place, end;
    };

    HWY_INLINE void to_floats(const double *from, double centre, double shift, float *to) const {
        const hn::CappedTag<double, 8> wide;
        const hn::Rebind<float, decltype(wide)> narrow;
        const auto scale = hn::Set(wide, scale_);
#pragma GCC unroll 4
        for (size_t lane = 0; lane < leaf_size; lane += hn::Lanes(wide)) {
            const auto moved = hn::Add(hn::Sub(hn::Load(wide, from + lane), hn::Set(wide, centre)),
                                       hn::Set(wide, shift));
            hn::StoreU(hn::DemoteTo(narrow, hn::Mul(moved, scale)), narrow, to + lane);
        }
    }

    // About the midpoint, rp is 2 |a x b| / |a + b|. Let a be within r of the leaf's centre c, and
    // b within d. Then |c x b| is at most r (|c| + d) + rp (2 |c| + d + r) / 2, so the partners lie
    // in a tube about the line from the observer through c.
    void aim_tube(double rp) {
        const double away = std::hypot(centre_[0], centre_[1], centre_[2]) * scale_;
        if (away < 1)
            return;
        const double r = std::hypot(half_[0], half_[1], half_[2]) + reach_margin;
        const double d = 1 + r;
        const double radius = r + rp + (r * d + rp * (d + r) / 2) / away;
        // The margin is for a difference of squares of up to 20, in floats.
        tube_radius2_ = static_cast<float>(radius * radius + 1e-4);
        for (size_t k = 0; k < 3; ++k)
            tube_[k] = static_cast<float>(centre_[k] * scale_ / away);
    }

    HWY_INLINE Mask near_leaf(const Triple &b) const {
        const auto gap = [&](Floats at, size_t k) HWY_ATTR {
            return hn::Min(hn::Max(hn::Sub(hn::Abs(at), all(half_[k])), all(0)), all(far));
        };
        constexpr Mode shape = Midpoint ? Mode::s : Binned;
        Reduced unused;
        const Mask near =
            reduce_along_z<shape>({gap(b.x, 0), gap(b.y, 1), gap(b.z, 2)}, cylinder_, unused);
        if constexpr (Binned != Mode::rppi || !Midpoint)
            return near;
        const Floats along = dot(b, {all(tube_[0]), all(tube_[1]), all(tube_[2])});
        return hn::And(near, hn::Lt(hn::NegMulAdd(along, along, dot(b, b)), all(tube_radius2_)));
    }

    HWY_INLINE void enqueue(std::span<const BoxTree::Node *const> leaves) {
        for (size_t k = 0; k < 3; ++k) {
            const size_t axis = axes_[k];
            const double centre = centre_[k];
            const double shift = neighbours_.shift[axis];
            for (size_t i = 0; i < leaves.size(); ++i)
                to_floats(job_.other.leaf(leaves[i]->first_leaf).at[axis].data(), centre, shift,
                          &batch_[k][i * leaf_size]);
        }

        size_t queued = queued_;
        for (size_t i = 0; i < leaves.size() * leaf_size; i += hn::Lanes(floats)) {
            const Triple b{hn::Load(floats, &batch_[0][i]), hn::Load(floats, &batch_[1][i]),
                           hn::Load(floats, &batch_[2][i])};
            const Mask near = near_leaf(b);
            const Words lanes = lanes_of(near);
            const auto first = leaves[i / leaf_size]->first_leaf * leaf_size + i % leaf_size;
            hn::StoreU(pick(b.x, lanes), floats, &queue_[0][queued]);
            hn::StoreU(pick(b.y, lanes), floats, &queue_[1][queued]);
            hn::StoreU(pick(b.z, lanes), floats, &queue_[2][queued]);
            hn::StoreU(plus(lanes, first), words, &places_[queued]);
            queued += hn::CountTrue(floats, near);
        }
        queued_ = queued;
    }

    HWY_NOINLINE void empty_queue() {
        if (tally_.weighted())
            for (size_t i = 0; i < queued_; ++i)
                weights_[i] = Weighed{1, job_.other.weight(places_[i])};
        for (size_t k = 0; k < 3; ++k)
            hn::StoreU(all(far), floats, &queue_[k][queued_]);

        const uint32_t first = neighbours_.leaf.first_leaf * leaf_size;
        const bool same = job_.same();
        size_t queued = std::exchange(queued_, 0);
        size_t found = 0;
        size_t segments = 0;
        for (uint32_t lane = neighbours_.leaf.points; lane-- > 0 && queued > 0;) {
            // Within one tree the places in the queue rise, and may end with those of this leaf.
            while (same && queued > 0 && places_[queued - 1] >= first + lane)
                queue_[0][--queued] = far;
            found = find_pairs(lane, queued, found);
            segments_[segments++] = {first + lane, static_cast<uint32_t>(found)};
            if (found >= full_batch)
                empty_batch(std::exchange(found, 0), std::exchange(segments, 0));
        }
        if (found > 0)
            empty_batch(found, segments);
    }

    // Adds the pairs of one point to the `found` in the batch, and returns their new number.
    HWY_INLINE size_t find_pairs(uint32_t lane, size_t queued, size_t found) {
        const Triple point{all(own_[0][lane]), all(own_[1][lane]), all(own_[2][lane])};
        const Triple sight = Midpoint ? Triple{all(own_sight_[0][lane]), all(own_sight_[1][lane]),
                                               all(own_sight_[2][lane])}
                                      : point;
        const Cylinder limit = cylinder_;
        Words first = hn::Zero(words);
        for (size_t i = 0; i < queued; i += hn::Lanes(floats)) {
            const Triple b{hn::Load(floats, &queue_[0][i]), hn::Load(floats, &queue_[1][i]),
                           hn::Load(floats, &queue_[2][i])};
            const Triple s{hn::Sub(point.x, b.x), hn::Sub(point.y, b.y), hn::Sub(point.z, b.z)};
            const Triple l{hn::Add(sight.x, b.x), hn::Add(sight.y, b.y), hn::Add(sight.z, b.z)};
            Reduced pairs;
            const Mask near = Midpoint ? reduce_about_midpoint<Binned>(s, l, limit, pairs)
                                       : reduce_along_z<Binned>(s, limit, pairs);
            const Words lanes = lanes_of(near);
            keep({pick(pairs.squared, lanes), pick(pairs.along, lanes), pick(pairs.sight, lanes)},
                 hn::Add(hn::Add(first, lanes), lanes), found);
            found += hn::CountTrue(floats, near);
            first = plus(first, 2 * hn::Lanes(words));
        }
        return found;
    }

    HWY_INLINE void keep(const Reduced &pairs, Words partners, size_t first) {
        hn::StoreU(pairs.squared, floats, &batch_[0][first]);
        if constexpr (Binned != Mode::s)
            hn::StoreU(pairs.along, floats, &batch_[1][first]);
        if constexpr (Midpoint)
            hn::StoreU(pairs.sight, floats, &batch_[2][first]);
        hn::StoreU(partners, words, &partners_[first]);
    }

    HWY_NOINLINE void empty_batch(size_t found, size_t segments) {
        keep({all(1), all(0), all(1)}, hn::Zero(words), found); // for the idle vector lanes
        doubts_ = 0;
        with_spacing(job_.ruler, [&](const auto &ruler) HWY_ATTR { find_rows(ruler, found); });
        if constexpr (Binned != Mode::s)
            with_spacing(*job_.ruler2,
                         [&](const auto &ruler) HWY_ATTR { find_columns(ruler, found); });
        if (tally_.weighted())
            add_weights(std::span(segments_).first(segments));
        else
            add_counts(found);
        tally_.note_added(found);

        const Segment *segment = segments_.data();
        for (const uint32_t pair : std::span(doubtful_).first(doubts_)) {
            if (pair >= found)
                break;
            while (segment->end <= pair)
                ++segment;
            job_.decide(segment->place, places_[partners_[pair] / 2], neighbours_.shift, tally_);
        }
    }

    // The second axis's measures vary in their errors, unless they are of pi along an axis.
    static constexpr bool keeps_errors = Midpoint || Binned == Mode::smu;

    // Turns the batch into the cells of the rows, and the values and errors on the second axis.
    // A negative cell marks a pair in doubt.
    template <Ruler::Kind Spacing>
    HWY_NOINLINE void find_rows(const VectorRuler<Spacing> ruler, size_t found) {
        const Floats stride = all(static_cast<float>(tally_.row_stride() * cell_size()));
        const Floats copy = copies();
        for (size_t i = 0; i < found; i += hn::Lanes(floats)) {
            const auto kept = [&](size_t k) HWY_ATTR { return hn::Load(floats, &batch_[k][i]); };
            const Measures pairs = measure<Binned, Midpoint>(
                {kept(0), Binned == Mode::s ? all(0) : kept(1), Midpoint ? kept(2) : all(1)});
            Mask doubt;
            const Floats cell =
                hn::MulAdd(ruler.read(pairs.first, pairs.first_squared, pairs.first_error, doubt),
                           stride, copy);
            if constexpr (Binned == Mode::s)
                keep_cells(cell, doubt, i);
            else
                hn::Store(hn::IfThenElse(doubt, all(-1e9F), cell), floats, &batch_[0][i]);
            if constexpr (keeps_errors) {
                hn::Store(pairs.second, floats, &batch_[1][i]);
                hn::Store(pairs.second_error, floats, &batch_[2][i]);
            }
        }
    }

    template <Ruler::Kind Spacing>
    HWY_NOINLINE void find_columns(const VectorRuler<Spacing> ruler, size_t found) {
        const Floats stride = all(static_cast<float>(tally_.copies() * cell_size()));
        for (size_t i = 0; i < found; i += hn::Lanes(floats)) {
            const auto kept = [&](size_t k) HWY_ATTR { return hn::Load(floats, &batch_[k][i]); };
            const Floats value = keeps_errors ? kept(1) : hn::Abs(kept(1));
            Mask doubt;
            const Floats slot = ruler.read(value, hn::Mul(value, value),
                                           keeps_errors ? kept(2) : all(length_error), doubt);
            keep_cells(hn::MulAdd(slot, stride, kept(0)), hn::Or(doubt, hn::Lt(kept(0), all(0))),
                       i);
        }
    }

    // Each vector lane's copy of a slot, plus 2^23. An integer that is added to that stands in the
    // low bits of the sum, and needs no conversion.
    static_assert(4 * most_bins < 1 << 23);
    HWY_INLINE Floats copies() const {
        const Words copy = hn::And(hn::Iota(words, 0), hn::Set(words, tally_.copies() - 1));
        return hn::MulAdd(hn::ConvertTo(floats, hn::BitCast(ints, copy)),
                          all(static_cast<float>(cell_size())), all(0x1p23F));
    }

    [[nodiscard]] uint32_t cell_size() const noexcept { return tally_.weighted() ? 2 : 1; }

    // A pair in doubt goes to the first cell, which is outside the bins.
    HWY_INLINE void keep_cells(Floats cells, Mask doubt, size_t first) {
        const Floats numbers = hn::IfThenZeroElse(doubt, hn::Xor(cells, all(0x1p23F)));
        hn::Store(hn::BitCast(words, numbers), words, &cells_[first]);
        if (!hn::AllFalse(floats, doubt)) [[unlikely]] {
            hn::StoreU(plus(lanes_of(doubt), first), words, &doubtful_[doubts_]);
            doubts_ += hn::CountTrue(floats, doubt);
        }
    }

    // An address can scale an index by 8 at most, so those of a Weighed count doubles.
    HWY_INLINE static Weighed &weighed_at(Weighed *array, uint32_t doubles) {
        return *reinterpret_cast<Weighed *>(reinterpret_cast<double *>(array) + doubles);
    }

    HWY_NOINLINE void add_counts(size_t found) {
        uint32_t *const counts = tally_.counts();
#pragma GCC unroll 8
        for (size_t pair = 0; pair < found; ++pair)
            ++counts[cells_[pair]];
    }

    HWY_NOINLINE void add_weights(std::span<const Segment> segments) {
        Weighed *const weighed = tally_.weighed();
        size_t pair = 0;
        for (const auto [place, end] : segments) {
            const Weighed own{1, job_.own.weight(place)};
#pragma GCC unroll 4
            for (; pair < end; ++pair)
                weighed_at(weighed, cells_[pair]) +=
                    own * weighed_at(weights_.data(), partners_[pair]);
        }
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
    std::array<float, 3> tube_{};
    float tube_radius2_ = far;
    std::array<std::array<float, leaf_size>, 3> own_;
    std::array<std::array<float, leaf_size>, 3> own_sight_; // plus a partner, the line of sight

    size_t queued_ = 0;
    alignas(64) std::array<Queue<float>, 3> queue_;
    alignas(64) Queue<uint32_t> places_;
    Queue<Weighed> weights_;

    // The leaves on their way to the queue, and then the Reduced pairs.
    alignas(64) std::array<Batch<float>, 3> batch_;
    alignas(64) Batch<uint32_t> partners_; // twice their places in the queue
    alignas(64) Batch<uint32_t> cells_;    // times cell_size()
    std::array<Segment, leaf_size> segments_;
    size_t doubts_ = 0;
    Batch<uint32_t> doubtful_; // by their number in the batch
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
