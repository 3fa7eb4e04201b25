#pragma once

#include "util/tpacf/io/words.hpp"

namespace softhfi::tpacf {

// Each is closed below and open above, but for a last edge at 180 degrees.
class Bins {
public:
    // With no count, five a decade.
    static Bins logarithmic(double low, double high, std::optional<unsigned> count, Unit unit);
    static Bins linear(double low, double high, unsigned count, Unit unit);
    // One edge a line, or each bin's two.
    static Bins from_file(const std::string &path, Unit unit);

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
