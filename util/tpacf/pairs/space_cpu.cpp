// Counts in three dimensions on the CPU. For each leaf of the larger tree it finds the leaves
// within reach, in each patch and each image of the box, and has the vector code bin their pairs.

#include "util/tpacf/pairs/neighbours.hpp"
#include "util/tpacf/pairs/space_engine.hpp"

#include <atomic>
#include <mutex>

namespace softhfi::pairs {
namespace {

using Branches = std::span<const BoxTree::Node *const>;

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
    size_t points = 0; // of the own tree, in the slices
    std::atomic<size_t> points_done = 0;
};

// One thread's part of a count.
class SpaceCounter {
public:
    SpaceCounter(const SpaceJob &job, const SpaceRequest &request, SpaceTotals &totals)
        : job_(job), request_(request), totals_(totals),
          tally_(job.binning, job.own.weighted() || job.other.weighted()) {}

    void count(Branches run) {
        Bounds bounds = run[0]->bounds;
        for (const BoxTree::Node *branch : run)
            bounds.include(branch->bounds);
        shifts_ = images_;
        std::erase_if(shifts_, [&](const Vector &shift) {
            return !job_.binning.within_reach(bounds.gap_to(job_.other.bounds(), shift));
        });
        for (const BoxTree::Node &root : job_.other.roots()) {
            for (const Vector &shift : shifts_)
                if (job_.binning.within_reach(bounds.gap_to(root.bounds, shift)))
                    for (const BoxTree::Node *branch : run)
                        pair_leaves(*branch, root, shift);
            if (request_.patches > 0)
                hand_in(run[0]->patch, root.patch);
        }
        for (const BoxTree::Node *branch : run)
            totals_.points_done += branch->points;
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
                                 static_cast<double>(totals_.points));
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
    std::vector<Vector> shifts_; // those within reach of the run
    std::vector<const BoxTree::Node *> found_;
};

// Splits a share into the runs that a thread takes at a time, each within one patch. With patches
// they are longer, since each then hands in the whole tally for every patch that it meets.
std::vector<Branches> runs_of(Branches share, size_t points) {
    std::vector<Branches> runs;
    while (!share.empty()) {
        size_t count = 0;
        for (size_t taken = 0;
             taken < points && count < share.size() && share[count]->patch == share[0]->patch;)
            taken += share[count++]->points;
        runs.push_back(share.first(count));
        share = share.subspan(count);
    }
    return runs;
}

} // namespace

Histograms count_on_cpu(const BoxTree &a, const BoxTree &b, const SpaceRequest &request,
                        const ThreadPool &pool) {
    const Binning &binning = request.binning;
    check_fit(a.bounds(), b.bounds(), binning);
    const auto [own, other] = pair_up(a, b);
    SpaceJob job{own, other, binning, Ruler(binning.edges(), binning.reach())};
    if (binning.mode() != Mode::s)
        job.ruler2.emplace(binning.edges2(), binning.mode() == Mode::smu ? 1 : binning.reach());

    const std::vector<const BoxTree::Node *> share = request.share_of(own);
    SpaceTotals totals{request.empty_histograms()};
    for (const BoxTree::Node *branch : share)
        totals.points += branch->points;
    const size_t even_share = totals.points / (32 * size_t{pool.size()});
    const std::vector<Branches> runs =
        runs_of(share, std::clamp<size_t>(even_share, 1, request.patches > 0 ? 16'384 : 512));
    // Within one set, later branches have more partners. Starting with them leaves a short tail.
    std::vector<std::unique_ptr<SpaceCounter>> counters(pool.size());
    pool.for_each(runs.size(), [&](size_t index, unsigned thread) {
        if (!counters[thread])
            counters[thread] = std::make_unique<SpaceCounter>(job, request, totals);
        counters[thread]->count(runs[runs.size() - 1 - index]);
    });
    for (const auto &counter : counters)
        if (counter)
            counter->hand_in(0, 0); // with patches, nothing is left by now
    return std::move(totals.histograms);
}

} // namespace softhfi::pairs
