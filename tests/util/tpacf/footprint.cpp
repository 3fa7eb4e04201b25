#include "util/tpacf/estimate/footprint.hpp"
#include "util/tpacf/stats/survey.hpp"

#include "tests/util/tpacf/mock_survey.hpp"
#include "util/tpacf/failure.hpp"

#include <criterion/criterion.h>

namespace softhfi::tpacf {
namespace {

std::string verdict_on(const MockRun &run) {
    try {
        const Survey survey(run.settings);
        check_footprints(survey.sources(), survey.patch_names());
    } catch (const Failure &failure) {
        return failure.what();
    }
    return "sound";
}

void expect_verdict(const MockRun &run, const char *part, const std::string &which) {
    const std::string verdict = verdict_on(run);
    cr_expect(verdict.find(part) != std::string::npos, "%s: %s", which.c_str(), verdict.c_str());
}

// Each point lies in a small square at one of the corners.
Galaxies around(Rng &rng, const Galaxies &corners, size_t count, double side) {
    Galaxies points;
    while (points.size() < count) {
        const Galaxy &corner = corners[rng.below(corners.size())];
        points.push_back(square_field(rng, 1, corner.ra, corner.dec, side)[0]);
    }
    return points;
}

Galaxies in_16_patches(Galaxies galaxies) {
    for (Galaxy &galaxy : galaxies)
        galaxy.patch =
            static_cast<int>(2 * (galaxy.ra - 30)) + 4 * static_cast<int>(2 * (galaxy.dec + 1));
    return galaxies;
}

Test(footprint, data_without_randoms_are_refused_and_located) {
    Rng rng(1);
    const Galaxies north = square_field(rng, 1500, 150);
    const Galaxies south = square_field(rng, 1500);
    const Galaxies both = joined(square_field(rng, 200, 150), square_field(rng, 200));
    expect_verdict(MockRun().with(data, both).with(randoms, joined(north, south)), "sound",
                   "joined");
    expect_verdict(
        MockRun().with(data, both).with(randoms, joined(north, south)).with(randoms, south),
        "has no randoms, as at RA 15", "one cap");
    expect_verdict(MockRun().with(data, square_field(rng, 300, 30.5)).with(randoms, south),
                   "has no randoms, as at RA 32", "shifted");
    expect_verdict(MockRun().with(data, square_field(rng, 3, 90)).with(randoms, south), "100% of",
                   "elsewhere");
    expect_verdict(MockRun().with(data, south).with(data2, both).with(randoms2, north),
                   "has no randoms", "data2");
}

Test(footprint, randoms_without_data_are_refused_and_located) {
    Rng rng(1);
    const Galaxies galaxies = square_field(rng, 500);
    const auto with_randoms = [&](const Galaxies &field, const char *part, const char *which) {
        expect_verdict(MockRun().with(data, galaxies).with(randoms, field), part, which);
    };
    with_randoms(joined(square_field(rng, 1500), square_field(rng, 1500, 150)),
                 "has no data, as at RA 15", "another cap");
    with_randoms(joined(square_field(rng, 2500), square_field(rng, 500, 150)),
                 "has no data, as at RA 15", "a small field");
    for (const double side : {2.5, 4.0, 10.0, 40.0})
        with_randoms(square_field(rng, 4000, 30, -1, side), "has no data",
                     fmt::format("a side of {}", side).c_str());
}

Test(footprint, narrow_margins_and_round_holes_are_refused_and_located) {
    Rng rng(1);
    const Galaxies galaxies = square_field(rng, 6000);
    const Galaxies field = square_field(rng, 8000);
    const auto expect = [&](const char *where, const char *which, auto &&is_cut) {
        const auto cut = [&](Galaxies points) {
            std::erase_if(points, is_cut);
            return points;
        };
        expect_verdict(MockRun().with(data, cut(galaxies)).with(randoms, field),
                       fmt::format("has no data, as at RA {}", where).c_str(), which);
        expect_verdict(MockRun().with(data, galaxies).with(randoms, cut(field)),
                       fmt::format("has no randoms, as at RA {}", where).c_str(), which);
        expect_verdict(MockRun().with(data, cut(galaxies)).with(randoms, cut(field)), "sound",
                       which);
    };
    expect("30.0", "2% in RA", [](const Galaxy &one) { return one.ra < 30.04; });
    expect("3", "2% in declination", [](const Galaxy &one) { return one.dec < -0.96; });
    expect("3", "every side", [](const Galaxy &one) {
        return std::max(std::abs(one.ra - 31), std::abs(one.dec)) > 0.975;
    });
    expect("30.", "a hole of 3%",
           [](const Galaxy &one) { return std::hypot(one.ra - 30.5, one.dec) < 0.2; });
}

Test(footprint, sparse_patchy_and_clustered_surveys_pass) {
    for (uint64_t seed = 0; seed < 10; ++seed) {
        Rng rng(seed);
        const auto passes = [&](const Galaxies &galaxies, const Galaxies &field,
                                const char *which) {
            expect_verdict(MockRun().with(data, galaxies).with(randoms, field), "sound",
                           fmt::format("{}, seed {}", which, seed));
        };
        const Galaxies field = square_field(rng, 2000);
        passes(square_field(rng, 3 + 10 * seed), field, "few galaxies");
        passes(field, square_field(rng, 10 + 30 * seed), "few randoms");
        passes(around(rng, square_field(rng, 30, 30, -1, 1.95), 1000, 0.05), field, "tight clumps");
        passes(around(rng, square_field(rng, 100, 30, -1, 1.8), 1000, 0.2), field, "wide clumps");
        passes(around(rng, square_field(rng, 300, 30, -1, 1.92), 5000, 0.08), field, "rich clumps");
        passes(joined(square_field(rng, 900),
                      around(rng, square_field(rng, 1, 30, -1, 1.9), 100, 0.001)),
               square_field(rng, 300), "a cluster between randoms");
        const Galaxies pointings = square_field(rng, 5 + 60 * seed, 10, -20, 40);
        passes(around(rng, pointings, 300, 0.1), around(rng, pointings, 1000, 0.1), "pointings");
        passes(joined(square_field(rng, 200), square_field(rng, 800, 31, 0, 0.1)),
               joined(square_field(rng, 400), square_field(rng, 1600, 31, 0, 0.1)), "a deep field");
    }
}

Test(footprint, either_catalogue_may_be_the_centres_of_pixels) {
    Rng rng(1);
    const Galaxies scattered = square_field(rng, 5000);
    Galaxies grid;
    for (int column = 0; column < 60; ++column)
        for (int row = 0; row < 40; ++row)
            grid.push_back({30 + (column + 0.5) / 30, -1 + (row + 0.5) / 20});
    expect_verdict(MockRun().with(data, grid).with(randoms, scattered), "sound", "data");
    expect_verdict(MockRun().with(data, scattered).with(randoms, grid), "sound", "randoms");
}

Test(footprint, catalogues_that_are_crossed_may_cover_different_sky) {
    Rng rng(1);
    MockRun run;
    run.with(data, in_16_patches(square_field(rng, 300)))
        .with(randoms, in_16_patches(square_field(rng, 1500)));
    run.with(data2, in_16_patches(square_field(rng, 300, 30, 0)))
        .with(randoms2, in_16_patches(square_field(rng, 1500, 30, 0)));
    expect_verdict(run.labelled(), "sound", "half overlapping");
}

Test(footprint, equal_labels_must_lie_in_the_same_place) {
    Rng rng(1);
    const Galaxies field = in_16_patches(square_field(rng, 2000));
    Galaxies galaxies = in_16_patches(square_field(rng, 300));
    const auto expect = [&](const char *part, const char *which) {
        expect_verdict(MockRun().with(data, galaxies).with(randoms, field).labelled(), part, which);
    };
    expect("sound", "alike");
    std::erase_if(galaxies, [](const Galaxy &galaxy) { return galaxy.patch == 5; });
    galaxies.resize(40);
    expect("sound", "a patch without galaxies");
    galaxies = in_16_patches(square_field(rng, 300));
    for (Galaxy &galaxy : galaxies)
        galaxy.patch = galaxy.patch < 2 ? 1 - galaxy.patch : galaxy.patch;
    expect("put their regions in different places", "two exchanged");
}

} // namespace
} // namespace softhfi::tpacf
