#pragma once

#include <cmath>
#include <cstdint>

namespace softhfi::tpacf {

// How the points of a set are shared among the patches.
struct Sharing {
    double points = 0;
    double pairs_within = 0; // of two points in one patch

    void add_patch(uint64_t count) noexcept {
        const auto size = static_cast<double>(count);
        points += size;
        pairs_within += size * (size - 1) / 2;
    }

    [[nodiscard]] double pairs() const noexcept { return points * (points - 1) / 2; }

    // The number of equal patches that would make as good a jackknife. Among K of them, one pair in
    // K lies within a patch.
    [[nodiscard]] double equal_patches() const noexcept { return pairs() / pairs_within; }

    // True if that is under three quarters of `patches`, by more than chance allows.
    [[nodiscard]] bool falls_short_of(double patches) const noexcept {
        const double expected = pairs() / patches;
        return pairs_within > expected / 0.75 + 4 * std::sqrt(expected);
    }
};

} // namespace softhfi::tpacf
