#pragma once

#include "util/tpacf/estimate/sample.hpp"

#include <array>
#include <span>

namespace softhfi::tpacf {

// A k-d tree that finds the points of a sample that are nearest to a position.
class NeighbourTree {
public:
    struct Neighbour {
        double squared_chord = INFINITY;
        const SampledPoint *point = nullptr; // null if the sample has too few
    };
    using Neighbours = std::array<Neighbour, 8>; // the nearest first

    // Keeps one point of any that share a position.
    explicit NeighbourTree(Sample sample);

    // With `others_only`, a point at the position itself is left out.
    [[nodiscard]] Neighbours nearest(const Point &position, bool others_only) const;

private:
    struct Search {
        Point position;
        bool others_only;
        Neighbours found;
    };

    void build(size_t first, size_t end);
    void visit(size_t first, size_t end, Search &search) const;

    // The middle point of each range splits the rest of that range, along the axis at its index.
    Sample points_;
    std::vector<double Point::*> axes_;
};

} // namespace softhfi::tpacf
