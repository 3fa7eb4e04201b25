#pragma once

#include "util/tpacf/estimate/arrays.hpp"
#include "util/tpacf/estimate/counts.hpp"
#include "util/tpacf/pairs/space_engine.hpp"

namespace softhfi::tpacf {

// Called often, from any thread, with the share of the work that is done. It may throw, to abandon
// the work.
using OnProgress = std::function<void(double done)>;

// Counts pairs in this process, by angle or in three dimensions.
class Counter {
public:
    Counter(std::span<const double> edges_deg, unsigned threads);
    Counter(pairs::Binning binning, unsigned threads)
        : binning_(std::move(binning)), pool_(threads) {}

    // Empty if it counts by angle.
    [[nodiscard]] const std::optional<pairs::Binning> &binning() const noexcept { return binning_; }
    [[nodiscard]] size_t bins() const noexcept {
        return binning_ ? binning_->size() : angles_.size() - 1;
    }
    // True if a pair of coincident points is in a bin, which is then the first.
    [[nodiscard]] bool starts_at_zero() const noexcept;

    // Counts within `a` if there is no `b`.
    [[nodiscard]] Counts count(const Arrays &a, const Arrays *b, size_t patches,
                               const OnProgress &on_progress) const;

private:
    [[nodiscard]] pairs::PointSet copy(const Arrays &arrays) const;
    [[nodiscard]] std::vector<pairs::Sum> count_angles(const Arrays &a, const Arrays *b,
                                                       size_t patches,
                                                       const OnProgress &on_progress) const;

    std::optional<pairs::Binning> binning_;
    std::vector<pairs::Edge> angles_;
    pairs::ThreadPool pool_;
};

} // namespace softhfi::tpacf
