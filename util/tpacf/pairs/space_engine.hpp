#pragma once

#include "util/tpacf/pairs/box_tree.hpp"
#include "util/tpacf/pairs/engine.hpp"

namespace softhfi::pairs {

constexpr size_t most_points = size_t{1} << 31; // in one set
constexpr size_t most_patches = 10'000;
constexpr size_t most_cells = 5'000'000; // bins times patches

using Branches = std::span<const BoxTree::Node *const>;

// What to count in three dimensions.
struct SpaceRequest {
    Binning binning;
    size_t patches = 0; // more than any point's patch; 0 for totals alone
    // Called often, from any thread, with the share of the work that is done. It may throw, to
    // abandon the count.
    std::function<void(double done)> on_progress = [](double) {};
    uint32_t first_slice = 0;
    uint32_t end_slice = slice_count;

    // Refuses more patches, or bins in all of them, than the limits above.
    void check_size() const;

    // The rows of Histograms, each with the binning's bins and no outer slots.
    [[nodiscard]] std::vector<Sum> empty_result() const;

    // True if this unit of work is in the slices. Steps of the golden ratio spread any range of
    // slices evenly over the units, and never fall in step with the halves of a tree.
    [[nodiscard]] bool has_unit(size_t unit) const noexcept {
        const size_t slice = unit * 2531 % slice_count;
        return slice >= first_slice && slice < end_slice;
    }

    // The branches of the own tree that are in the slices, in the order of their leaves.
    [[nodiscard]] std::vector<const BoxTree::Node *> share_of(const BoxTree &own) const;
};

// Splits a share into runs of about `points` points, each within one patch.
std::vector<Branches> runs_of(Branches share, size_t points);
Bounds bounds_of(Branches run) noexcept;

// The shifts to those images of `other` that are within reach of `own`. Open space has one image,
// and a box has itself and its 26 neighbours.
std::vector<Vector> images_near(const Bounds &own, const Bounds &other, const Binning &binning);

// Input that has no right answer is refused with std::invalid_argument, here and below.
void check_points(const PointSet &set);
void check_fit(Bounds bounds, const Bounds &other, const Binning &binning);

// The counts below are of the pairs within `a` if `b` is the same object, and otherwise between
// them.
std::vector<Sum> count_in_space(const PointSet &a, const PointSet &b, const SpaceRequest &request,
                                const ThreadPool &pool);

// These take sets that are checked and not empty, and a request that is checked. The tree engines
// slice the work alike, and the reference in a way of its own.
std::vector<Sum> count_by_reference(const PointSet &a, const PointSet &b,
                                    const SpaceRequest &request, const ThreadPool &pool);
std::vector<Sum> count_on_cpu(const BoxTree &a, const BoxTree &b, const SpaceRequest &request,
                              const ThreadPool &pool);

} // namespace softhfi::pairs
