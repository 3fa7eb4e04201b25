#include "util/tpacf/estimate/cosmology.hpp"

#include "util/tpacf/failure.hpp"

#include <cmath>

namespace softhfi::tpacf {
namespace {

constexpr double hubble_distance_mpc = 2997.92458; // for h = 1
constexpr double nodes_per_e_fold = 2048;

void check_parameter(const char *name, double value, double least, double greatest) {
    if (!(value >= least && value <= greatest))
        fail("the cosmology's {} must be from {} to {}, and is {}", name, least, greatest, value);
}

// The derivative of the distance by ln(1 + z).
double distance_per_e_fold(const Cosmology &cosmology, double e_folds) {
    const auto [omega_m, omega_k, w0, wa, h] = cosmology;
    const double stretch = std::exp(e_folds);
    const double dark_energy =
        (1 - omega_m - omega_k) * std::exp(3 * ((1 + w0 + wa) * e_folds - wa * (1 - 1 / stretch)));
    const double squared_rate = (omega_m * stretch + omega_k) * stretch * stretch + dark_energy;
    if (!(squared_rate > 0))
        fail("the cosmology has no redshift above {:.3g}: check omega_m and omega_k", stretch - 1);
    return hubble_distance_mpc / h * stretch / std::sqrt(squared_rate);
}

} // namespace

Distances::Distances(const Cosmology &cosmology) {
    // These limits catch a percentage, and H0 given for h.
    check_parameter("omega_m", cosmology.omega_m, 0, 2);
    check_parameter("omega_k", cosmology.omega_k, -1, 1);
    check_parameter("w0", cosmology.w0, -3, 1);
    check_parameter("wa", cosmology.wa, -5, 5);
    check_parameter("h (H0 / 100)", cosmology.h, 0.1, 2);

    const auto slope_at = [&](double node) {
        return distance_per_e_fold(cosmology, node / nodes_per_e_fold) / nodes_per_e_fold;
    };
    const auto last = static_cast<size_t>(std::log1p(greatest_redshift) * nodes_per_e_fold) + 1;
    nodes_.push_back({0, slope_at(0)});
    for (size_t node = 1; node <= last; ++node) {
        // Simpson's rule.
        const auto [distance, before] = nodes_.back();
        const double middle = slope_at(static_cast<double>(node) - 0.5);
        const double slope = slope_at(static_cast<double>(node));
        nodes_.push_back({distance + (before + 4 * middle + slope) / 6, slope});
    }
}

double Distances::operator()(double redshift) const {
    if (!(redshift >= 0 && redshift <= greatest_redshift))
        fail("a redshift must be from 0 to {}, and one is {}", greatest_redshift, redshift);
    const double place = std::log1p(redshift) * nodes_per_e_fold;
    const auto node = static_cast<size_t>(place);
    const double t = place - static_cast<double>(node);
    // Hermite's cubic.
    const Node &low = nodes_[node];
    const Node &high = nodes_[node + 1];
    const double rise = high.distance - low.distance;
    return low.distance +
           t * (rise + (1 - t) * ((1 - t) * (low.slope - rise) - t * (high.slope - rise)));
}

} // namespace softhfi::tpacf
