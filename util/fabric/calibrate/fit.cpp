#include "util/fabric/calibrate/fit.hpp"

#include "prov/base/rng.hpp"
#include "util/fabric/calibrate/least_squares.hpp"

#include <cmath>

namespace softhfi::fabric {
namespace {

// A host that is slower in one respect is probably slower in those like it. So the fit finds a
// factor for all the times, one for all the CPU's rates, and one more for each setting. A point
// holds their logarithms, in that order.
enum Family : uint8_t { all_times, all_cpu_rates, family_count };

// A factor of e weighs as much as an error of this share in one row.
constexpr double family_pull = 0.02;
constexpr double own_pull = 0.06;
constexpr double bus_pull = 0.2; // buses differ little, so the CPU is blamed first

// A time below this is a small difference of measured times. It is known poorly, so it is held
// loosely, and says little of its family.
constexpr Ticks short_time = 300ns;

// Whichever stage is slowest hides the others, so one descent may stop short of the best fit.
constexpr size_t most_descents = 24;
constexpr size_t rows_in_all_descents = 1200;

auto times_in(auto &profile) {
    auto &costs = profile.costs;
    return std::array{&costs.send,       &costs.receive,        &costs.control,
                      &costs.pio_packet, &costs.sdma_call,      &costs.sdma_start,
                      &costs.tid_call,   &profile.pcie_latency, &profile.payload_latency};
}

auto cpu_rates_in(auto &profile) {
    return std::array{&profile.costs.pio_rate, &profile.costs.copy_rate, &profile.costs.pin_rate};
}

// One for each coordinate of a point.
std::vector<double> pulls_towards(const HostProfile &start) {
    std::vector<double> pulls(family_count, family_pull);
    for (const Ticks *time : times_in(start))
        pulls.push_back(own_pull * seconds(*time) / seconds(*time + short_time));
    pulls.insert(pulls.end(), cpu_rates_in(start).size(), own_pull);
    pulls.push_back(bus_pull);
    return pulls;
}

HostProfile scaled(HostProfile profile, const std::vector<double> &point) {
    auto own = point.begin() + family_count;
    const auto slowness = [&](double of_family) {
        return std::exp(std::clamp(of_family + *own++, -20.0, 20.0));
    };
    const auto slow_down = [&](double &rate, double of_family) {
        rate =
            std::clamp(rate / slowness(of_family), HostProfile::least_rate, HostProfile::most_rate);
    };
    for (Ticks *time : times_in(profile))
        *time = from_seconds(std::clamp(seconds(*time) * slowness(point[all_times]),
                                        seconds(HostProfile::least_latency),
                                        seconds(HostProfile::most_time)));
    for (double *rate : cpu_rates_in(profile))
        slow_down(*rate, point[all_cpu_rates]);
    slow_down(profile.pcie_rate, 0);
    return profile;
}

} // namespace

HostProfile fit_profile(const std::vector<Measurement> &measurements, const HostProfile &start,
                        const HostPath &path) {
    const std::vector<double> pulls = pulls_towards(start);
    const Residuals residuals = [&](const std::vector<double> &point) {
        const HostProfile profile = scaled(start, point);
        std::vector<double> values;
        values.reserve(measurements.size() + point.size());
        for (const Measurement &row : measurements)
            values.push_back(std::log(estimate(row.experiment, profile, path) / row.seconds));
        for (size_t i = 0; i < point.size(); ++i)
            values.push_back(point[i] * pulls[i]);
        return values;
    };
    Minimum best = least_squares(residuals, std::vector<double>(pulls.size()));
    Rng rng(1);
    const size_t descents = std::min(most_descents, rows_in_all_descents / measurements.size());
    for (size_t descent = 1; descent < descents; ++descent) {
        std::vector<double> point = best.point;
        for (double &coordinate : point)
            coordinate += (static_cast<double>(rng.below(1001)) - 500) / 1000;
        if (Minimum found = least_squares(residuals, std::move(point));
            found.sum_of_squares < best.sum_of_squares)
            best = std::move(found);
    }
    return scaled(start, best.point);
}

} // namespace softhfi::fabric
