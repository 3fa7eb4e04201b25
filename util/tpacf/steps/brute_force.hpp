#pragma once

// The brute-force counters of `tpacf steps`, after Kindratenko, Brunner and Myers, "Accelerating
// Cosmology Applications: from 80 MFLOPS to 8 GFLOPS in 4 steps". No measurement uses them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace softhfi::tpacf {

struct BruteForce {
    static constexpr size_t edge_count = 31;
    static constexpr int fraction_bits = 40; // and a sign: the talk's 41

    static constexpr size_t padding = 64;

    std::vector<double> x, y, z;          // each ends with `padding` values that are not points
    std::array<double, edge_count> edges; // squared chords

    // Slot k has the pairs between edges k - 1 and k.
    using Slots = std::array<uint64_t, edge_count + 1>;

    // Each adds the pairs of one point with those before it.
    void count_banked(size_t point, Slots &slots) const noexcept;
    void count_wide(size_t point, Slots &slots) const noexcept;
    void count_fixed(size_t point, Slots &slots) const noexcept;

    // An edge as count_fixed() has it: a cosine, in units of the last bit.
    [[nodiscard]] int64_t fixed_edge(size_t edge) const noexcept;
};

} // namespace softhfi::tpacf
