#include "util/tpacf/library/correlate.hpp"

#include "util/tpacf/estimate/extent.hpp"
#include "util/tpacf/estimate/footprint.hpp"
#include "util/tpacf/estimate/shared_points.hpp"
#include "util/tpacf/estimate/uniform.hpp"
#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {
namespace {

Sources sources_of(const Study &study, const OnProgress &on_progress) {
    Sources sources;
    for (const Role role : roles) {
        for (const Arrays &arrays : study.catalogues[role]) {
            on_progress(0);
            const size_t number = sources[role].size();
            Source &source = sources[role].emplace_back(Source{role, role_names[role]});
            if (study.catalogues[role].size() > 1)
                source.path += fmt::format("[{}]", number);
            const Catalogue catalogue = arrays.catalogue(study.on_sky);
            source.size = catalogue.points.size();
            source.labels = study.patch_names;
            source.sum_weights(catalogue, study.patch_names.size());
            if (!(source.moments.weight > 0))
                fail("{} has {} points of total weight {}, and needs a weight above 0", source.path,
                     source.size, source.moments.weight);
            if (study.on_sky && study.checks_footprints)
                source.sample = sample_of(catalogue, number == 0 ? first_sample : later_sample);
        }
    }
    return sources;
}

void check_study(const Study &study, const Sources &sources,
                 const std::optional<pairs::Binning> &binning) try {
    if (study.on_sky)
        check_footprints(sources, study.patch_names);
    for (const Role role : {data, data2}) {
        if (!binning || sources[role].empty())
            continue;
        const Arrays &galaxies = study.catalogues[role][0];
        const Role other = randoms_for(role);
        if (sources[other].empty())
            check_fills_box(galaxies, sources[role][0].path, binning->box().value());
        for (size_t set = 0; set < sources[other].size(); ++set)
            check_extents(galaxies, sources[role][0].path, study.catalogues[other][set],
                          sources[other][set].path, study.on_sky);
    }
} catch (const Failure &failure) {
    fail("{}. If that is as it should be, pass check_footprints=False", failure.what());
}

} // namespace

Correlation correlate(const Study &study, Counter &counter, const OnProgress &on_progress) {
    const Plan &plan = counter.plan();
    const Sources sources = sources_of(study, on_progress);
    if (study.checks_footprints)
        check_study(study, sources, plan.binning);
    const auto set_of = [&](const Source &source) {
        const auto number = static_cast<size_t>(&source - sources[source.role].data());
        return Set{source.role, &study.catalogues[source.role][number]};
    };

    std::vector<Term> terms = terms_of(sources);
    double work = 0;
    for (Term &term : terms) {
        on_progress(0);
        if (!sources[data2].empty())
            term.self_pairs =
                count_self_pairs(set_of(*term.a).arrays->catalogue(!plan.binning),
                                 set_of(*term.b).arrays->catalogue(!plan.binning), plan.patches);
        if (!(term.norms()[0] > 0))
            fail("{} has too few points with weight to make a pair", term.a->path);
        work += term.pairs();
    }

    Correlation result;
    double done = 0;
    for (const Term &term : terms) {
        Counts counts =
            counter.count(set_of(*term.a), set_of(term.b != nullptr ? *term.b : *term.a),
                          [&](double share) { on_progress((done + share * term.pairs()) / work); });
        if (counter.starts_at_zero())
            term.remove_self_pairs(counts);
        result.totals[term.pairing].add(term, counts);
        done += term.pairs();
    }

    Totals &totals = result.totals;
    const bool analytic = sources[randoms].empty();
    if (analytic && plan.patches == 0) {
        totals[Pairing::dr] = uniform_pairs(plan.binning.value());
    } else if (analytic) {
        const std::vector<Arrays> &second = study.catalogues[data2];
        add_uniform_pairs(totals, plan.binning.value(), study.grid.value(),
                          study.catalogues[data][0], second.empty() ? nullptr : second.data(),
                          [&] { on_progress(0); });
    }
    const bool weighted = std::ranges::any_of(plan.largest, &SetSize::weights);
    result.estimate = estimate(totals, plan.bins(), study.cross_pairs, weighted,
                               [](size_t, double, double, double) { return NAN; });
    if (analytic)
        std::erase_if(totals, [](const auto &total) { return total.first != Pairing::dd; });
    return result;
}

} // namespace softhfi::tpacf
