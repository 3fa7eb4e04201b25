#pragma once

#include "util/tpacf/library/offloader.hpp"
#include "util/tpacf/pairs/space_engine.hpp"

namespace softhfi::tpacf {

// A plan's edges, from those of theta.
std::vector<double> squared_chords(std::span<const double> edges_deg);

// Counts pairs by angle or in three dimensions: in this process, unless it has an offloader.
class Counter {
public:
    // `plan` gives the bins and the number of patches. Its sizes are taken from the catalogues.
    Counter(Plan plan, const Catalogues &catalogues, unsigned threads,
            std::optional<Offloader> offloader);

    [[nodiscard]] const Plan &plan() const noexcept { return plan_; }

    // The sets must be among the catalogues.
    [[nodiscard]] Counts count(Set a, Set b, const OnProgress &on_progress);

private:
    void include(Set set);
    [[nodiscard]] pairs::PointSet copy(const Arrays &arrays) const;
    [[nodiscard]] std::vector<pairs::Sum> count_lengths(Set a, Set b,
                                                        const OnProgress &on_progress) const;
    [[nodiscard]] std::vector<pairs::Sum> count_angles(Set a, Set b,
                                                       const OnProgress &on_progress) const;

    Plan plan_;
    pairs::ThreadPool pool_;
    std::optional<Offloader> offloader_;
};

} // namespace softhfi::tpacf
