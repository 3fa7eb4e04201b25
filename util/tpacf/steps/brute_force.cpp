#include "util/tpacf/steps/brute_force.hpp"

#include <bit>
#include <cmath>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "util/tpacf/steps/brute_force.cpp"
#include <hwy/foreach_target.h> // NOLINT(misc-header-include-cycle): once for each target

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace softhfi::tpacf::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Gives each pair an integer that rises with its angle, and holds whole blocks of them against
// each edge in turn, from the largest down, as the talk's row of comparators does.
template <bool Fixed>
void count_in_blocks(const BruteForce &counter, size_t point, BruteForce::Slots &slots) {
    const hn::CappedTag<double, 8> reals;
    const hn::RebindToSigned<decltype(reals)> integers;
    // Adding this rounds to the fixed point's last bit, and leaves the number in the low bits.
    constexpr double anchor = 1.5 * (int64_t{1} << (52 - BruteForce::fraction_bits));
    std::array<int64_t, BruteForce::edge_count> edges{};
    for (size_t edge = 0; edge < edges.size(); ++edge)
        edges[edge] = Fixed ? std::bit_cast<int64_t>(anchor) - counter.fixed_edge(edge)
                            : std::bit_cast<int64_t>(counter.edges[edge]);

    const auto x = hn::Set(reals, counter.x[point]);
    const auto y = hn::Set(reals, counter.y[point]);
    const auto z = hn::Set(reals, counter.z[point]);
    alignas(64) std::array<int64_t, BruteForce::padding> keys{};
    for (size_t first = 0; first < point; first += keys.size()) {
        for (size_t i = 0; i < keys.size(); i += hn::Lanes(reals)) {
            const auto a = hn::LoadU(reals, &counter.x[first + i]);
            const auto b = hn::LoadU(reals, &counter.y[first + i]);
            const auto c = hn::LoadU(reals, &counter.z[first + i]);
            const auto square = [](auto v) HWY_ATTR { return hn::Mul(v, v); };
            const auto key = Fixed ? hn::Sub(hn::Set(reals, anchor),
                                             hn::MulAdd(x, a, hn::MulAdd(y, b, hn::Mul(z, c))))
                                   : hn::Add(hn::Add(square(hn::Sub(x, a)), square(hn::Sub(y, b))),
                                             square(hn::Sub(z, c)));
            hn::Store(hn::BitCast(integers, key), integers, &keys[i]);
        }
        uint64_t left = std::min(keys.size(), point - first);
        std::fill(keys.begin() + static_cast<ptrdiff_t>(left), keys.end(), INT64_MAX);
        size_t slot = edges.size();
        for (; slot > 0 && left > 0; --slot) {
            auto sum = hn::Zero(integers);
#pragma GCC unroll 16
            for (size_t i = 0; i < keys.size(); i += hn::Lanes(integers))
                sum = hn::Sub(
                    sum, hn::VecFromMask(integers, hn::Lt(hn::Load(integers, &keys[i]),
                                                          hn::Set(integers, edges[slot - 1]))));
            const auto below = static_cast<uint64_t>(hn::GetLane(hn::SumOfLanes(integers, sum)));
            slots[slot] += left - below;
            left = below;
        }
        slots[slot] += left;
    }
}

void count_row(const BruteForce &counter, size_t point, bool fixed, BruteForce::Slots &slots) {
    (fixed ? count_in_blocks<true> : count_in_blocks<false>)(counter, point, slots);
}

} // namespace
} // namespace softhfi::tpacf::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace softhfi::tpacf {

HWY_EXPORT(count_row);

// Neighbouring pairs go to different copies of the histogram, so that none waits for the last.
void BruteForce::count_banked(size_t point, Slots &slots) const noexcept {
    std::array<Slots, 4> banks{};
    for (size_t other = 0; other < point; ++other) {
        const double dx = x[point] - x[other];
        const double dy = y[point] - y[other];
        const double dz = z[point] - z[other];
        const double squared = (dx * dx + dy * dy) + dz * dz;
        size_t slot = 0;
#pragma GCC unroll 5
        for (size_t step = 16; step > 0; step /= 2)
            slot += step * static_cast<size_t>(squared >= edges[slot + step - 1]);
        ++banks[other % banks.size()][slot];
    }
    for (const Slots &bank : banks)
        for (size_t slot = 0; slot < slots.size(); ++slot)
            slots[slot] += bank[slot];
}

void BruteForce::count_wide(size_t point, Slots &slots) const noexcept {
    HWY_DYNAMIC_DISPATCH(count_row)(*this, point, false, slots);
}

void BruteForce::count_fixed(size_t point, Slots &slots) const noexcept {
    HWY_DYNAMIC_DISPATCH(count_row)(*this, point, true, slots);
}

int64_t BruteForce::fixed_edge(size_t edge) const noexcept {
    return std::llround((1 - edges[edge] / 2) * (int64_t{1} << fraction_bits));
}

} // namespace softhfi::tpacf
#endif
