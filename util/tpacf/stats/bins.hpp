#pragma once

#include "util/tpacf/io/values.hpp"

namespace softhfi::tpacf {

// Bins of angle. Each includes its lower edge and not its upper one, except that 180 degrees is
// included.
class Bins {
public:
    // Without a count, there are five bins to a decade.
    static Bins logarithmic(double low, double high, std::optional<unsigned> count, Unit unit);
    static Bins linear(double low, double high, unsigned count, Unit unit);
    // Each line of the file holds one edge, or the two edges of one bin.
    static Bins from_file(const std::string &path, Unit unit,
                          std::optional<char> decimal_mark = {});

    [[nodiscard]] size_t size() const noexcept { return edges_.size() - 1; }
    [[nodiscard]] Unit unit() const noexcept { return unit_; }
    [[nodiscard]] const std::vector<double> &edges() const noexcept { return edges_; }
    [[nodiscard]] std::vector<double> squared_chords() const;

private:
    Bins(std::vector<double> edges, Unit unit);

    std::vector<double> edges_;
    Unit unit_;
};

} // namespace softhfi::tpacf
