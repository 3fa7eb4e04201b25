#pragma once

#include "util/tpacf/pairs/walk.hpp"

#include <memory>

namespace softhfi::pairs {

constexpr uint32_t slice_count = 4096;

// What to count.
struct Request {
    std::vector<Edge> edges;
    unsigned patches = 0;
    bool angles = false;
    uint32_t first_slice = 0;
    uint32_t end_slice = slice_count;
    // Called now and then from any thread. It may throw, to abandon the count.
    std::function<void()> throw_if_cancelled = [] {};
    // Called from any thread, as it ends one of so many units of work.
    std::function<void(size_t units)> on_unit_done = [](size_t) {};

    [[nodiscard]] Histograms empty_histograms() const { return {edges.size(), patches}; }

    // Which of `count` units of work fall in these slices, last first. Neighbours go to slices far
    // apart, so that any range of slices is a fair sample of the sky.
    [[nodiscard]] std::vector<uint32_t> share_of(size_t count) const;
};

// These count the pairs within `a` if `b` is the same object, and otherwise between them. The tree
// engines slice the work alike, and the reference in a way of its own.
Histograms count_by_reference(const PointSet &a, const PointSet &b, const Request &request,
                              const ThreadPool &pool);
Histograms count_on_cpu(const Tree &a, const Tree &b, const Request &request,
                        const ThreadPool &pool);

// The denser tree's leaves are smaller, so fewer points lie in doubt around them.
inline TreePair pair_up(const Tree &a, const Tree &b) noexcept {
    return a.size() >= b.size() ? TreePair{a, b} : TreePair{b, a};
}

// Shares out `units` units of work. Each thread gets a worker from make_worker(), and the result is
// the sum of what their finish() returns.
Histograms share_out(size_t units, const Request &request, const ThreadPool &pool,
                     auto &&make_worker) {
    const std::vector<uint32_t> share = request.share_of(units);
    std::vector<decltype(make_worker())> workers(pool.size());
    pool.for_each(share.size(), [&](size_t index, unsigned thread) {
        request.throw_if_cancelled();
        if (!workers[thread])
            workers[thread] = make_worker();
        workers[thread]->count(share[index]);
        request.on_unit_done(share.size());
    });
    Histograms total = request.empty_histograms();
    for (const auto &worker : workers)
        if (worker)
            total += worker->finish();
    return total;
}

} // namespace softhfi::pairs
