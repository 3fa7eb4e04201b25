// Counts in three dimensions on the CPU. For each leaf of the larger tree it finds the leaves
// within reach, in each patch and each image of the box, and has the vector code bin their pairs.

#include "util/tpacf/pairs/neighbours.hpp"
#include "util/tpacf/pairs/space_engine.hpp"

#include <atomic>
#include <mutex>

namespace softhfi::pairs {
namespace {

// What the threads add to. They share one result, since with patches it can be large.
struct SpaceTotals {
    std::vector<Sum> sums;
    std::vector<std::mutex> mutexes; // one for each row
    size_t points = 0;               // of the own tree, in the slices
    std::atomic<size_t> points_done = 0;
};

// One thread's part of a count. The pairs of two patches belong to three rows of the result. They
// are added at once only to the row of the other patch, since the rest stay the same for a run.
class SpaceCounter {
public:
    SpaceCounter(const SpaceJob &job, const SpaceRequest &request, SpaceTotals &totals)
        : job_(job), request_(request), totals_(totals),
          tally_(job.binning, job.own.weighted() || job.other.weighted()) {}

    void count(Branches run) {
        patch_ = run[0]->patch;
        const Bounds bounds = bounds_of(run);
        const std::vector<Vector> shifts = images_near(bounds, job_.other.bounds(), job_.binning);
        for (const BoxTree::Node &root : job_.other.roots()) {
            for (const Vector &shift : shifts)
                if (job_.binning.within_reach(bounds.gap_to(root.bounds, shift)))
                    for (const BoxTree::Node *branch : run)
                        pair_leaves(*branch, root, shift);
            if (request_.patches > 0)
                hand_in(root.patch);
        }
        if (request_.patches > 0)
            end_patch();
        for (const BoxTree::Node *branch : run)
            totals_.points_done += branch->points;
    }

    void finish() {
        if (request_.patches == 0)
            hand_in(0);
        else
            add_to_row(0, all_);
    }

private:
    [[nodiscard]] std::span<Sum> row(size_t number) const noexcept {
        return std::span(totals_.sums).subspan(number * all_.size(), all_.size());
    }

    void add_to_row(size_t number, std::span<const Sum> sums) {
        const std::scoped_lock lock(totals_.mutexes[number]);
        std::ranges::transform(row(number), sums, row(number).begin(),
                               [](Sum total, const Sum &sum) { return total += sum; });
    }

    void hand_in(size_t other_patch) {
        if (tally_.empty())
            return;
        const bool inside = request_.patches == 0 || other_patch == patch_;
        const size_t number = request_.patches == 0 ? 0 : (inside ? 1 : 2) + 2 * other_patch;
        const std::scoped_lock lock(totals_.mutexes[number]);
        tally_.move_to(row(number), inside ? all_ : crossing_);
    }

    void end_patch() {
        add_to_row(2 + 2 * patch_, crossing_);
        for (size_t bin = 0; bin < all_.size(); ++bin)
            all_[bin] += std::exchange(crossing_[bin], {});
    }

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
            if (tally_.full())
                hand_in(root.patch);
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
    size_t patch_ = 0;                                             // of the run
    std::vector<Sum> all_ = std::vector<Sum>(job_.binning.size()); // for row 0
    std::vector<Sum> crossing_ =
        std::vector<Sum>(request_.patches > 0 ? all_.size() : 0); // from the run to other patches
    std::vector<const BoxTree::Node *> found_;
};

} // namespace

std::vector<Sum> count_on_cpu(const BoxTree &a, const BoxTree &b, const SpaceRequest &request,
                              const ThreadPool &pool) {
    const Binning &binning = request.binning;
    check_fit(a.bounds(), b.bounds(), binning);
    const auto [own, other] = pair_up(a, b);
    SpaceJob job{own, other, binning, Ruler(binning.edges(), binning.reach())};
    if (binning.mode() != Mode::s)
        job.ruler2.emplace(binning.edges2(), binning.mode() == Mode::smu ? 1 : binning.reach());

    const std::vector<const BoxTree::Node *> share = request.share_of(own);
    SpaceTotals totals{request.empty_result(), std::vector<std::mutex>(1 + 2 * request.patches)};
    for (const BoxTree::Node *branch : share)
        totals.points += branch->points;
    const size_t even_share = totals.points / (32 * size_t{pool.size()});
    // With patches runs are longer, since each hands in the whole tally for every patch it meets.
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
            counter->finish();
    return std::move(totals.sums);
}

} // namespace softhfi::pairs
