// The plain double loop, with a binary search for the bin: what the other engines must equal.

#include "util/tpacf/pairs/engine.hpp"

namespace softhfi::pairs {
namespace {

struct RowCounter {
    const PointSet &a;
    const PointSet &b;
    const Request &request;
    Histograms histograms = request.empty_histograms();

    void count(size_t i) {
        for (size_t j = 0, end = &a == &b ? i : b.size(); j < end; ++j) {
            const double squared = squared_chord(a.points[i], b.points[j]);
            const auto above = std::ranges::upper_bound(request.edges, squared, {}, &Edge::squared);
            histograms.add(a.patch(i), b.patch(j),
                           static_cast<size_t>(above - request.edges.begin()),
                           {1, a.weight(i) * b.weight(j), request.angles ? angle_of(squared) : 0});
        }
    }

    [[nodiscard]] const Histograms &finish() const noexcept { return histograms; }
};

} // namespace

Histograms count_by_reference(const PointSet &a, const PointSet &b, const Request &request,
                              const ThreadPool &pool) {
    return share_out(a.size(), request, pool,
                     [&] { return std::make_unique<RowCounter>(RowCounter{a, b, request}); });
}

} // namespace softhfi::pairs
