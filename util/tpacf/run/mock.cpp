// Galaxies scatter as Gaussians around centres that are spread evenly: a Thomas process. With n
// centres a unit of area, of width s, holding a share f of the galaxies,
//
//     w(t) = f^2 exp(-t^2 / 4s^2) / (4 pi s^2 n)
//
// while s is small beside the sphere. Three such populations add up to nearly a power law.

#include "util/tpacf/run/mock.hpp"

#include "util/common/files.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/report/table.hpp"
#include "util/tpacf/stats/rng.hpp"

#include <unistd.h>

namespace softhfi::tpacf {
namespace {

struct Population {
    double width_deg;
    double centres_per_deg2;
};
constexpr std::array<Population, 3> populations{{{0.005, 75}, {0.025, 18}, {0.125, 4}}};

constexpr double degree = std::numbers::pi / 180;
constexpr double field_ra = 180;  // the field's middle, on the equator
constexpr double half_field = 15; // degrees
constexpr double overhang = 1;    // centres lie this far outside it too, so that it has no edge

SkyPosition anywhere(Rng &rng, double half_side) {
    const double ra = field_ra + rng.between(-half_side, half_side);
    const double top = std::sin(half_side * degree);
    return {ra, std::asin(rng.between(-top, top)) / degree};
}

std::vector<SkyPosition> positions_in_field(size_t count, auto &&draw) {
    std::vector<SkyPosition> positions;
    positions.reserve(count);
    while (positions.size() < count) {
        const SkyPosition at = draw();
        if (std::abs(at.ra - field_ra) <= half_field && std::abs(at.dec) <= half_field)
            positions.push_back(at);
    }
    return positions;
}

std::vector<SkyPosition> clustered_positions(size_t count, Rng &rng) {
    constexpr double half_side = half_field + overhang;
    const double area = 2 * half_side * 2 * std::sin(half_side * degree) / degree;
    std::array<std::vector<SkyPosition>, populations.size()> centres;
    for (size_t kind = 0; kind < populations.size(); ++kind)
        while (static_cast<double>(centres[kind].size()) <
               area * populations[kind].centres_per_deg2)
            centres[kind].push_back(anywhere(rng, half_side));
    return positions_in_field(count, [&] {
        const size_t kind = rng.below(populations.size());
        const SkyPosition centre = centres[kind][rng.below(centres[kind].size())];
        const double width = populations[kind].width_deg;
        const double dec = centre.dec + width * rng.normal();
        return SkyPosition{centre.ra + width * rng.normal() / std::cos(dec * degree), dec};
    });
}

// The mean of w over a ring.
double expected_w(double inner_deg, double outer_deg) {
    double excess = 0;
    for (const auto [width, density] : populations) {
        const auto beyond = [s = width](double t) { return std::exp(-t * t / (4 * s * s)); };
        excess += (beyond(inner_deg) - beyond(outer_deg)) / density;
    }
    const double ring = std::numbers::pi * (outer_deg * outer_deg - inner_deg * inner_deg);
    return excess / ring / (populations.size() * populations.size());
}

OutputTable expected_table(const Bins &bins) {
    OutputTable table{"EXPECTED",
                      {{"format", "FORMAT", 1.0}, {"unit", "UNIT", "arcmin"}},
                      bins.size(),
                      edge_columns(bins)};
    table.columns.push_back({"w", "The mean of the true correlation function over the bin",
                             OutputColumn::Real([&](size_t bin) {
                                 return expected_w(bins.edges()[bin] / 60,
                                                   bins.edges()[bin + 1] / 60);
                             })});
    return table;
}

// In CSV a catalogue has no comments, so that any program reads it.
void write_catalogue(const std::string &path, const std::vector<SkyPosition> &positions,
                     const MockSettings &settings) {
    OutputTable table{"MOCK",
                      {},
                      positions.size(),
                      position_columns([&](size_t row) { return positions[row]; }, 7)};
    if (settings.format != "csv")
        table.notes = {{"tpacf", "TPACF", PACKAGE_VERSION},
                       {"seed", "SEED", static_cast<double>(settings.seed)}};
    write_table(path, table);
}

} // namespace

void write_mock(const MockSettings &settings) {
    const auto path = [&](const char *name) {
        return fmt::format("{}/{}.{}", settings.directory, name, settings.format);
    };
    table_format("--format", path("data"));
    for (const char *name : {"data", "randoms", "expected"})
        if (access(path(name).c_str(), F_OK) == 0)
            fail("{} exists already, and a mock never replaces a file", path(name));
    make_directory(settings.directory);
    Rng rng(settings.seed);
    write_catalogue(path("data"), clustered_positions(settings.points, rng), settings);
    write_catalogue(path("randoms"),
                    positions_in_field(settings.randoms.value_or(4 * settings.points),
                                       [&] { return anywhere(rng, half_field); }),
                    settings);
    write_table(path("expected"), expected_table(Bins::logarithmic(0.1, 25, {}, arcminutes)));
}

} // namespace softhfi::tpacf
