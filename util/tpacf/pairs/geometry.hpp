#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace softhfi::pairs {

struct Point {
    double x, y, z;
};

// This decides which bin a pair is in. Every engine does these operations in this order, and all
// are compiled with -ffp-contract=off, so that they agree on a pair that lies one ulp from an edge.
inline double squared_chord(const Point &a, const Point &b) noexcept {
    const double x = a.x - b.x;
    const double y = a.y - b.y;
    const double z = a.z - b.z;
    return (x * x + y * y) + z * z;
}

inline double angle_of(double squared) noexcept {
    return 2 * std::asin(std::min(1.0, std::sqrt(squared) / 2));
}

// How far a point's squared length may be from 1, and by how much bounds are rounded outward to
// cover that and their own rounding.
constexpr double length_tolerance = 1e-14;
constexpr double slack = 1e-13;

// A circle on the sphere. Its radius is a chord.
struct Cap {
    Point centre;
    double radius;
};

// A bin edge at angle t, and what it means for two caps whose radii add up to angle p. All their
// pairs are below it if the centres are nearer than t - p, and none is if they are further than
// t + p. Both bounds follow from chord(t +- p) = chord(t) cos(p/2) +- chord(p) cos(t/2).
class Edge {
public:
    explicit Edge(double squared) noexcept
        : squared_(std::min(squared, 8.0)), chord_(std::sqrt(squared_)),
          cos_half_(std::sqrt(std::max(0.0, 1 - squared_ / 4) + 10 * slack)) {}

    [[nodiscard]] double squared() const noexcept { return squared_; }
    [[nodiscard]] double chord() const noexcept { return chord_; }
    [[nodiscard]] double cos_half() const noexcept { return cos_half_; }

    // These bounds are squared chords between the centres. classify_leaves() repeats them in SIMD.
    [[nodiscard]] double all_below(double radii) const noexcept {
        const double bound = chord_ - slack - radii * (cos_half_ + chord_ / 4 * radii);
        return bound * std::abs(bound);
    }
    [[nodiscard]] double none_beyond(double radii) const noexcept {
        const double bound = chord_ + slack + radii * cos_half_;
        return bound * bound;
    }

private:
    double squared_;
    double chord_;
    double cos_half_;
};

using Edges = std::span<const Edge>;

} // namespace softhfi::pairs
