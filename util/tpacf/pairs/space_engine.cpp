// Counts in three dimensions on the CPU. For each leaf of the larger tree it finds the leaves
// within reach, in each patch and each image of the box, and has the vector code bin their pairs.

#include "util/tpacf/pairs/space_engine.hpp"

#include "util/tpacf/pairs/neighbours.hpp"
#include "util/tpacf/pairs/refuse.hpp"

#include <atomic>
#include <mutex>

namespace softhfi::pairs {
namespace {

void check_points(const PointSet &set, size_t patches) {
    if (set.size() > most_points)
        refuse("a catalogue has {} points, and the limit is {}", set.size(), most_points);
    for (size_t i = 0; i < set.size(); ++i) {
        const auto [x, y, z] = set.points[i];
        for (const double value : {x, y, z, set.weight(i)})
            if (!(std::abs(value) <= greatest_length))
                refuse("point {} has a coordinate or weight of {}, and the limit is {}", i, value,
                       greatest_length);
        if (set.patch(i) >= std::max<size_t>(patches, 1))
            refuse("point {} is in region {}, and there are {}", i, set.patch(i), patches);
    }
}

// Points that spread wider than the box are more likely in other units than meant to be wrapped.
void check_fit(Bounds bounds, const Bounds &other, const Vector &box) {
    bounds.include(other);
    for (size_t axis = 0; axis < 3; ++axis)
        if (bounds.high[axis] - bounds.low[axis] > box[axis])
            refuse("the points do not fit in the box: {} runs from {} to {}, and the side is {}. "
                   "If the box is right, wrap the points into it",
                   "xyz"[axis], bounds.low[axis], bounds.high[axis], box[axis]);
}

// The shifts to the box itself and to its 26 neighbours.
std::vector<Vector> images_of(const std::optional<Vector> &box) {
    if (!box)
        return {Vector{}};
    std::vector<Vector> shifts;
    for (const double x : {-1, 0, 1})
        for (const double y : {-1, 0, 1})
            for (const double z : {-1, 0, 1})
                shifts.push_back({x * (*box)[0], y * (*box)[1], z * (*box)[2]});
    return shifts;
}

// What the threads add to. They share one result, since with patches it can be large.
struct SpaceTotals {
    Histograms histograms;
    std::mutex mutex;
    std::atomic<size_t> points_done = 0; // of the own tree
};

// One thread's part of a count.
class SpaceCounter {
public:
    SpaceCounter(const SpaceJob &job, const SpaceRequest &request, SpaceTotals &totals)
        : job_(job), request_(request), totals_(totals),
          tally_(job.binning, job.own.weighted() || job.other.weighted()) {}

    void count(const BoxTree::Node &branch) {
        shifts_ = images_;
        std::erase_if(shifts_, [&](const Vector &shift) {
            return !job_.binning.within_reach(branch.bounds.gap_to(job_.other.bounds(), shift));
        });
        for (const BoxTree::Node &root : job_.other.roots()) {
            for (const Vector &shift : shifts_)
                pair_leaves(branch, root, shift);
            if (request_.patches > 0)
                hand_in(branch.patch, root.patch);
        }
        totals_.points_done += branch.points;
    }

    void hand_in(size_t patch, size_t other_patch) {
        if (!tally_.touched())
            return;
        const std::span<const Sum> sums = tally_.sums();
        {
            const std::scoped_lock lock(totals_.mutex);
            for (size_t bin = 0; bin < sums.size(); ++bin)
                if (sums[bin].pairs != 0)
                    totals_.histograms.add(patch, other_patch, bin + 1, sums[bin]);
        }
        tally_.clear();
    }

private:
    [[nodiscard]] bool near(const BoxTree::Node &own, const BoxTree::Node &other,
                            const Vector &shift) const noexcept {
        return job_.binning.within_reach(own.bounds.gap_to(other.bounds, shift));
    }

    void pair_leaves(const BoxTree::Node &own, const BoxTree::Node &root, const Vector &shift) {
        if (!near(own, root, shift))
            return;
        if (own.child != 0) {
            for (const BoxTree::Node &child : job_.own.children(own))
                pair_leaves(child, root, shift);
            return;
        }
        found_.clear();
        find_leaves(own, root, shift);
        // In pieces, so that a count can be abandoned soon however many neighbours a leaf has.
        for (std::span left(found_); !left.empty();) {
            request_.on_progress(static_cast<double>(totals_.points_done) /
                                 static_cast<double>(job_.own.size()));
            const auto piece = left.first(std::min<size_t>(left.size(), 4096));
            bin_neighbours(job_, {own, piece, shift}, tally_);
            left = left.subspan(piece.size());
        }
    }

    void find_leaves(const BoxTree::Node &leaf, const BoxTree::Node &other, const Vector &shift) {
        if ((job_.same() && other.first_leaf > leaf.first_leaf) || !near(leaf, other, shift))
            return;
        if (other.child == 0)
            found_.push_back(&other);
        for (const BoxTree::Node &child : job_.other.children(other))
            find_leaves(leaf, child, shift);
    }

    const SpaceJob &job_;
    const SpaceRequest &request_;
    SpaceTotals &totals_;
    Tally tally_;
    std::vector<Vector> images_ = images_of(job_.binning.box());
    std::vector<Vector> shifts_; // those within reach of the branch
    std::vector<const BoxTree::Node *> found_;
};

void count_trees(const BoxTree &own, const BoxTree &other, const SpaceRequest &request,
                 const ThreadPool &pool, SpaceTotals &totals) {
    const Binning &binning = request.binning;
    if (binning.box())
        check_fit(own.bounds(), other.bounds(), *binning.box());
    SpaceJob job{own, other, binning, Ruler(binning.edges(), binning.reach())};
    if (binning.mode() != Mode::s)
        job.ruler2.emplace(binning.edges2(), binning.mode() == Mode::smu ? 1 : binning.reach());

    // Branches are the units of work. With patches they are larger, since each then hands in the
    // whole tally for every patch that it meets.
    const size_t even_share = request.patches > 0 ? own.size() / (32 * size_t{pool.size()}) : 0;
    const auto branches = own.branches(std::clamp<size_t>(even_share, 512, 16'384));
    // Within one set, later branches have more partners. Starting with them leaves a short tail.
    std::vector<std::unique_ptr<SpaceCounter>> counters(pool.size());
    pool.for_each(branches.size(), [&](size_t index, unsigned thread) {
        if (!counters[thread])
            counters[thread] = std::make_unique<SpaceCounter>(job, request, totals);
        counters[thread]->count(*branches[branches.size() - 1 - index]);
    });
    for (const auto &counter : counters)
        if (counter)
            counter->hand_in(0, 0); // with patches, nothing is left by now
}

} // namespace

std::vector<Sum> count_in_space(const PointSet &a, const PointSet &b, const SpaceRequest &request,
                                const ThreadPool &pool) {
    const size_t bins = request.binning.size();
    if (request.patches > most_patches)
        refuse("there are {} regions, and the limit is {}", request.patches, most_patches);
    if (bins * request.patches > most_cells)
        refuse("there are {} bins in each of {} regions, and the limit is {} in all", bins,
               request.patches, most_cells);
    check_points(a, request.patches);
    if (&a != &b)
        check_points(b, request.patches);

    SpaceTotals totals{Histograms(bins + 1, request.patches)};
    if (a.size() > 0 && b.size() > 0) {
        const bool a_larger = a.size() >= b.size();
        const BoxTree own(a_larger ? a : b, pool);
        request.on_progress(0);
        if (&a == &b)
            count_trees(own, own, request, pool, totals);
        else
            count_trees(own, BoxTree(a_larger ? b : a, pool), request, pool, totals);
    }
    return totals.histograms.bins();
}

} // namespace softhfi::pairs
