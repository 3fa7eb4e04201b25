#include "util/tpacf/run/measure.hpp"
#include "util/tpacf/stats/poisson.hpp"

#include "util/tpacf/backend/cluster.hpp"
#include "util/tpacf/backend/scheduler.hpp"
#include "util/tpacf/estimate/footprint.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/run/checkpoint.hpp"
#include "util/tpacf/run/outputs.hpp"
#include "util/tpacf/run/progress.hpp"

namespace softhfi::tpacf {
namespace {

// The default range is the same on the sky in every unit.
Bins bins_of(const Settings &settings) {
    if (!settings.edges_file.empty())
        return Bins::from_file(settings.edges_file, settings.unit, settings.edges_decimal_mark);
    const double per_arcminute = settings.unit.half_turn / arcminutes.half_turn;
    const double low = settings.min.value_or(settings.linear ? 0 : 0.01 * per_arcminute);
    const double high = settings.max.value_or(10'000 * per_arcminute);
    return settings.linear ? Bins::linear(low, high, *settings.bins, settings.unit)
                           : Bins::logarithmic(low, high, settings.bins, settings.unit);
}

void check_cells(size_t bins, size_t patches) {
    if (bins * patches > SOFTHFI_PAIRS_MAX_CELLS)
        fail<UsageFailure>("{} bins times {} regions is past the limit of {}", bins, patches,
                           SOFTHFI_PAIRS_MAX_CELLS);
}

Plan plan_of(const Settings &settings, const Bins &bins, const Survey &survey) {
    Plan plan{bins.squared_chords(), survey.patch_names().size()};
    check_cells(bins.size(), plan.patches);
    if (settings.estimates_w() && plan.patches > 0 && plan.patches <= bins.size() + 2)
        warn("{} regions are too few for {} bins: to invert the covariance takes at least {}, and "
             "better several times that",
             plan.patches, bins.size(), bins.size() + 3);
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
            fail("w cannot be normalised: the {} pairs of {} have no weight in all",
                 pairing_names[static_cast<size_t>(term.pairing)], term.a->path);
}

// Counts the terms, or finds them in the checkpoint.
class Counter {
public:
    Counter(const Settings &settings, const Bins &bins, Survey &survey, Cluster &cluster)
        : settings_(settings), survey_(survey), cluster_(cluster), scheduler_(cluster),
          starts_at_zero_(bins.squared_chords()[0] == 0) {
        if (!settings.checkpoint.empty())
            checkpoint_.emplace(settings, bins, survey,
                                cluster.workers()[0].is_reference ? row_slicing : tree_slicing);
    }

    Totals count(const std::vector<Term> &terms) {
        double work = 0;
        for (const Term &term : terms)
            work += work_in(term, slice_count - static_cast<unsigned>(saved(term).done.count()));
        Totals totals;
        {
            Progress progress(work);
            for (const Term &term : terms) {
                Counts counts = count(term, progress);
                if (starts_at_zero_)
                    term.remove_self_pairs(counts);
                totals[term.pairing].add(term, counts);
            }
        }
        if (settings_.verbose)
            report();
        return totals;
    }

private:
    // A tree's time grows more slowly than the number of pairs.
    static double work_in(const Term &term, unsigned slices) {
        return std::pow(term.pairs() + 1, 0.75) * slices;
    }

    [[nodiscard]] bool wants_angles(const Term &term) const noexcept {
        return settings_.mean_angle && term.pairing == Pairing::dd;
    }

    [[nodiscard]] PartialCounts saved(const Term &term) const {
        return checkpoint_ ? checkpoint_->load(term, wants_angles(term)) : PartialCounts{};
    }

    void load(const Source &source) {
        if (std::exchange(loaded_[source.role], &source) != &source)
            cluster_.load(source.role, *survey_.take(source));
    }

    Counts count(const Term &term, Progress &progress) {
        PartialCounts partial = saved(term);
        reused_ += partial.done.count();
        if (partial.done.all())
            return partial.counts;
        const Source &other = term.b != nullptr ? *term.b : *term.a;
        load(*term.a);
        load(other);

        std::chrono::steady_clock::time_point last_save;
        const auto advanced = [&](unsigned slices) {
            progress.advance(work_in(term, slices),
                             pairing_names[static_cast<size_t>(term.pairing)]);
            const auto now = std::chrono::steady_clock::now();
            if (checkpoint_ && partial.done.any() &&
                (partial.done.all() || now - last_save > std::chrono::seconds(1))) {
                checkpoint_->save(term, wants_angles(term), partial);
                last_save = now;
            }
        };
        scheduler_.count({term.a->role, other.role, wants_angles(term)},
                         std::max(term.a->size, other.size), partial, advanced);
        return partial.counts;
    }

    void report() const {
        if (checkpoint_)
            warn("{} slices came from the checkpoint", reused_);
        for (size_t worker = 0; worker < cluster_.workers().size(); ++worker)
            warn("{} slices were counted by accelerator {}", scheduler_.slices_done_by(worker),
                 cluster_.workers()[worker].name);
        warn("{} bytes crossed this process's CXL links to them", cluster_.bytes_sent());
    }

    const Settings &settings_;
    Survey &survey_;
    Cluster &cluster_;
    Scheduler scheduler_;
    bool starts_at_zero_;
    std::optional<Checkpoint> checkpoint_;
    ByRole<const Source *> loaded_{};
    size_t reused_ = 0;
};

} // namespace

void measure(const Ranks &ranks, Settings settings) {
    ranks.check_joined();
    if (ranks.own() != 0) {
        run_worker_rank(ranks, settings);
        return;
    }
    Cluster cluster(ranks);
    const Bins bins = bins_of(settings);
    check_cells(bins.size(), settings.jackknife);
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
    const std::vector<Term> terms = terms_of(survey);
    if (settings.estimates_w()) {
        check_norms(terms);
        check_footprints(survey.sources(), survey.patch_names());
    }
    if (settings.regions_only) {
        write_regions(settings, survey);
        return;
    }
    PoissonNoise noise;
    if (settings.estimates_w() && !settings.resamples())
        noise = PoissonNoise(survey, terms, bins);
    cluster.open(settings, plan_of(settings, bins, survey));
    Counter counter(settings, bins, survey, cluster);

    // Nothing is left that could refuse the run, so the old files may be replaced.
    write_regions(settings, survey);
    Result result{settings, bins, survey, counter.count(terms)};
    if (settings.estimates_w())
        result.estimate =
            estimate(result.totals, bins.size(), settings.cross_pairs, survey.weighted(), noise);
    write_result(result);
}

} // namespace softhfi::tpacf
