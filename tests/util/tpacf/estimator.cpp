#include "util/tpacf/estimate/estimator.hpp"
#include "util/tpacf/stats/poisson.hpp"

#include "tests/util/tpacf/mock_survey.hpp"

#include <algorithm>
#include <criterion/criterion.h>

namespace softhfi::tpacf {
namespace {

// Counts as the kernel does, in a plain loop.
Counts count_plainly(const Survey &survey, const Term &term, const std::vector<double> &edges) {
    const auto a = survey.peek(*term.a);
    const auto b = term.b != nullptr ? survey.peek(*term.b) : a;
    const size_t bins = edges.size() - 1;
    Counts counts(bins * (1 + 2 * survey.patch_names().size()));
    const auto add = [&](size_t i, size_t j, double squared) {
        const auto bin =
            static_cast<size_t>(std::ranges::upper_bound(edges, squared) - edges.begin() - 1);
        const auto add_to = [&](size_t row) {
            ++counts[row * bins + bin].pairs;
            counts[row * bins + bin].weight += a->weight(i) * b->weight(j);
        };
        add_to(0);
        if (a->patches.empty())
            return;
        add_to((a->patch(i) == b->patch(j) ? 1 : 2) + 2 * a->patch(i));
        if (a->patch(i) != b->patch(j))
            add_to(2 + 2 * b->patch(j));
    };
    const double low = edges.front();
    const double high = edges.back();
    const Point *const others = b->points.data();
    for (size_t i = 0; i < a->points.size(); ++i) {
        const Point one = a->points[i];
        const size_t end = term.b != nullptr ? b->points.size() : i;
        for (size_t j = 0; j < end; ++j)
            if (const double squared = one.squared_chord_to(others[j]);
                squared >= low && squared < high)
                add(i, j, squared);
    }
    if (low == 0)
        term.remove_self_pairs(counts);
    return counts;
}

Estimate estimate_for(const MockRun &run,
                      const Bins &bins = Bins::logarithmic(6, 30, 2, arcminutes)) {
    const Survey survey(run.settings);
    const std::vector<Term> terms = terms_of(survey);
    Totals totals;
    for (const Term &term : terms)
        totals[term.pairing].add(term, count_plainly(survey, term, bins.squared_chords()));
    return estimate(totals, bins.size(), CrossPairs::match, true,
                    PoissonNoise(survey, terms, bins));
}

void expect_honest_errors(auto &&fill) {
    constexpr int mocks = 200;
    std::array<double, 2> squares{};
    std::array<double, 2> errors{};
    Rng rng(1);
    for (int mock = 0; mock < mocks; ++mock) {
        MockRun run;
        fill(run, rng);
        const Estimate found = estimate_for(run);
        for (size_t bin = 0; bin < errors.size(); ++bin) {
            squares[bin] += found.w[bin] * found.w[bin] / mocks;
            errors[bin] += found.error[bin] / mocks;
        }
    }
    for (size_t bin = 0; bin < errors.size(); ++bin)
        cr_expect_float_eq(std::sqrt(squares[bin]) / errors[bin], 1, 0.15,
                           "bin %zu scatters by %g, but its error is %g", bin,
                           std::sqrt(squares[bin]), errors[bin]);
}

Galaxies unevenly_weighted(Rng &rng, size_t count) {
    Galaxies field = square_field(rng, count);
    for (Galaxy &galaxy : field)
        galaxy.weight = std::exp(0.6 * rng.normal());
    return field;
}

Test(poisson_error, matches_the_scatter_with_as_many_randoms_as_data) {
    expect_honest_errors([](MockRun &run, Rng &rng) {
        run.with(data, square_field(rng, 150)).with(randoms, square_field(rng, 150));
    });
}

Test(poisson_error, matches_the_scatter_with_20_times_as_many_randoms) {
    expect_honest_errors([](MockRun &run, Rng &rng) {
        run.with(data, square_field(rng, 50)).with(randoms, square_field(rng, 1000));
    });
}

Test(poisson_error, matches_the_scatter_with_uneven_weights_and_two_random_sets) {
    expect_honest_errors([](MockRun &run, Rng &rng) {
        run.with(data, unevenly_weighted(rng, 150));
        run.with(randoms, unevenly_weighted(rng, 150)).with(randoms, unevenly_weighted(rng, 150));
    });
}

// Only a sixth of the galaxies in the east are seen, and their weights make up for it.
Test(poisson_error, matches_the_scatter_with_weights_that_vary_across_the_sky) {
    expect_honest_errors([](MockRun &run, Rng &rng) {
        Galaxies seen;
        for (const Galaxy &galaxy : square_field(rng, 400))
            if (galaxy.ra < 31 || rng.below(6) == 0)
                seen.push_back({galaxy.ra, galaxy.dec, galaxy.ra < 31 ? 1.0 : 6.0});
        run.with(data, seen).with(randoms, square_field(rng, 400));
    });
}

Test(poisson_error, matches_the_scatter_of_a_cross_correlation) {
    expect_honest_errors([](MockRun &run, Rng &rng) {
        run.with(data, unevenly_weighted(rng, 100)).with(data2, square_field(rng, 150));
        run.with(randoms, square_field(rng, 200)).with(randoms2, square_field(rng, 100));
    });
}

Test(poisson_error, matches_the_scatter_of_a_cross_correlation_that_shares_points) {
    expect_honest_errors([](MockRun &run, Rng &rng) {
        const Galaxies both = square_field(rng, 100);
        const Galaxies field = square_field(rng, 120);
        run.with(data, both).with(data2, joined(square_field(rng, 30), both));
        run.with(randoms, field).with(randoms2, field);
    });
}

Test(poisson_error, matches_the_scatter_of_davis_and_peebles) {
    expect_honest_errors([](MockRun &run, Rng &rng) {
        run.with(data, square_field(rng, 400)).with(data2, square_field(rng, 100));
        run.with(randoms2, square_field(rng, 200));
    });
}

Test(estimator, a_weight_of_0_equals_deleting_the_row) {
    Rng rng(1);
    const Galaxies galaxies = unevenly_weighted(rng, 200);
    const Galaxies field = square_field(rng, 400);
    Galaxies weightless = square_field(rng, 300);
    for (Galaxy &galaxy : weightless)
        galaxy.weight = 0;
    for (const unsigned jackknife : {0U, 6U}) {
        MockRun shorter;
        MockRun longer;
        shorter.settings.jackknife = longer.settings.jackknife = jackknife;
        const Estimate deleted = estimate_for(shorter.with(data, galaxies).with(randoms, field));
        const Estimate zeroed = estimate_for(longer.with(data, joined(weightless, galaxies))
                                                 .with(randoms, joined(field, weightless)));
        for (const size_t bin : {0, 1}) {
            cr_expect_float_eq(zeroed.w[bin], deleted.w[bin], 1e-12);
            cr_expect_float_eq(zeroed.error[bin], deleted.error[bin], 1e-12);
        }
    }
}

Test(estimator, a_bin_without_data_pairs_never_has_an_error_of_0) {
    Rng rng(1);
    MockRun run;
    run.with(data, {{30.5, 0.5}, {31.5, -0.5}}).with(randoms, square_field(rng, 500));
    // Two points have a chance of under 1 in 30 of falling in the first bin.
    cr_expect_gt(estimate_for(run).error[0], 5);
    run.settings.jackknife = 8;
    const Estimate found = estimate_for(run);
    cr_expect(std::isfinite(found.w[0]));
    cr_expect(std::isnan(found.error[0]) && std::isnan(found.covariance(0, 1)));
}

Test(estimator, a_catalogue_crossed_with_itself_gives_its_auto_correlation) {
    Rng rng(1);
    Galaxies galaxies = unevenly_weighted(rng, 150);
    galaxies.push_back({galaxies[0].ra, galaxies[0].dec, 3}); // a true pair at no distance
    const Galaxies field = unevenly_weighted(rng, 300);
    const Bins bins = Bins::linear(0, 20, 2, arcminutes);
    MockRun run;
    run.with(data, galaxies).with(randoms, field).settings.jackknife = 5;
    const Estimate alone = estimate_for(run, bins);
    const Estimate crossed = estimate_for(run.with(data2, galaxies).with(randoms2, field), bins);
    for (const size_t bin : {0, 1}) {
        cr_expect_float_eq(crossed.w[bin], alone.w[bin], 1e-10);
        cr_expect_float_eq(crossed.error[bin], alone.error[bin], 1e-10);
    }
}

} // namespace
} // namespace softhfi::tpacf
