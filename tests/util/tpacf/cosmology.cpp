#include "util/tpacf/estimate/cosmology.hpp"
#include "util/tpacf/failure.hpp"

#include <cmath>
#include <criterion/criterion.h>

namespace softhfi::tpacf {
namespace {

// `exact` gives the distance in Hubble distances.
void expect_distances(const Cosmology &cosmology, double (*exact)(double)) {
    const Distances distances(cosmology);
    cr_expect_eq(distances(0), 0);
    for (int step = 0; step < 20'000; ++step) {
        const double redshift = greatest_redshift * std::pow(0.999, step);
        const double ratio = distances(redshift) / (2997.92458 / cosmology.h * exact(redshift));
        cr_assert_float_eq(ratio, 1, 1e-9, "at redshift %g", redshift);
    }
}

// For a universe of one fluid whose rate of expansion is (1 + z) to the power of 1 + `power`.
double one_fluid(double redshift, double power) {
    return -std::expm1(-power * std::log1p(redshift)) / power;
}

Test(cosmology, distances_are_those_of_the_universes_that_have_a_formula) {
    expect_distances({.omega_m = 0}, [](double z) { return z; });
    expect_distances({.omega_m = 1, .h = 0.7}, [](double z) { return one_fluid(z, 0.5); });
    expect_distances({.omega_m = 0, .omega_k = 1}, [](double z) { return std::log1p(z); });
    expect_distances({.omega_m = 0, .w0 = -3}, [](double z) { return one_fluid(z, -4); });
    expect_distances({.omega_m = 0, .w0 = 1}, [](double z) { return one_fluid(z, 2); });
}

Test(cosmology, refuses_a_redshift_that_is_out_of_range) {
    const Distances distances({.omega_m = 0.3});
    for (const double redshift : {-1e-9, std::nextafter(greatest_redshift, 99), double{NAN}})
        cr_expect_throw(static_cast<void>(distances(redshift)), Failure);
}

} // namespace
} // namespace softhfi::tpacf
