#pragma once

#include "util/tpacf/pairs/box_tree.hpp"
#include "util/tpacf/pairs/ruler.hpp"
#include "util/tpacf/pairs/tally.hpp"

namespace softhfi::pairs {

// What the threads of a count in three dimensions share. If the trees are the same object, each
// pair of different points belongs to the one with the later place.
struct SpaceJob {
    const BoxTree &own;
    const BoxTree &other;
    const Binning &binning;
    // Lengths are in units of the binning's reach. Mode s has no second ruler.
    Ruler ruler;
    std::optional<Ruler> ruler2;

    [[nodiscard]] bool same() const noexcept { return &own == &other; }

    // Decides one pair in doubles.
    void decide(uint32_t own_place, uint32_t other_place, const Vector &shift,
                Tally &tally) const noexcept {
        if (const auto bin = binning.bin_of(own.point(own_place), other.point(other_place), shift))
            tally.add(*bin, own.weight(own_place) * other.weight(other_place));
    }
};

// A leaf of the own tree, and the leaves of the other whose images at `shift` are within its reach.
// The leaf itself may be the last of them.
struct Neighbours {
    const BoxTree::Node &leaf;
    std::span<const BoxTree::Node *const> others;
    Vector shift;
};

// Adds their pairs to the tally. Highway picks the instruction set at run time.
void bin_neighbours(const SpaceJob &job, const Neighbours &neighbours, Tally &tally) noexcept;

} // namespace softhfi::pairs
