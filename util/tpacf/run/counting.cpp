#include "util/tpacf/run/counting.hpp"

#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {

Counting::Counting(const Settings &settings, const Bins &bins, const Plan &plan, Survey &survey,
                   Cluster &cluster)
    : settings_(settings), survey_(survey), cluster_(cluster), scheduler_(cluster),
      starts_at_zero_(plan.starts_at_zero()) {
    if (!settings.checkpoint.empty())
        checkpoint_.emplace(settings, bins, survey,
                            cluster.workers()[0].is_reference ? row_slicing
                            : settings.space                  ? space_slicing
                                                              : tree_slicing);
}

Totals Counting::count(const std::vector<Term> &terms) {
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

// On the sky, a tree's time grows more slowly than the number of pairs.
double Counting::work_in(const Term &term, unsigned slices) const {
    return std::pow(term.pairs() + 1, settings_.space ? 1 : 0.75) * slices;
}

bool Counting::wants_angles(const Term &term) const noexcept {
    return settings_.mean_angle && term.pairing == Pairing::dd;
}

PartialCounts Counting::saved(const Term &term) const {
    return checkpoint_ ? checkpoint_->load(term, wants_angles(term)) : PartialCounts{};
}

void Counting::load(const Source &source) {
    if (std::exchange(loaded_[source.role], &source) != &source)
        cluster_.load(source.role, *survey_.take(source));
}

Counts Counting::count(const Term &term, Progress &progress) {
    PartialCounts partial = saved(term);
    reused_ += partial.done.count();
    if (partial.done.all())
        return partial.counts;
    const Source &other = term.b != nullptr ? *term.b : *term.a;
    load(*term.a);
    load(other);

    using Clock = std::chrono::steady_clock;
    Clock::time_point next_save;
    const auto advanced = [&](unsigned slices) {
        progress.advance(work_in(term, slices), pairing_names[static_cast<size_t>(term.pairing)]);
        const Clock::time_point start = Clock::now();
        if (!checkpoint_ || partial.done.none() || (!partial.done.all() && start < next_save))
            return;
        checkpoint_->save(term, wants_angles(term), partial);
        // Millions of cells take long to write, and must not take more than a tenth of the time.
        next_save =
            start + std::max<Clock::duration>(std::chrono::seconds(1), 10 * (Clock::now() - start));
    };
    scheduler_.count({term.a->role, other.role, wants_angles(term)},
                     std::max(term.a->size, other.size), partial, advanced);
    return partial.counts;
}

void Counting::report() const {
    if (checkpoint_)
        warn("{} slices came from the checkpoint", reused_);
    for (size_t worker = 0; worker < cluster_.workers().size(); ++worker)
        warn("{} slices were counted by accelerator {}", scheduler_.slices_done_by(worker),
             cluster_.workers()[worker].name);
    const LinkTraffic traffic = cluster_.traffic();
    warn("{} bytes crossed this process's CXL links to them", traffic.bytes_sent);
    warn("{:.1f} us is the modelled time of its {} jobs on those links, without the counting",
         traffic.modelled_ns / 1e3, traffic.jobs);
}

} // namespace softhfi::tpacf
