#pragma once

#include "util/tpacf/estimate/sample.hpp"

#include <span>

namespace softhfi::tpacf {

// A circle on the sky that holds points of one sample, the probes, and none of another, the walls.
// It may be of any size, so what lies beyond a cut in RA, declination or latitude is one too.
struct Void {
    Point example;
    double share = 0; // of the probes' weight
    size_t rim = 0;   // how many walls are the nearest to one of its probes
};

// Looks around the few probes that are farthest from any wall, for voids with an edge as sharp as a
// cut makes: a band around the void, with as many probes, is well filled with walls. Neither chance
// nor clustering makes such voids. No probe counts in two. Neither sample may be empty.
std::vector<Void> find_sharp_voids(std::span<const SampledPoint> walls,
                                   std::span<const SampledPoint> probes);

} // namespace softhfi::tpacf
