// Counting the keys below a value costs a tenth of moving the points. So, unlike a quickselect,
// this searches for the dividing value first, and then moves each point once.

#include "util/tpacf/pairs/halve.hpp"

#include "util/tpacf/pairs/vectors.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "util/tpacf/pairs/halve.cpp"
#include <hwy/foreach_target.h> // NOLINT(misc-header-include-cycle): once for each target

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace softhfi::pairs::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 8> keys8;
constexpr hn::CappedTag<uint32_t, 8> indices8;
using Keys = std::span<const float>;

// There are more keys than vector lanes, so the last vector can overlap the one before.
HWY_INLINE std::pair<float, float> extent_of(Keys keys) {
    auto low = hn::LoadU(keys8, &keys[keys.size() - hn::Lanes(keys8)]);
    auto high = low;
    for (size_t i = 0; i + hn::Lanes(keys8) < keys.size(); i += hn::Lanes(keys8)) {
        low = hn::Min(low, hn::LoadU(keys8, &keys[i]));
        high = hn::Max(high, hn::LoadU(keys8, &keys[i]));
    }
    return {hn::GetLane(hn::MinOfLanes(keys8, low)), hn::GetLane(hn::MaxOfLanes(keys8, high))};
}

HWY_INLINE size_t keys_below(Keys keys, float value) {
    auto counts = hn::Zero(indices8);
    size_t i = 0;
#pragma GCC unroll 4
    for (; i < keys.size() / 8 * 8; i += hn::Lanes(keys8)) {
        const auto below = hn::Lt(hn::LoadU(keys8, &keys[i]), hn::Set(keys8, value));
        counts = hn::Sub(counts, hn::BitCast(indices8, hn::VecFromMask(keys8, below)));
    }
    size_t count = hn::GetLane(hn::SumOfLanes(indices8, counts));
    for (; i < keys.size(); ++i)
        count += keys[i] < value ? 1 : 0;
    return count;
}

// The point with this key and index is the first of the upper part.
struct Pivot {
    float key;
    uint32_t index = 0;
};

// Selects the pivot among the keys from `low` up to `high`, of which `rank` belong below it.
Pivot select_pivot(Keys keys, const uint32_t *indices, float low, float high, size_t rank) {
    std::vector<std::pair<float, uint32_t>> left;
    for (size_t i = 0; i < keys.size(); i += hn::Lanes(keys8)) {
        const size_t end = std::min(keys.size(), i + hn::Lanes(keys8));
        if (end - i == hn::Lanes(keys8)) {
            const auto some = hn::LoadU(keys8, &keys[i]);
            if (hn::AllFalse(keys8, hn::And(hn::Ge(some, hn::Set(keys8, low)),
                                            hn::Lt(some, hn::Set(keys8, high)))))
                continue;
        }
        for (size_t lane = i; lane < end; ++lane)
            if (keys[lane] >= low && keys[lane] < high)
                left.emplace_back(keys[lane], indices[lane]);
    }
    std::ranges::nth_element(left, left.begin() + static_cast<ptrdiff_t>(rank));
    return {left[rank].first, left[rank].second};
}

// Interpolates for a few rounds, which is nearly always enough.
Pivot find_pivot(Keys keys, const uint32_t *indices, float low, float high, size_t rank) {
    high += std::abs(high) * 1e-6F + 1e-30F; // above every key
    size_t below_low = 0;
    size_t below_high = keys.size();
    for (int round = 0; round < 8; ++round) {
        const float share =
            static_cast<float>(rank - below_low) / static_cast<float>(below_high - below_low);
        const float guess = std::clamp(low + (high - low) * share, low, high);
        const size_t below = keys_below(keys, guess);
        if (below == rank)
            return {guess};
        (below < rank ? low : high) = guess;
        (below < rank ? below_low : below_high) = below;
    }
    return select_pivot(keys, indices, low, high, rank - below_low);
}

void halve_points(Columns from, Columns to, size_t count, size_t rank) {
    size_t axis = 0;
    std::pair<float, float> widest;
    for (size_t next = 0; next < 3; ++next) {
        const auto extent = extent_of({from.at[next], count});
        if (next == 0 || extent.second - extent.first > widest.second - widest.first) {
            axis = next;
            widest = extent;
        }
    }
    const Keys keys(from.at[axis], count);
    const Pivot pivot = find_pivot(keys, from.index, widest.first, widest.second, rank);

    // The parts grow from both ends. Once the gap is whole vectors, each can be stored at both
    // ends, with its lower points first: what is out of place will be written over.
    size_t lower = 0;
    size_t upper = count;
    size_t i = 0;
    for (; i < count % hn::Lanes(keys8); ++i) {
        const bool below = std::pair(keys[i], from.index[i]) < std::pair(pivot.key, pivot.index);
        const size_t place = below ? lower++ : --upper;
        for (size_t column = 0; column < 3; ++column)
            to.at[column][place] = from.at[column][i];
        to.index[place] = from.index[i];
    }
    for (; i < count; i += hn::Lanes(keys8)) {
        const auto key = hn::LoadU(keys8, &keys[i]);
        const auto index = hn::LoadU(indices8, from.index + i);
        const auto earlier = hn::RebindMask(keys8, hn::Lt(index, hn::Set(indices8, pivot.index)));
        const auto below = hn::Or(hn::Lt(key, hn::Set(keys8, pivot.key)),
                                  hn::And(hn::Eq(key, hn::Set(keys8, pivot.key)), earlier));
        std::array<uint8_t, 8> bits{};
        hn::StoreMaskBits(keys8, below, bits.data());
        const int32_t *const order = chosen_first[bits[0]].data();
        upper -= hn::Lanes(keys8);
#pragma GCC unroll 3
        for (size_t column = 0; column < 3; ++column) {
            const auto sorted = hn::TableLookupLanes(hn::LoadU(keys8, from.at[column] + i),
                                                     hn::SetTableIndices(keys8, order));
            hn::StoreU(sorted, keys8, to.at[column] + lower);
            hn::StoreU(sorted, keys8, to.at[column] + upper);
        }
        const auto sorted = hn::TableLookupLanes(index, hn::SetTableIndices(indices8, order));
        hn::StoreU(sorted, indices8, to.index + lower);
        hn::StoreU(sorted, indices8, to.index + upper);
        lower += hn::CountTrue(keys8, below);
        upper += hn::CountTrue(keys8, below);
    }
}

} // namespace
} // namespace softhfi::pairs::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace softhfi::pairs {

HWY_EXPORT(halve_points);

void halve(Columns from, Columns to, size_t count, size_t rank) {
    HWY_DYNAMIC_DISPATCH(halve_points)(from, to, count, rank);
}

} // namespace softhfi::pairs
#endif
