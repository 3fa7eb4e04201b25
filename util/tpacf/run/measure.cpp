#include "util/tpacf/run/measure.hpp"

#include "util/tpacf/estimate/coverage.hpp"
#include "util/tpacf/estimate/estimation.hpp"
#include "util/tpacf/estimate/projection.hpp"
#include "util/tpacf/estimate/uniform.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/run/counting.hpp"
#include "util/tpacf/run/outputs.hpp"
#include "util/tpacf/stats/poisson.hpp"

namespace softhfi::tpacf {
namespace {

constexpr size_t most_covariance_rows = 10'000;

void check_cells(const Bins &bins, size_t patches) {
    const size_t limit = bins.binning() ? SOFTHFI_PAIRS3D_MAX_CELLS : SOFTHFI_PAIRS_MAX_CELLS;
    if (bins.size() * patches > limit)
        fail<UsageFailure>("{} bins times {} regions is past the limit of {}", bins.size(), patches,
                           limit);
}

size_t summary_rows(const SpaceSettings &space, const Bins &bins) noexcept {
    return bins.rows() * (space.mode == pairs::Mode::smu ? space.ells.size() : 1);
}

// The size of the largest covariance that the user will want to invert.
size_t covariance_rows(const Settings &settings, const Bins &bins) {
    if (!settings.has_two_axes() || !settings.covariance.empty())
        return bins.size();
    return settings.space->summary_covariance.empty() ? 0 : summary_rows(*settings.space, bins);
}

void check_bins(const Settings &settings, const Bins &bins) try {
    check_cells(bins, settings.jackknife);
    if (const size_t rows = covariance_rows(settings, bins); rows > most_covariance_rows)
        fail("a covariance of {} bins is past the limit of {}", rows, most_covariance_rows);
    if (settings.wants_summary() && settings.space->mode == pairs::Mode::smu)
        check_multipoles(bins.binning()->edges2(), settings.space->ells);
    else if (settings.wants_summary())
        check_projected(bins.binning()->edges2());
} catch (const Failure &failure) {
    throw UsageFailure(failure.what());
}

std::string common_length_unit(const Bins &bins, const Survey &survey) {
    CommonUnit unit = bins.length_unit();
    for (const Role role : roles)
        for (const Source &source : survey.sources(role))
            unit.add(source.length_unit, source.path);
    return unit.name();
}

Plan plan_of(const Settings &settings, const Bins &bins, const Survey &survey) {
    Plan plan{bins.squared_chords(), survey.patch_names().size(), {}, bins.binning()};
    check_cells(bins, plan.patches);
    if (const size_t rows = covariance_rows(settings, bins);
        settings.estimates() && rows > 0 && plan.patches > 0 && plan.patches <= rows + 2)
        warn("{} regions are too few for {} bins: to invert the covariance takes at least {}, and "
             "better several times that",
             plan.patches, rows, rows + 3);
    for (const Role role : roles)
        for (const Source &source : survey.sources(role))
            plan.largest[role] = {std::max(plan.largest[role].points, source.size),
                                  !settings.readings[role].weights.empty(), plan.patches > 0};
    return plan;
}

void add_estimates(Result &result, const Estimation &estimation, const Noise &noise) {
    const Settings &settings = result.settings;
    const Estimate &xi = result.estimate.emplace(estimation.of(
        result.totals, result.bins.size(), settings.cross_pairs, result.survey.weighted(), noise));
    if (settings.has_uniform_randoms())
        result.uniform = uniform_pairs(*result.bins.binning());
    if (!settings.wants_summary())
        return;
    const std::vector<double> &edges2 = result.bins.binning()->edges2();
    result.summary = settings.space->mode == pairs::Mode::smu
                         ? multipoles(xi, edges2, settings.space->ells)
                         : projected(xi, edges2);
}

} // namespace

void measure(const Ranks &ranks, Settings settings) {
    ranks.check_joined();
    if (ranks.own() != 0) {
        run_worker_rank(ranks, settings);
        return;
    }
    Cluster cluster(ranks);
    const Bins bins = Bins::of(settings);
    check_bins(settings, bins);
    check_outputs(settings);

    for (const Role role : roles) {
        Reading &reading = settings.readings[role];
        reading.threads = settings.threads != 0 ? settings.threads : usable_cpus();
        reading.numbers_rows = !settings.save_object_regions[role].empty();
    }
    Survey::IsStored is_stored;
    if (!settings.checkpoint.empty())
        is_stored = std::bind_front(Checkpoint::has_input, settings.checkpoint);
    Survey survey(settings, Survey::usual_budget, is_stored);
    Result result{settings, bins, survey, common_length_unit(bins, survey)};
    const std::vector<Term> terms = terms_of(survey);
    const ArraysOf arrays_of = std::bind_front(&Survey::peek_arrays, &survey);
    if (settings.estimates()) {
        check_norms(terms);
        check_coverage(survey.sources(), survey.patch_names(), bins.binning(), settings.on_sky(),
                       arrays_of);
    }
    if (settings.regions_only) {
        write_regions(settings, survey);
        return;
    }
    const Plan plan = plan_of(settings, bins, survey);
    cluster.open(settings, plan);
    Counting counting(settings, bins, plan, survey, cluster);
    std::optional<Estimation> estimation;
    Noise noise;
    if (settings.estimates()) {
        estimation.emplace(survey.sources(), bins.binning(), survey.grid(), arrays_of);
        if (!settings.space && !settings.resamples())
            noise = PoissonNoise(survey, terms, bins);
    }

    // Nothing is left that could refuse the run, so the old files may be replaced.
    write_regions(settings, survey);
    result.totals = counting.count(terms);
    if (estimation)
        add_estimates(result, *estimation, noise);
    write_result(result);
}

} // namespace softhfi::tpacf
