#include "util/tpacf/run/measure.hpp"

#include "util/tpacf/estimate/coverage.hpp"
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

void check_norms(const std::vector<Term> &terms) {
    Totals totals;
    for (const Term &term : terms)
        totals[term.pairing].add(term, {});
    for (const Term &term : terms)
        if (!(totals[term.pairing].norms[0] > 0))
            fail("the counts cannot be normalised: the {} pairs of {} have no weight in all",
                 pairing_names[static_cast<size_t>(term.pairing)], term.a->path);
}

// What the estimator needs of the catalogues, which is taken before the counting moves them out.
class Estimation {
public:
    Estimation(const Settings &settings, const Bins &bins, const Survey &survey,
               const std::vector<Term> &terms) {
        if (!settings.space && !settings.resamples())
            noise_ = PoissonNoise(survey, terms, bins);
        if (!settings.has_uniform_randoms())
            return;
        const auto arrays_of = [&](Role role) {
            return settings.has(role) ? survey.peek_arrays(survey.sources(role)[0]) : nullptr;
        };
        if (survey.grid())
            add_uniform_pairs(uniform_, *bins.binning(), *survey.grid(), *arrays_of(data),
                              arrays_of(data2).get());
        else
            uniform_[Pairing::dr] = uniform_pairs(*bins.binning());
    }

    void finish(Result &result) {
        const Settings &settings = result.settings;
        Totals totals = result.totals;
        totals.merge(uniform_);
        const bool weighted = result.survey.weighted();
        Estimate &xi = result.estimate.emplace(
            estimate(totals, result.bins.size(), settings.cross_pairs, weighted, noise_));
        if (settings.has_uniform_randoms()) {
            result.uniform = uniform_pairs(*result.bins.binning());
            xi.name = "Peebles-Hauser";
            xi.formula = fmt::format("(dd{}/dd_norm) / (volume/volume_norm) - 1",
                                     weighted ? "_weighted" : "");
        }
        if (!settings.wants_summary())
            return;
        const std::vector<double> &edges2 = result.bins.binning()->edges2();
        result.summary = settings.space->mode == pairs::Mode::smu
                             ? multipoles(xi, edges2, settings.space->ells)
                             : projected(xi, edges2);
    }

private:
    Noise noise_ = [](size_t, double, double, double) { return NAN; };
    Totals uniform_;
};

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
    if (settings.estimates()) {
        check_norms(terms);
        check_coverage(survey.sources(), survey.patch_names(), bins.binning(), settings.on_sky(),
                       std::bind_front(&Survey::peek_arrays, &survey));
    }
    if (settings.regions_only) {
        write_regions(settings, survey);
        return;
    }
    cluster.open(settings, plan_of(settings, bins, survey));
    Counting counting(settings, bins, survey, cluster);
    std::optional<Estimation> estimation;
    if (settings.estimates())
        estimation.emplace(settings, bins, survey, terms);

    // Nothing is left that could refuse the run, so the old files may be replaced.
    write_regions(settings, survey);
    result.totals = counting.count(terms);
    if (estimation)
        estimation->finish(result);
    write_result(result);
}

} // namespace softhfi::tpacf
