#include "util/tpacf/library/counter.hpp"

#include "util/tpacf/estimate/box_fit.hpp"
#include "util/tpacf/estimate/sky.hpp"
#include "util/tpacf/failure.hpp"

#include <atomic>

namespace softhfi::tpacf {

std::vector<double> squared_chords(std::span<const double> edges_deg) {
    if (edges_deg.size() < 2 || edges_deg.size() - 1 > SOFTHFI_PAIRS_MAX_BINS)
        fail("theta has {} edges, and needs from 2 to {}", edges_deg.size(),
             SOFTHFI_PAIRS_MAX_BINS + 1);
    std::vector<double> squares;
    for (const double edge : edges_deg) {
        if (!(edge >= 0 && edge <= degrees.half_turn))
            fail("the edges of theta must be from 0 to 180 degrees, and one is {}", edge);
        const double square = squared_chord_of(edge, degrees);
        if (!squares.empty() && square <= squares.back())
            fail("the edges of theta must rise, but {} follows {}", edge,
                 edges_deg[squares.size() - 1]);
        squares.push_back(square);
    }
    return squares;
}

Counter::Counter(Plan plan, const Catalogues &catalogues, unsigned threads,
                 std::optional<Offloader> offloader)
    : plan_(std::move(plan)), pool_(threads), offloader_(std::move(offloader)) {
    if (plan_.binning)
        pairs::SpaceRequest{*plan_.binning, plan_.patches}.check_size();
    else if (plan_.patches > SOFTHFI_PAIRS_MAX_REGIONS ||
             plan_.bins() * plan_.patches > SOFTHFI_PAIRS_MAX_CELLS)
        fail("there are {} bins in each of {} regions, and the limits are {} regions and {} in all",
             plan_.bins(), plan_.patches, SOFTHFI_PAIRS_MAX_REGIONS, SOFTHFI_PAIRS_MAX_CELLS);
    BoxFit box_fit(plan_.binning ? plan_.binning->box() : std::nullopt);
    for (const Role role : roles) {
        for (size_t number = 0; const Arrays &arrays : catalogues[role]) {
            include({role, &arrays});
            box_fit.add(arrays.points, name_of(catalogues, role, number++));
        }
    }
}

void Counter::include(Set set) {
    const SetSize size = set.size();
    if (size.points > pairs::most_points)
        fail("a catalogue has {} points, and the limit is {}", size.points, pairs::most_points);
    SetSize &largest = plan_.largest[set.role];
    largest = {std::max(largest.points, size.points), largest.weights || size.weights,
               largest.patches || size.patches};
    if (plan_.binning)
        return;
    const std::span<const Point> points = set.arrays->points;
    if (const auto origin = std::ranges::find(points, Point{}); origin != points.end())
        fail("point {} is at the origin, and has no place on the sky", origin - points.begin());
}

Counts Counter::count(Set a, Set b, const OnProgress &on_progress) {
    if (a.size().points == 0 || b.size().points == 0)
        return Counts(plan_.cells());
    if (offloader_)
        return offloader_->count(plan_, pool_.size(), a, b, on_progress);
    Counts counts;
    counts.reserve(plan_.cells());
    for (const pairs::Sum &sum :
         plan_.binning ? count_lengths(a, b, on_progress) : count_angles(a, b, on_progress))
        counts.push_back({sum.pairs, sum.weight});
    return counts;
}

pairs::PointSet Counter::copy(const Arrays &arrays) const {
    pairs::PointSet set{pairs::Array<pairs::Point>(arrays.points.size()),
                        pairs::Array<double>(arrays.weights.size()),
                        pairs::Array<uint16_t>(arrays.patches.size())};
    for (size_t row = 0; row < set.size(); ++row) {
        const auto [x, y, z] =
            plan_.binning ? arrays.points[row] : direction_of(arrays.points[row]);
        set.points[row] = {x, y, z};
    }
    std::ranges::copy(arrays.weights, set.weights.data());
    std::ranges::copy(arrays.patches, set.patches.data());
    return set;
}

std::vector<pairs::Sum> Counter::count_lengths(Set a, Set b, const OnProgress &on_progress) const {
    const bool within = a.role == b.role;
    const pairs::PointSet one = copy(*a.arrays);
    const pairs::PointSet two = within ? pairs::PointSet() : copy(*b.arrays);
    return count_in_space(one, within ? one : two,
                          {plan_.binning.value(), plan_.patches, on_progress}, pool_);
}

std::vector<pairs::Sum> Counter::count_angles(Set a, Set b, const OnProgress &on_progress) const {
    const std::vector<pairs::Edge> edges(plan_.edges.begin(), plan_.edges.end());
    pairs::Request request{.edges = edges, .patches = static_cast<unsigned>(plan_.patches)};
    const pairs::Tree one(copy(*a.arrays), pool_);
    on_progress(0);
    std::optional<pairs::Tree> second;
    const pairs::Tree &two = a.role == b.role ? one : second.emplace(copy(*b.arrays), pool_);
    std::atomic<double> done = 0;
    request.on_unit_done = [&](size_t units) { done += 1 / static_cast<double>(units); };
    request.throw_if_cancelled = [&] { on_progress(std::min(1.0, done.load())); };
    pairs::Histograms histograms = count_on_cpu(one, two, request, pool_);
    if (one.weighted() || two.weighted())
        histograms.clear_rounding();
    return histograms.bins();
}

} // namespace softhfi::tpacf
