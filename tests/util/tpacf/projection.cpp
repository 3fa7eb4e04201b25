#include "util/tpacf/estimate/projection.hpp"

#include <criterion/criterion.h>

namespace softhfi::tpacf {
namespace {

Test(projection, multipoles_integrate_the_polynomials_over_each_bin) {
    // xi is 1 below mu = 1/2 and 0 above it, and then 3 everywhere.
    const Estimate xi{.w = {1, 0, 3, 3}, .error = {NAN, NAN, NAN, NAN}};
    const Estimate poles = multipoles(xi, std::array{0.0, 0.5, 1.0}, std::array{0U, 2U, 4U});
    const std::array expected{0.5, 3.0, -15.0 / 16, 0.0, 135.0 / 256, 0.0};
    cr_assert_eq(poles.w.size(), expected.size());
    for (size_t bin = 0; bin < expected.size(); ++bin) {
        cr_expect_float_eq(poles.w[bin], expected[bin], 1e-14);
        cr_expect(std::isnan(poles.error[bin]));
    }
}

Test(projection, errors_add_in_quadrature_unless_there_are_samples) {
    Estimate xi{.w = {4, 1, 2, NAN}, .error = {1.5, 1, 1, NAN}};
    const std::array pi{0.0, 1.0, 3.0};
    const Estimate plain = projected(xi, pi);
    cr_expect_eq(plain.w[0], 12);
    cr_expect_eq(plain.error[0], 5);
    cr_expect(std::isnan(plain.w[1]) && std::isnan(plain.error[1]));

    xi.w_without = {{2.5, 0, 1, NAN}, {5.5, 2, 3, NAN}};
    const Estimate resampled = projected(xi, pi);
    cr_expect_eq(resampled.w_without[1][0], 19);
    cr_expect_eq(resampled.error[0], 7);
    cr_expect(std::isnan(resampled.error[1]));
}

} // namespace
} // namespace softhfi::tpacf
