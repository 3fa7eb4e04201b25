#include "util/tpacf/library/counter.hpp"

#include "util/tpacf/estimate/sky.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/pairs/engine.hpp"

#include <atomic>

namespace softhfi::tpacf {

Counter::Counter(std::span<const double> edges_deg, unsigned threads) : pool_(threads) {
    if (edges_deg.size() < 2 || edges_deg.size() - 1 > SOFTHFI_PAIRS_MAX_BINS)
        fail("theta has {} edges, and needs from 2 to {}", edges_deg.size(),
             SOFTHFI_PAIRS_MAX_BINS + 1);
    for (const double edge : edges_deg) {
        if (!(edge >= 0 && edge <= degrees.half_turn))
            fail("the edges of theta must be from 0 to 180 degrees, and one is {}", edge);
        const pairs::Edge next(squared_chord_of(edge, degrees));
        if (!angles_.empty() && next.squared() <= angles_.back().squared())
            fail("the edges of theta must rise, but {} follows {}", edge,
                 edges_deg[angles_.size() - 1]);
        angles_.push_back(next);
    }
}

bool Counter::starts_at_zero() const noexcept {
    if (!binning_)
        return angles_[0].squared() == 0;
    return binning_->edges()[0] == 0 && (binning_->edges2().empty() || binning_->edges2()[0] == 0);
}

Counts Counter::count(const Arrays &a, const Arrays *b, size_t patches,
                      const OnProgress &on_progress) const {
    std::vector<pairs::Sum> sums;
    if (binning_) {
        const pairs::PointSet one = copy(a);
        const pairs::PointSet two = b != nullptr ? copy(*b) : pairs::PointSet();
        sums =
            count_in_space(one, b != nullptr ? two : one, {*binning_, patches, on_progress}, pool_);
    } else {
        sums = count_angles(a, b, patches, on_progress);
    }
    Counts counts;
    counts.reserve(sums.size());
    for (const pairs::Sum &sum : sums)
        counts.push_back({sum.pairs, sum.weight});
    return counts;
}

pairs::PointSet Counter::copy(const Arrays &arrays) const {
    pairs::PointSet set{pairs::Array<pairs::Point>(arrays.points.size()),
                        pairs::Array<double>(arrays.weights.size()),
                        pairs::Array<uint16_t>(arrays.patches.size())};
    if (set.size() > pairs::most_points)
        fail("a catalogue has {} points, and the limit is {}", set.size(), pairs::most_points);
    for (size_t row = 0; row < set.size(); ++row) {
        const Point &given = arrays.points[row];
        if (!binning_ && given == Point{})
            fail("point {} is at the origin, and has no place on the sky", row);
        const auto [x, y, z] = binning_ ? given : direction_of(given);
        set.points[row] = {x, y, z};
    }
    std::ranges::copy(arrays.weights, set.weights.data());
    std::ranges::copy(arrays.patches, set.patches.data());
    return set;
}

std::vector<pairs::Sum> Counter::count_angles(const Arrays &a, const Arrays *b, size_t patches,
                                              const OnProgress &on_progress) const {
    if (patches > SOFTHFI_PAIRS_MAX_REGIONS || bins() * patches > SOFTHFI_PAIRS_MAX_CELLS)
        fail("there are {} bins in each of {} regions, and the limits are {} regions and {} in all",
             bins(), patches, SOFTHFI_PAIRS_MAX_REGIONS, SOFTHFI_PAIRS_MAX_CELLS);
    pairs::Request request{.edges = angles_, .patches = static_cast<unsigned>(patches)};
    if (a.points.empty() || (b != nullptr && b->points.empty()))
        return request.empty_histograms().bins();

    const pairs::Tree one(copy(a), pool_);
    std::optional<pairs::Tree> second;
    const pairs::Tree &two = b != nullptr ? second.emplace(copy(*b), pool_) : one;
    std::atomic<double> done = 0;
    request.on_unit_done = [&](size_t units) { done += 1 / static_cast<double>(units); };
    request.throw_if_cancelled = [&] { on_progress(std::min(1.0, done.load())); };
    pairs::Histograms histograms = count_on_cpu(one, two, request, pool_);
    if (one.weighted() || two.weighted())
        histograms.clear_rounding();
    return histograms.bins();
}

} // namespace softhfi::tpacf
