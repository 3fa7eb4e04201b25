#pragma once

#include <string>
#include <vector>

namespace softhfi::tpacf {

// Maps values to pixels, over a range a little wider than theirs.
class Axis {
public:
    struct Tick {
        double value;
        std::string label;    // none on a minor tick
        std::string exponent; // raised after the label, if there is one
    };

    Axis(std::vector<double> values, bool logarithmic, double from, double to);

    [[nodiscard]] bool logarithmic() const noexcept { return logarithmic_; }
    [[nodiscard]] bool holds(double value) const noexcept;
    [[nodiscard]] double at(double value) const noexcept; // What is off the axis goes to its end.
    [[nodiscard]] std::vector<Tick> ticks() const;

private:
    [[nodiscard]] double scaled(double value) const noexcept;
    [[nodiscard]] std::vector<Tick> decade_ticks() const;
    [[nodiscard]] std::vector<Tick> even_ticks() const;

    bool logarithmic_;
    double from_, to_;
    double low_, high_; // scaled
};

} // namespace softhfi::tpacf
