#include "util/tpacf/pairs/leaves.hpp"

#include "util/tpacf/pairs/vectors.hpp"

#include <bit>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "util/tpacf/pairs/leaves.cpp"
#include <hwy/foreach_target.h> // NOLINT(misc-header-include-cycle): once for each target

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "util/tpacf/pairs/floats-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace softhfi::pairs::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<double, 8> f64;
constexpr hn::CappedTag<float, 16> f32;
constexpr hn::CappedTag<uint32_t, 16> u32;

// squared_chord() from one point to a vector of a leaf's.
HWY_INLINE auto squared_chords(const Point &point, const Leaf &leaf, size_t lane) {
    const auto x = hn::Sub(hn::Set(f64, point.x), hn::Load(f64, &leaf.x[lane]));
    const auto y = hn::Sub(hn::Set(f64, point.y), hn::Load(f64, &leaf.y[lane]));
    const auto z = hn::Sub(hn::Set(f64, point.z), hn::Load(f64, &leaf.z[lane]));
    return hn::Add(hn::Add(hn::Mul(x, x), hn::Mul(y, y)), hn::Mul(z, z));
}

// A bit for each of the leaf's points whose squared chord to `point` is below `limit`.
HWY_INLINE uint32_t lanes_below(const Point &point, const Leaf &leaf, double limit) {
    uint32_t lanes = 0;
#pragma GCC unroll 8
    for (size_t lane = 0; lane < leaf_size; lane += hn::Lanes(f64)) {
        std::array<uint8_t, 8> bits{};
        hn::StoreMaskBits(f64, hn::Lt(squared_chords(point, leaf, lane), hn::Set(f64, limit)),
                          bits.data());
        lanes |= uint32_t{bits[0]} << lane;
    }
    return lanes;
}

// A binary search without branches.
HWY_INLINE size_t slot_of(double squared, Edges edges, const NodePair &pair) {
    size_t slot = pair.first_slot;
    for (size_t left = pair.last_slot - pair.first_slot + 1; left > 1; left -= left / 2)
        slot += squared >= edges[slot + left / 2 - 1].squared() ? left / 2 : 0;
    return slot;
}

void bin_pairs(const TreePair &trees, const NodePair &pair, Edges edges, bool angles,
               std::span<Sum> slots) {
    const Leaf &own = trees.own.leaves()[pair.own->first_leaf];
    const Leaf &other = trees.other.leaves()[pair.other->first_leaf];
    const Lanes<double> &own_weights = trees.own.weights_of(pair.own->first_leaf);
    const Lanes<double> &other_weights = trees.other.weights_of(pair.other->first_leaf);

    constexpr size_t most = size_t{leaf_size} * leaf_size;
    alignas(64) std::array<double, most + 8> squared;
    alignas(64) std::array<double, most + 8> angle;
    std::array<double, most> weight;
    size_t found = 0;
    const Cap &cap = pair.own->cap;
    for (uint32_t near = lanes_below(cap.centre, other, edges.back().none_beyond(cap.radius));
         near != 0; near &= near - 1) {
        const int i = std::countr_zero(near);
        const Point point = other.point(i);
        uint32_t below = lanes_below(point, own, edges.back().squared());
        if (&own == &other)
            below &= (1U << i) - 1;
        for (; below != 0; below &= below - 1) {
            const int j = std::countr_zero(below);
            squared[found] = squared_chord(point, own.point(j));
            weight[found++] = other_weights[i] * own_weights[j];
        }
    }

    if (angles) {
        hn::StoreU(hn::Zero(f64), f64, &squared[found]);
        for (size_t i = 0; i < found; i += hn::Lanes(f64)) {
            const auto sine = hn::Mul(hn::Sqrt(hn::Load(f64, &squared[i])), hn::Set(f64, 0.5));
            const auto half = hn::Asin(f64, hn::Min(sine, hn::Set(f64, 1)));
            hn::Store(hn::Add(half, half), f64, &angle[i]);
        }
    }
    for (size_t i = 0; i < found; ++i)
        slots[slot_of(squared[i], edges, pair)] += {1, weight[i], angles ? angle[i] : 0};
}

size_t sort_leaves(const Node &own, const Edge &edge, const LeafList &list, uint32_t end_leaf,
                   uint32_t *open, Sum &whole) {
    const hn::Rebind<int32_t, decltype(f64)> i32;
    const auto wide = [](double value) HWY_ATTR { return hn::Set(f64, value); };
    const Cap cap = own.cap;
    auto points = hn::Zero(f64);
    auto weight = hn::Zero(f64);
    size_t count = 0;
    for (size_t i = 0; i < list.nodes.size(); i += hn::Lanes(f64)) {
        const auto x = hn::Sub(wide(cap.centre.x), hn::LoadU(f64, &list.x[i]));
        const auto y = hn::Sub(wide(cap.centre.y), hn::LoadU(f64, &list.y[i]));
        const auto z = hn::Sub(wide(cap.centre.z), hn::LoadU(f64, &list.z[i]));
        const auto apart = hn::MulAdd(x, x, hn::MulAdd(y, y, hn::Mul(z, z)));
        const auto radii = hn::Add(wide(cap.radius), hn::LoadU(f64, &list.radius[i]));
        const auto inner =
            hn::NegMulAdd(radii, hn::MulAdd(radii, wide(edge.chord() / 4), wide(edge.cos_half())),
                          wide(edge.chord() - slack));
        const auto outer = hn::MulAdd(radii, wide(edge.cos_half()), wide(edge.chord() + slack));
        const auto wanted = hn::Lt(hn::LoadU(f64, &list.leaf[i]), wide(end_leaf));
        const auto below = hn::And(wanted, hn::Lt(apart, hn::Mul(inner, hn::Abs(inner))));
        const auto straddles =
            hn::AndNot(below, hn::And(wanted, hn::Le(apart, hn::Mul(outer, outer))));
        points = hn::Add(points, hn::IfThenElseZero(below, hn::LoadU(f64, &list.points[i])));
        weight = hn::Add(weight, hn::IfThenElseZero(below, hn::LoadU(f64, &list.weight[i])));

        std::array<uint8_t, 8> bits{};
        hn::StoreMaskBits(f64, straddles, bits.data());
        hn::StoreU(hn::Add(hn::LoadU(i32, chosen_first[bits[0]].data()),
                           hn::Set(i32, static_cast<int32_t>(i))),
                   i32, reinterpret_cast<int32_t *>(open + count));
        count += hn::CountTrue(f64, straddles);
    }
    for (uint32_t &place : std::span(open, count))
        place = list.nodes[place];
    whole += {static_cast<uint64_t>(hn::GetLane(hn::SumOfLanes(f64, points))) * own.points,
              hn::GetLane(hn::SumOfLanes(f64, weight)) * own.weight};
    return count;
}

// Counts pairs below one edge in single precision, and decides the doubtful ones again exactly.
//
// Points w are measured from the probe's centre. Most are so near it, or so far, that all their
// pairs fall on one side of the edge e. The rest are packed into a queue, and compared with each
// point b of the probe as
//
//     t = (|w|^2 - e^2 + margin) + |b|^2 - 2 w.b
//
// whose error is less than the margin. A pair is below the edge if t < 0, and is not if
// t > 2 margin. Read as unsigned integers, the values between are the smallest of all, so that one
// running minimum finds them.
template <bool Weighted> class Sieve {
public:
    Sieve(const Probe &probe, const Edge &edge, const Tree &tree, double widest_leaf)
        : probe_(probe), edge_(edge), tree_(tree), weights_(&tree.weights_of(0)),
          leaf_mask_(tree.weighted() ? ~0U : 0) {
        // With u the unit roundoff and `reach` a bound on |w| + |b|, rounding the coordinates moves
        // t by at most 4u reach (reach + widest_leaf), and the arithmetic by 11u reach^2.
        constexpr double u = std::numeric_limits<float>::epsilon() / 2;
        const double radius = probe.node->cap.radius;
        const double reach = edge.chord() + 2 * radius + 8 * u * widest_leaf;
        const double margin = 18 * u * reach * (reach + widest_leaf);
        inner_ = static_cast<float>(edge.all_below(radius) - margin);
        outer_ = static_cast<float>(edge.none_beyond(radius) + margin);
        offset_ = static_cast<float>(margin - edge.squared());
        doubt_ = std::bit_cast<uint32_t>(static_cast<float>(2 * margin));
    }

    HWY_INLINE Sum run(std::span<const uint32_t> leaves) {
        const size_t step = 2 * hn::Lanes(f32);
        for (size_t first = 0; first < leaves.size(); first += batch) {
            gather(leaves.subspan(first, std::min(batch, leaves.size() - first)));
            for (; queued_ >= step; queued_ -= step)
                compare<2>(queued_ - step, step);
        }
        if (queued_ > 0) {
            hn::StoreU(hn::Set(f32, 1e3F), f32, &x_[queued_]); // far beyond any edge
            hn::StoreU(hn::Zero(f32), f32, &y_[queued_]);
            hn::StoreU(hn::Zero(f32), f32, &z_[queued_]);
            if (queued_ > step / 2)
                compare<2>(0, queued_);
            else
                compare<1>(0, queued_);
        }
        return {pairs_, Weighted ? weight_ : static_cast<double>(pairs_)};
    }

private:
    static constexpr size_t batch = 16; // leaves; the queue stays in the L1 cache
    static constexpr size_t room = (batch + 2) * leaf_size;

    static HWY_INLINE auto squared_length(hn::Vec<decltype(f32)> x, hn::Vec<decltype(f32)> y,
                                          hn::Vec<decltype(f32)> z) {
        return hn::MulAdd(x, x, hn::MulAdd(y, y, hn::Mul(z, z)));
    }

    HWY_INLINE void gather(std::span<const uint32_t> leaves) {
        const Point centre = probe_.node->cap.centre;
        const Node *const nodes = tree_.nodes().data();
        const Sketch *const sketches = tree_.sketches().data();
        const auto inner = hn::Set(f32, inner_);
        const auto outer = hn::Set(f32, outer_);
        auto inside_count = hn::Zero(u32);
        auto inside_weight = hn::Zero(f64);
        size_t queued = queued_;
        for (const uint32_t index : leaves) {
            const Node &node = nodes[index];
            const Sketch &sketch = sketches[node.first_leaf];
            const auto dx = hn::Set(f32, static_cast<float>(node.cap.centre.x - centre.x));
            const auto dy = hn::Set(f32, static_cast<float>(node.cap.centre.y - centre.y));
            const auto dz = hn::Set(f32, static_cast<float>(node.cap.centre.z - centre.z));
            alignas(64) Lanes<float> inside_flags;
            for (size_t lane = 0; lane < leaf_size; lane += hn::Lanes(f32)) {
                const auto x = hn::Add(hn::Load(f32, &sketch.x[lane]), dx);
                const auto y = hn::Add(hn::Load(f32, &sketch.y[lane]), dy);
                const auto z = hn::Add(hn::Load(f32, &sketch.z[lane]), dz);
                const auto length = squared_length(x, y, z);
                const auto inside = hn::Lt(length, inner);
                const auto open = hn::AndNot(inside, hn::Le(length, outer));
                inside_count =
                    hn::Sub(inside_count, hn::BitCast(u32, hn::VecFromMask(f32, inside)));
                if constexpr (Weighted)
                    hn::Store(hn::IfThenElseZero(inside, hn::Set(f32, 1)), f32,
                              &inside_flags[lane]);
                const Words lanes = lanes_of(open);
                hn::StoreU(pick(x, lanes), f32, &x_[queued]);
                hn::StoreU(pick(y, lanes), f32, &y_[queued]);
                hn::StoreU(pick(z, lanes), f32, &z_[queued]);
                hn::StoreU(plus(lanes, node.first_leaf * leaf_size + lane), u32, &ids_[queued]);
                queued += hn::CountTrue(f32, open);
            }
            if constexpr (Weighted)
                inside_weight = hn::Add(inside_weight, weigh(inside_flags, node.first_leaf));
        }
        queued_ = queued;
        pairs_ += uint64_t{hn::GetLane(hn::SumOfLanes(u32, inside_count))} * probe_.node->points;
        if constexpr (Weighted)
            weight_ += hn::GetLane(hn::SumOfLanes(f64, inside_weight)) * probe_.node->weight;
    }

    [[nodiscard]] HWY_INLINE auto weigh(const Lanes<float> &flags, uint32_t leaf) const {
        const hn::Rebind<float, decltype(f64)> narrow;
        const Lanes<double> &weights = weights_[leaf & leaf_mask_];
        auto sum = hn::Zero(f64);
        for (size_t lane = 0; lane < leaf_size; lane += hn::Lanes(f64))
            sum = hn::MulAdd(hn::PromoteTo(f64, hn::Load(narrow, &flags[lane])),
                             hn::LoadU(f64, &weights[lane]), sum);
        return sum;
    }

    // Compares the probe with one or two vectors of the queue, of which `count` vector lanes are in
    // use. The answer in each is the number of its pairs below the edge or, with weights, their
    // mask.
    template <size_t Vectors> HWY_INLINE void compare(size_t first, size_t count) {
        const size_t second = first + (Vectors - 1) * hn::Lanes(f32);
        const auto x0 = hn::LoadU(f32, &x_[first]), x1 = hn::LoadU(f32, &x_[second]);
        const auto y0 = hn::LoadU(f32, &y_[first]), y1 = hn::LoadU(f32, &y_[second]);
        const auto z0 = hn::LoadU(f32, &z_[first]), z1 = hn::LoadU(f32, &z_[second]);
        const auto base0 = hn::Add(squared_length(x0, y0, z0), hn::Set(f32, offset_));
        const auto base1 = hn::Add(squared_length(x1, y1, z1), hn::Set(f32, offset_));
        auto answer0 = hn::Zero(u32), answer1 = answer0;
        auto least0 = hn::Set(u32, ~0U), least1 = least0;
#pragma GCC unroll 4
        for (size_t done = 0; done < leaf_size; ++done) {
            const auto &term = probe_.terms[leaf_size - 1 - done];
            const auto step = [&](auto x, auto y, auto z, auto base, auto &answer,
                                  auto &least) HWY_ATTR {
                auto t = hn::Add(base, hn::Set(f32, term[3]));
                t = hn::MulAdd(x, hn::Set(f32, term[0]), t);
                t = hn::MulAdd(y, hn::Set(f32, term[1]), t);
                const auto bits = hn::BitCast(u32, hn::MulAdd(z, hn::Set(f32, term[2]), t));
                least = hn::Min(least, bits);
                answer =
                    hn::Add(Weighted ? hn::Add(answer, answer) : answer, hn::ShiftRight<31>(bits));
            };
            step(x0, y0, z0, base0, answer0, least0);
            if constexpr (Vectors == 2)
                step(x1, y1, z1, base1, answer1, least1);
        }

        const auto sure = hn::Gt(hn::Min(least0, least1), hn::Set(u32, doubt_));
        alignas(64) Lanes<uint32_t> answers;
        hn::Store(answer0, u32, answers.data());
        hn::Store(answer1, u32, &answers[hn::Lanes(u32)]);
        if (!hn::AllTrue(u32, sure)) [[unlikely]] {
            alignas(64) Lanes<uint32_t> least;
            hn::Store(least0, u32, least.data());
            hn::Store(least1, u32, &least[hn::Lanes(u32)]);
            for (size_t lane = 0; lane < count; ++lane)
                if (least[lane] <= doubt_)
                    answers[lane] = decide(ids_[first + lane]);
        }
        if constexpr (Weighted) {
            add_masks(std::span(answers).first(count), &ids_[first]);
        } else {
            const auto sum =
                hn::Add(hn::Load(u32, answers.data()), hn::Load(u32, &answers[hn::Lanes(u32)]));
            pairs_ += hn::GetLane(hn::SumOfLanes(u32, sum));
        }
    }

    [[nodiscard]] HWY_NOINLINE uint32_t decide(uint32_t id) const {
        const Point point = tree_.leaves()[id / leaf_size].point(id % leaf_size);
        const uint32_t mask = lanes_below(point, *probe_.exact, edge_.squared());
        return Weighted ? mask : static_cast<uint32_t>(hwy::PopCount(mask));
    }

    HWY_INLINE void add_masks(std::span<const uint32_t> masks, const uint32_t *ids) {
        const auto &subset = probe_.subset_weights;
        uint64_t pairs = 0;
        double weight = 0;
        for (const uint32_t mask : masks) {
            const uint32_t id = *ids++;
            pairs += hwy::PopCount(mask);
            weight += weights_[id / leaf_size & leaf_mask_][id % leaf_size] *
                      ((subset[0][mask & 255] + subset[1][mask >> 8 & 255]) +
                       (subset[2][mask >> 16 & 255] + subset[3][mask >> 24]));
        }
        pairs_ += pairs;
        weight_ += weight;
    }

    const Probe &probe_;
    const Edge &edge_;
    const Tree &tree_;
    // A tree without weights has one leaf of ones, which stands for all.
    const Lanes<double> *weights_;
    uint32_t leaf_mask_;
    float inner_, outer_; // of |w|^2, for the queue
    float offset_;
    uint32_t doubt_;
    uint64_t pairs_ = 0;
    double weight_ = 0;
    size_t queued_ = 0;
    std::array<float, room> x_, y_, z_;
    std::array<uint32_t, room> ids_;
};

Sum sift(const Probe &probe, const Edge &edge, const Tree &tree, std::span<const uint32_t> leaves,
         bool weighted) {
    double widest = 0;
    for (const uint32_t index : leaves)
        widest = std::max(widest, tree.nodes()[index].cap.radius);
    return weighted ? Sieve<true>(probe, edge, tree, widest).run(leaves)
                    : Sieve<false>(probe, edge, tree, widest).run(leaves);
}

} // namespace
} // namespace softhfi::pairs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace softhfi::pairs {

HWY_EXPORT(bin_pairs);
HWY_EXPORT(sort_leaves);
HWY_EXPORT(sift);

void bin_leaves(const TreePair &trees, const NodePair &pair, Edges edges, bool angles,
                std::span<Sum> slots) noexcept {
    HWY_DYNAMIC_DISPATCH(bin_pairs)(trees, pair, edges, angles, slots);
}

size_t classify_leaves(const Node &own, const Edge &edge, const LeafList &list, uint32_t end_leaf,
                       uint32_t *open, Sum &whole) noexcept {
    return HWY_DYNAMIC_DISPATCH(sort_leaves)(own, edge, list, end_leaf, open, whole);
}

Sum count_below(const Probe &probe, const Edge &edge, const Tree &tree,
                std::span<const uint32_t> leaves, bool weighted) noexcept {
    return HWY_DYNAMIC_DISPATCH(sift)(probe, edge, tree, leaves, weighted);
}

void LeafList::assign(const Tree &tree, std::span<const uint32_t> indices) {
    nodes.assign(indices.begin(), indices.end());
    const size_t padded = (nodes.size() + 7) / 8 * 8;
    for (std::vector<double> *column : {&x, &y, &z, &radius, &points, &weight, &leaf})
        column->resize(std::max(column->size(), padded));
    for (size_t i = 0; i < nodes.size(); ++i) {
        const Node &node = tree.nodes()[nodes[i]];
        x[i] = node.cap.centre.x;
        y[i] = node.cap.centre.y;
        z[i] = node.cap.centre.z;
        radius[i] = node.cap.radius;
        points[i] = node.points;
        weight[i] = node.weight;
        leaf[i] = node.first_leaf;
    }
    for (size_t i = nodes.size(); i < padded; ++i)
        leaf[i] = UINT32_MAX; // never wanted
}

void Probe::prepare(const Tree &tree, uint32_t leaf, bool weighted) noexcept {
    node = &tree.node_of(leaf);
    exact = &tree.leaves()[leaf];
    const Sketch &sketch = tree.sketches()[leaf];
    for (size_t lane = 0; lane < leaf_size; ++lane) {
        const float x = sketch.x[lane];
        const float y = sketch.y[lane];
        const float z = sketch.z[lane];
        terms[lane] = {-2 * x, -2 * y, -2 * z, x * x + y * y + z * z};
    }
    for (size_t lane = node->points; lane < leaf_size; ++lane)
        terms[lane] = {0, 0, 0, 1e6F}; // far beyond any edge

    squared_weights = node->points;
    if (!weighted)
        return;
    squared_weights = 0;
    const Lanes<double> &weights = tree.weights_of(leaf);
    for (auto &subset : subset_weights)
        subset[0] = 0;
    for (size_t lane = 0; lane < node->points; ++lane) {
        auto &subset = subset_weights[lane / 8];
        const size_t bit = size_t{1} << lane % 8;
        const double weight = weights[lane];
        for (size_t mask = 0; mask < bit; ++mask)
            subset[bit + mask] = subset[mask] + weight;
        squared_weights += weight * weight;
    }
}

} // namespace softhfi::pairs
#endif
