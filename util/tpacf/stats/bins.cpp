#include "util/tpacf/stats/bins.hpp"

#include "util/tpacf/estimate/sky.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/edges_file.hpp"

#include <cmath>
#include <softhfi/pairs.h>

namespace softhfi::tpacf {
namespace {

// Rounds an edge to 15 digits, so that 0.1 is both printed and used, and not 0.10000000000000002.
double tidy_edge(double edge) {
    return *parse_number(fmt::format("{:.15g}", edge));
}

void check_range(double low, double high, Unit unit) {
    if (!(low >= 0 && low < high))
        fail<UsageFailure>("--min ({}) must be at least 0, and below --max ({})", low, high);
    if (high > unit.half_turn * (1 + 1e-5))
        fail<UsageFailure>("--max ({} {}) is past 180 degrees", high, unit.name);
}

} // namespace

Bins::Bins(std::vector<double> edges, Unit unit) : edges_(std::move(edges)), unit_(unit) {
    if (edges_.size() < 2 || size() > SOFTHFI_PAIRS_MAX_BINS)
        fail<UsageFailure>("there must be from 1 to {} bins", SOFTHFI_PAIRS_MAX_BINS);
    const double rounded_half_turn = unit.half_turn * (unit == radians ? 1 + 1e-5 : 1);
    for (const double edge : edges_)
        if (!(edge >= 0 && edge <= rounded_half_turn))
            fail<UsageFailure>("the edge {} {} is not from 0 to 180 degrees", edge, unit.name);
    const std::vector<double> squared = squared_chords();
    for (size_t i = 0; i < size(); ++i)
        if (!(squared[i] < squared[i + 1]))
            fail<UsageFailure>("the edges {} and {} {}", edges_[i], edges_[i + 1],
                               edges_[i] < edges_[i + 1] ? "are too close to tell apart"
                                                         : "do not rise");
}

Bins Bins::logarithmic(double low, double high, std::optional<unsigned> count, Unit unit) {
    check_range(low, high, unit);
    if (low == 0)
        fail<UsageFailure>("logarithmic bins cannot start at 0: raise --min, or add --linear");
    const double decades = std::log10(high) - std::log10(low);
    const unsigned bins = count.value_or(std::max(1L, std::lround(5 * decades)));
    std::vector<double> edges{low};
    for (unsigned i = 1; i < bins; ++i)
        edges.push_back(
            tidy_edge(static_cast<double>(low * std::pow(static_cast<long double>(high) / low,
                                                         static_cast<long double>(i) / bins))));
    edges.push_back(high);
    return {std::move(edges), unit};
}

Bins Bins::linear(double low, double high, unsigned count, Unit unit) {
    check_range(low, high, unit);
    std::vector<double> edges{low};
    for (unsigned i = 1; i < count; ++i)
        edges.push_back(tidy_edge(low + (high - low) * i / count));
    edges.push_back(high);
    return {std::move(edges), unit};
}

Bins Bins::from_file(const std::string &path, Unit unit, std::optional<char> decimal_mark) {
    try {
        return {read_edges(path, unit, decimal_mark), unit};
    } catch (const Failure &failure) {
        fail("{}: {}", path, failure.what());
    }
}

std::vector<double> Bins::squared_chords() const {
    std::vector<double> squared;
    squared.reserve(edges_.size());
    for (const double edge : edges_)
        squared.push_back(squared_chord_of(edge, unit_));
    return squared;
}

} // namespace softhfi::tpacf
