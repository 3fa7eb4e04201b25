// Galaxies scatter as Gaussians around centres that are spread evenly: a Thomas process. With n
// centres a unit of area, of width s, holding a share f of the galaxies,
//
//     w(t) = f^2 exp(-t^2 / 4s^2) / (4 pi s^2 n)
//
// while s is small beside the sphere. Three such populations add up to nearly a power law.

#include "util/tpacf/run/mock.hpp"

#include "util/common/files.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/stats/bins.hpp"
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

struct Position {
    double ra, dec;
};

Position anywhere(Rng &rng, double half_side) {
    const double ra = field_ra + rng.between(-half_side, half_side);
    const double top = std::sin(half_side * degree);
    return {ra, std::asin(rng.between(-top, top)) / degree};
}

std::string catalogue_text(size_t count, auto &&draw) {
    std::string text = "ra,dec\n";
    for (size_t written = 0; written < count;) {
        const Position at = draw();
        if (std::abs(at.ra - field_ra) <= half_field && std::abs(at.dec) <= half_field) {
            text += fmt::format("{:.7f},{:.7f}\n", at.ra, at.dec);
            ++written;
        }
    }
    return text;
}

std::string clustered_text(size_t count, Rng &rng) {
    constexpr double half_side = half_field + overhang;
    const double area = 2 * half_side * 2 * std::sin(half_side * degree) / degree;
    std::array<std::vector<Position>, populations.size()> centres;
    for (size_t kind = 0; kind < populations.size(); ++kind)
        while (static_cast<double>(centres[kind].size()) <
               area * populations[kind].centres_per_deg2)
            centres[kind].push_back(anywhere(rng, half_side));
    return catalogue_text(count, [&] {
        const size_t kind = rng.below(populations.size());
        const Position centre = centres[kind][rng.below(centres[kind].size())];
        const double width = populations[kind].width_deg;
        const double dec = centre.dec + width * rng.normal();
        return Position{centre.ra + width * rng.normal() / std::cos(dec * degree), dec};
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

std::string expected_text() {
    std::string text = "# format: 1\n# unit: arcmin\ntheta_min,theta_max,w\n";
    const Bins bins = Bins::logarithmic(0.1, 25, {}, arcminutes);
    for (size_t bin = 0; bin < bins.size(); ++bin) {
        const double inner = bins.edges()[bin];
        const double outer = bins.edges()[bin + 1];
        text += fmt::format("{},{},{:.6g}\n", inner, outer, expected_w(inner / 60, outer / 60));
    }
    return text;
}

} // namespace

void write_mock(const MockSettings &settings) {
    const auto path = [&](const char *name) { return settings.directory + "/" + name + ".csv"; };
    for (const char *name : {"data", "randoms", "expected"})
        if (access(path(name).c_str(), F_OK) == 0)
            fail("{} exists already, and a mock never replaces a file", path(name));
    make_directory(settings.directory);
    Rng rng(settings.seed);
    write_file(path("data"), clustered_text(settings.points, rng));
    write_file(path("randoms"), catalogue_text(settings.randoms.value_or(4 * settings.points),
                                               [&] { return anywhere(rng, half_field); }));
    write_file(path("expected"), expected_text());
}

} // namespace softhfi::tpacf
