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

void check_range(double low, double high) {
    if (!(low >= 0 && low < high))
        fail<UsageFailure>("--min ({}) must be at least 0, and below --max ({})", low, high);
}

void check_angle(double high, Unit unit) {
    if (high > unit.half_turn * (1 + 1e-5))
        fail<UsageFailure>("--max ({} {}) is past 180 degrees", high, unit.name);
}

std::vector<double> logarithmic_edges(double low, double high, std::optional<unsigned> count) {
    check_range(low, high);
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
    return edges;
}

std::vector<double> linear_edges(double low, double high, unsigned count) {
    check_range(low, high);
    std::vector<double> edges{low};
    for (unsigned i = 1; i < count; ++i)
        edges.push_back(tidy_edge(low + (high - low) * i / count));
    edges.push_back(high);
    return edges;
}

auto naming_file(const std::string &path, auto &&read) {
    try {
        return read();
    } catch (const Failure &failure) {
        fail("{}: {}", path, failure.what());
    }
}

} // namespace

// The default range is the same on the sky in every unit.
Bins Bins::of(const Settings &settings) {
    if (settings.space)
        return {settings, *settings.space};
    if (!settings.edges_file.empty())
        return from_file(settings.edges_file, settings.unit, settings.edges_decimal_mark);
    const double per_arcminute = settings.unit.half_turn / arcminutes.half_turn;
    const double low = settings.min.value_or(settings.linear ? 0 : 0.01 * per_arcminute);
    const double high = settings.max.value_or(10'000 * per_arcminute);
    return settings.linear ? linear(low, high, *settings.bins, settings.unit)
                           : logarithmic(low, high, settings.bins, settings.unit);
}

Bins::Bins(const Settings &settings, const SpaceSettings &space) {
    const auto read = [&](const std::string &path) {
        return naming_file(path, [&] {
            return read_edges_in_space(path, length_unit_, settings.edges_decimal_mark);
        });
    };
    const double low = settings.min.value_or(0);
    edges_ = !settings.edges_file.empty() ? read(settings.edges_file)
             : settings.linear            ? linear_edges(low, *settings.max, *settings.bins)
                                          : logarithmic_edges(low, *settings.max, settings.bins);
    std::vector<double> edges2;
    if (settings.has_two_axes())
        edges2 = space.edges2_file.empty() ? linear_edges(0, space.max2, space.bins2)
                                           : read(space.edges2_file);
    try {
        binning_.emplace(space.mode, edges_, std::move(edges2), space.los, space.box);
    } catch (const std::invalid_argument &refusal) {
        throw UsageFailure(refusal.what());
    }
}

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
    std::vector<double> edges = logarithmic_edges(low, high, count);
    check_angle(high, unit);
    return {std::move(edges), unit};
}

Bins Bins::linear(double low, double high, unsigned count, Unit unit) {
    std::vector<double> edges = linear_edges(low, high, count);
    check_angle(high, unit);
    return {std::move(edges), unit};
}

Bins Bins::from_file(const std::string &path, Unit unit, std::optional<char> decimal_mark) {
    return naming_file(path, [&] { return Bins(read_edges(path, unit, decimal_mark), unit); });
}

std::vector<double> Bins::squared_chords() const {
    if (binning_)
        return {};
    std::vector<double> squared;
    squared.reserve(edges_.size());
    for (const double edge : edges_)
        squared.push_back(squared_chord_of(edge, unit_));
    return squared;
}

} // namespace softhfi::tpacf
