#pragma once

// What the sources that Highway compiles once for each instruction set have in common.

#include <array>
#include <cstdint>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL) // they would add nothing but build time

namespace softhfi::pairs {

// For each mask of up to 8 vector lanes, the permutation that puts the chosen lanes first and the
// others last. Highway 1.0's Compress() does this too, but with GCC it copies its table on every
// call.
alignas(32) inline constexpr auto chosen_first = [] {
    std::array<std::array<int32_t, 8>, 256> table{};
    for (unsigned mask = 0; mask < table.size(); ++mask) {
        unsigned next = 0;
        for (const unsigned chosen : {1U, 0U})
            for (int32_t lane = 0; lane < 8; ++lane)
                if ((mask >> lane & 1) == chosen)
                    table[mask][next++] = lane;
    }
    return table;
}();

} // namespace softhfi::pairs
