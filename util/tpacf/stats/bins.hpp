#pragma once

#include "util/tpacf/estimate/settings.hpp"

namespace softhfi::tpacf {

// Bins of angle, or in three dimensions. Each includes its lower edge and not its upper one, except
// that 180 degrees and mu = 1 are included.
class Bins {
public:
    // Throws UsageFailure if the settings give bins that cannot be counted.
    static Bins of(const Settings &settings);

    // Without a count, there are five bins to a decade.
    static Bins logarithmic(double low, double high, std::optional<unsigned> count, Unit unit);
    static Bins linear(double low, double high, unsigned count, Unit unit);
    // Each line of the file holds one edge, or the two edges of one bin.
    static Bins from_file(const std::string &path, Unit unit,
                          std::optional<char> decimal_mark = {});

    // There is a row for each bin of the first axis, and a column for each of the second.
    [[nodiscard]] size_t rows() const noexcept { return edges_.size() - 1; }
    [[nodiscard]] size_t size() const noexcept { return binning_ ? binning_->size() : rows(); }
    [[nodiscard]] const std::vector<double> &edges() const noexcept { return edges_; }

    // These are for angles.
    [[nodiscard]] Unit unit() const noexcept { return unit_; }
    [[nodiscard]] std::vector<double> squared_chords() const; // none in three dimensions

    // These are for three dimensions. The unit is the one that the files of edges state.
    [[nodiscard]] const std::optional<pairs::Binning> &binning() const noexcept { return binning_; }
    [[nodiscard]] const CommonUnit &length_unit() const noexcept { return length_unit_; }

private:
    Bins(std::vector<double> edges, Unit unit);
    Bins(const Settings &settings, const SpaceSettings &space);

    std::vector<double> edges_;
    Unit unit_{};
    std::optional<pairs::Binning> binning_;
    CommonUnit length_unit_;
};

} // namespace softhfi::tpacf
