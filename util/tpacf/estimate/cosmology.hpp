#pragma once

#include <vector>

namespace softhfi::tpacf {

constexpr double greatest_redshift = 20;

// Matter, curvature, and dark energy with w(a) = w0 + wa (1 - a). There is no radiation.
struct Cosmology {
    double omega_m;
    double omega_k = 0, w0 = -1, wa = 0;
    double h = 1; // H0 over 100 km/s/Mpc
};

// The comoving distance along the line of sight, in Mpc, to 1 part in 10^9. With h = 1 it is in
// Mpc/h. Both functions throw Failure.
class Distances {
public:
    explicit Distances(const Cosmology &cosmology);

    [[nodiscard]] double operator()(double redshift) const;

private:
    // They are evenly spaced in ln(1 + z), and the slope is that over one such step.
    struct Node {
        double distance, slope;
    };
    std::vector<Node> nodes_;
};

} // namespace softhfi::tpacf
