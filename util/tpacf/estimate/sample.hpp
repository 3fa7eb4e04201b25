#pragma once

#include "util/tpacf/io/catalogue.hpp"

#include <bit>

namespace softhfi::tpacf {

// Equal points have equal hashes, whatever the sign of a zero.
inline uint64_t hash_of(const Point &point) noexcept {
    uint64_t hash = 0;
    for (const double coordinate : {point.x, point.y, point.z}) {
        hash = (hash ^ std::bit_cast<uint64_t>(coordinate + 0.0)) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

struct SampledPoint {
    uint64_t hash;
    Point point;
    double weight;
    uint16_t patch;
};

// Some of a catalogue's points, sorted by hash, so that the first few are a fair sample too.
using Sample = std::vector<SampledPoint>;

// Picks about `size` of the points that have weight. The order of the rows does not affect which.
Sample sample_of(const Catalogue &catalogue, size_t size);

std::vector<Point> points_of(const Sample &sample);

} // namespace softhfi::tpacf
