#include "util/tpacf/report/axis.hpp"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>

namespace softhfi::tpacf {
namespace {

std::string with_minus_sign(const std::string &number) {
    return number.starts_with('-') ? "\u2212" + number.substr(1) : number;
}

} // namespace

Axis::Axis(std::vector<double> values, bool logarithmic, double from, double to)
    : logarithmic_(logarithmic), from_(from), to_(to) {
    std::erase_if(values, [&](double value) { return !std::isfinite(scaled(value)); });
    const auto [least, most] = std::ranges::minmax(values.empty() ? std::vector{1.0} : values);
    const double span = scaled(most) - scaled(least);
    const double margin = span > 1e-9 * std::abs(most) || (logarithmic && span > 0)
                              ? 0.05 * span
                              : 0.5 * std::max(1.0, std::abs(scaled(most)));
    low_ = scaled(least) - margin;
    high_ = scaled(most) + margin;
}

bool Axis::holds(double value) const noexcept {
    return scaled(value) >= low_ && scaled(value) <= high_;
}

double Axis::at(double value) const noexcept {
    const double share = logarithmic_ && value <= 0 ? 0 : (scaled(value) - low_) / (high_ - low_);
    return from_ + (to_ - from_) * std::clamp(share, 0.0, 1.0);
}

std::vector<Axis::Tick> Axis::ticks() const {
    std::vector<Tick> ticks = logarithmic_ ? decade_ticks() : even_ticks();
    std::erase_if(ticks, [&](const Tick &tick) { return !holds(tick.value); });
    return ticks;
}

double Axis::scaled(double value) const noexcept {
    return logarithmic_ ? std::log10(value) : value;
}

std::vector<Axis::Tick> Axis::decade_ticks() const {
    const double decades = high_ - low_;
    const int every = 1 + static_cast<int>(decades / 9);
    const bool as_powers = low_ <= -4 || high_ >= 5; // Their digits would take too much room.
    const bool names_2_and_5 = decades < 2;
    std::vector<Tick> ticks;
    for (auto decade = static_cast<int>(std::floor(low_)); decade <= high_; ++decade) {
        for (int digit = 1; digit < (every == 1 ? 10 : 2); ++digit) {
            Tick &tick = ticks.emplace_back(Tick{digit * std::pow(10, decade)});
            if (digit == 1 ? decade % every != 0 : !names_2_and_5 || (digit != 2 && digit != 5))
                continue;
            tick.label = !as_powers   ? fmt::format("{:g}", tick.value)
                         : digit == 1 ? "10"
                                      : fmt::format("{}\u00d710", digit);
            tick.exponent = as_powers ? with_minus_sign(std::to_string(decade)) : "";
        }
    }
    return ticks;
}

std::vector<Axis::Tick> Axis::even_ticks() const {
    const double rough = (high_ - low_) / 8;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    const double step = decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : 2);
    std::vector<Tick> ticks;
    for (int i = 0; i < 10; ++i) {
        const double value = (std::floor(low_ / step) + i) * step + 0.0;
        ticks.push_back({value, with_minus_sign(fmt::format("{:g}", value))});
    }
    return ticks;
}

} // namespace softhfi::tpacf
