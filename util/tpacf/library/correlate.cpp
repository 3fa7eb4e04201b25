#include "util/tpacf/library/correlate.hpp"

#include "util/tpacf/estimate/coverage.hpp"
#include "util/tpacf/estimate/estimation.hpp"
#include "util/tpacf/estimate/sharing.hpp"
#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {
namespace {

Sources sources_of(const Study &study, const OnProgress &on_progress) {
    Sources sources;
    for (const Role role : roles) {
        for (const Arrays &arrays : study.catalogues[role]) {
            on_progress(0);
            const size_t number = sources[role].size();
            Source &source =
                sources[role].emplace_back(Source{role, name_of(study.catalogues, role, number)});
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

Sharing sharing_of(const Arrays &set, size_t patches) {
    std::vector<uint64_t> counts(patches);
    for (size_t row = 0; row < set.patches.size(); ++row)
        counts[set.patches[row]] += set.weight(row) != 0 ? 1 : 0;
    Sharing sharing;
    for (const uint64_t count : counts)
        sharing.add_patch(count);
    return sharing;
}

// Catalogues that are crossed may cover different sky, so the patches need only fit one of them.
void check_patches_fit(const Study &study) {
    const size_t patches = study.patch_names.size();
    double filled = 0;
    for (const Role role : {randoms, randoms2}) {
        if (study.catalogues[role].empty())
            continue;
        const Sharing sharing = sharing_of(study.catalogues[role][0], patches);
        if (!sharing.falls_short_of(static_cast<double>(patches)))
            return;
        filled = std::max(filled, sharing.equal_patches());
    }
    if (filled > 0)
        fail("the regions do not fit the randoms, which fill only about {:.0f} of the {}", filled,
             patches);
}

void check_study(const Study &study, const Sources &sources, const Plan &plan,
                 const ArraysOf &arrays_of) try {
    check_coverage(sources, study.patch_names, plan.binning, study.on_sky, arrays_of);
    if (study.brings_patches)
        check_patches_fit(study);
} catch (const Failure &failure) {
    fail("{}. If that is as it should be, pass check_footprints=False", failure.what());
}

} // namespace

Correlation correlate(const Study &study, Counter &counter, const OnProgress &on_progress) {
    const Plan &plan = counter.plan();
    const Sources sources = sources_of(study, on_progress);
    const auto set_of = [&](const Source &source) {
        const auto number = static_cast<size_t>(&source - sources[source.role].data());
        return Set{source.role, &study.catalogues[source.role][number]};
    };
    const ArraysOf arrays_of = [&](const Source &source) {
        return std::make_shared<Arrays>(*set_of(source).arrays);
    };

    const std::vector<Term> terms = terms_of(sources, plan.patches, [&](const Source &source) {
        on_progress(0);
        return std::make_shared<Catalogue>(arrays_of(source)->catalogue(!plan.binning));
    });
    check_norms(terms);
    if (study.checks_footprints)
        check_study(study, sources, plan, arrays_of);
    const Estimation estimation(sources, plan.binning, study.grid, arrays_of,
                                [&] { on_progress(0); });

    double work = 0;
    for (const Term &term : terms)
        work += term.pairs();
    Correlation result;
    double done = 0;
    for (const Term &term : terms) {
        Counts counts =
            counter.count(set_of(*term.a), set_of(term.b != nullptr ? *term.b : *term.a),
                          [&](double share) { on_progress((done + share * term.pairs()) / work); });
        if (plan.starts_at_zero())
            term.remove_self_pairs(counts);
        result.totals[term.pairing].add(term, counts);
        done += term.pairs();
    }

    const bool weighted = std::ranges::any_of(plan.largest, &SetSize::weights);
    result.estimate = estimation.of(result.totals, plan.bins(), study.cross_pairs, weighted);
    return result;
}

} // namespace softhfi::tpacf
