// Counts a branch in two ways. Edges that are small beside its leaves, or crowded together, have
// few pairs to each, and a Walk bins those pairs one by one. For every other edge a Sweep counts
// all the pairs below it, and the bins are the differences.

#include "util/tpacf/pairs/engine.hpp"
#include "util/tpacf/pairs/sweep.hpp"

namespace softhfi::pairs {
namespace {

// How many edges, from the first, are cheaper to walk than to sweep. Costs are in cycles for each
// point of the other tree, and lengths in leaf radii.
size_t edges_to_walk(Edges edges, double radius) noexcept {
    constexpr double sifting = 13;
    constexpr double testing = 30;
    constexpr double binning = 15 * leaf_size;
    const auto disc = [](double r) { return r > 0 ? r * r : 0; };

    size_t best = 0;
    double best_gain = 0;
    double sweeps = 0;
    for (size_t count = 1; count <= edges.size(); ++count) {
        const double edge = edges[count - 1].chord() / radius;
        sweeps += sifting * (disc(edge + 1) - disc(edge - 1));
        const double gain = sweeps - testing * disc(edge + 1) - binning * disc(edge);
        if (gain > best_gain) {
            best = count;
            best_gain = gain;
        }
    }
    return best;
}

class BranchCounter {
public:
    BranchCounter(TreePair trees, const Request &request)
        : trees_(trees), request_(request), sweep_(trees), slots_(request.edges.size() + 1) {}

    void count(size_t unit) {
        const Node &branch = trees_.own.nodes()[trees_.own.branches()[unit]];
        const Edges edges = request_.edges;
        const size_t walked =
            request_.angles ? edges.size() : edges_to_walk(edges, leaf_radius(branch));
        if (walked > 0)
            walk(branch, edges.first(walked));
        if (walked < edges.size())
            sweep(branch, walked);
    }

    [[nodiscard]] const Histograms &finish() const noexcept { return histograms_; }

private:
    // The harmonic mean, because the smallest leaves have the most pairs.
    [[nodiscard]] double leaf_radius(const Node &branch) const noexcept {
        double sum = 0;
        for (uint32_t leaf = branch.first_leaf; leaf < branch.end_leaf; ++leaf)
            sum += 1 / trees_.own.node_of(leaf).cap.radius;
        return (branch.end_leaf - branch.first_leaf) / sum;
    }

    void walk(const Node &branch, Edges edges) {
        const auto add = [&](const NodePair &pair, size_t slot, const Sum &sum) {
            histograms_.add(branch.patch, pair.other->patch, slot, sum);
            histograms_.add(branch.patch, pair.other->patch, edges.size(), -sum);
        };
        const auto on_whole = [&](const NodePair &pair) {
            add(pair, pair.first_slot, all_pairs(*pair.own, *pair.other));
        };
        const auto on_leaves = [&](const NodePair &pair) {
            if (++leaf_pairs_ % 1024 == 0)
                request_.throw_if_cancelled();
            bin_leaves(trees_, pair, edges, request_.angles, slots_);
            for (size_t slot = pair.first_slot; slot <= pair.last_slot; ++slot)
                if (slots_[slot].pairs != 0)
                    add(pair, slot, std::exchange(slots_[slot], {}));
        };
        Walk{trees_, edges, request_.angles, on_whole, on_leaves}.from(branch);
    }

    void sweep(const Node &branch, size_t first_edge) {
        sweep_.start(branch);
        for (const Node &root : trees_.other.roots()) {
            if (trees_.same() && root.first_leaf >= branch.end_leaf)
                break;
            for (size_t edge = request_.edges.size(); edge-- > first_edge;) {
                request_.throw_if_cancelled();
                const Sum below = sweep_.below(request_.edges[edge], root);
                if (below.pairs == 0)
                    break; // nor are there any below a smaller edge
                histograms_.add(branch.patch, root.patch, edge, below);
                histograms_.add(branch.patch, root.patch, edge + 1, -below);
            }
        }
    }

    TreePair trees_;
    const Request &request_;
    Sweep sweep_;
    size_t leaf_pairs_ = 0;
    std::vector<Sum> slots_; // of one pair of leaves
    Histograms histograms_ = request_.empty_histograms();
};

} // namespace

Histograms count_on_cpu(const Tree &a, const Tree &b, const Request &request,
                        const ThreadPool &pool) {
    const TreePair trees = pair_up(a, b);
    return share_out(trees.own.branches().size(), request, pool,
                     [&] { return std::make_unique<BranchCounter>(trees, request); });
}

} // namespace softhfi::pairs
