#pragma once

#include "util/tpacf/backend/cluster.hpp"
#include "util/tpacf/backend/scheduler.hpp"
#include "util/tpacf/run/checkpoint.hpp"
#include "util/tpacf/run/progress.hpp"

namespace softhfi::tpacf {

// Counts a run's terms on the cluster, or finds them in the checkpoint.
class Counting {
public:
    // Throws if the checkpoint does not belong to this run.
    Counting(const Settings &settings, const Bins &bins, const Plan &plan, Survey &survey,
             Cluster &cluster);

    // This moves the catalogues out of the survey.
    Totals count(const std::vector<Term> &terms);

private:
    [[nodiscard]] double work_in(const Term &term, unsigned slices) const;
    [[nodiscard]] bool wants_angles(const Term &term) const noexcept;
    [[nodiscard]] PartialCounts saved(const Term &term) const;
    void load(const Source &source);
    Counts count(const Term &term, Progress &progress);
    void report() const;

    const Settings &settings_;
    Survey &survey_;
    Cluster &cluster_;
    Scheduler scheduler_;
    bool starts_at_zero_;
    std::optional<Checkpoint> checkpoint_;
    ByRole<const Source *> loaded_{};
    size_t reused_ = 0;
};

} // namespace softhfi::tpacf
