#include "util/tpacf/estimate/projection.hpp"

#include "util/tpacf/failure.hpp"

#include <algorithm>
#include <numeric>

namespace softhfi::tpacf {
namespace {

// Sums each row of bins once with each of the kernels, which have a factor for each column.
Estimate sum_rows(const Estimate &xi, const std::vector<std::vector<double>> &kernels) {
    Estimate sums{.name = xi.name, .formula = xi.formula};
    sums.w_without.resize(xi.w_without.size());
    for (const std::vector<double> &kernel : kernels) {
        for (size_t first = 0; first < xi.w.size(); first += kernel.size()) {
            const auto sum_of = [&](const std::vector<double> &bins) {
                return std::inner_product(kernel.begin(), kernel.end(), &bins[first], 0.0);
            };
            const size_t sum = sums.w.size();
            sums.w.push_back(sum_of(xi.w));
            for (size_t patch = 0; patch < xi.w_without.size(); ++patch)
                sums.w_without[patch].push_back(sum_of(xi.w_without[patch]));

            double variance = 0;
            for (size_t column = 0; column < kernel.size(); ++column)
                if (const double error = xi.error[first + column]; !std::isnan(error))
                    variance += std::pow(kernel[column] * error, 2);
            // As in a single bin, the samples tell nothing of an error where no bin has one.
            const auto errors = std::span(xi.error).subspan(first, kernel.size());
            const bool unknown =
                std::isnan(sums.w[sum]) ||
                std::ranges::all_of(errors, [](double error) { return std::isnan(error); });
            sums.error.push_back(unknown ? NAN : std::sqrt(variance));
            if (!sums.w_without.empty())
                sums.error[sum] = std::sqrt(sums.covariance(sum, sum));
        }
    }
    return sums;
}

// 2l + 1 times the integral of Legendre's polynomial from 0, for an even l.
double legendre_integral(unsigned ell, double mu) {
    return ell == 0 ? mu : std::legendre(ell + 1, mu) - std::legendre(ell - 1, mu);
}

} // namespace

void check_multipoles(std::span<const double> mu_edges, std::span<const unsigned> ells) {
    if (mu_edges.size() < 2)
        fail("multipoles need bins of mu");
    if (mu_edges.front() != 0 || mu_edges.back() != 1)
        fail("multipoles need mu from 0 to 1, and not from {} to {}", mu_edges.front(),
             mu_edges.back());
    if (ells.empty())
        fail("multipoles need at least one order");
    for (const unsigned ell : ells)
        if (ell % 2 != 0 || ell > greatest_ell)
            fail("a multipole's order must be even and from 0 to {}, and one is {}", greatest_ell,
                 ell);
}

Estimate multipoles(const Estimate &xi, std::span<const double> mu_edges,
                    std::span<const unsigned> ells) {
    check_multipoles(mu_edges, ells);
    std::vector<std::vector<double>> kernels;
    for (const unsigned ell : ells) {
        std::vector<double> &kernel = kernels.emplace_back();
        for (size_t edge = 1; edge < mu_edges.size(); ++edge)
            kernel.push_back(legendre_integral(ell, mu_edges[edge]) -
                             legendre_integral(ell, mu_edges[edge - 1]));
    }
    return sum_rows(xi, kernels);
}

void check_projected(std::span<const double> pi_edges) {
    if (pi_edges.size() < 2)
        fail("wp needs bins of pi");
    if (pi_edges.front() != 0)
        fail("wp needs pi from 0, and not from {}", pi_edges.front());
}

Estimate projected(const Estimate &xi, std::span<const double> pi_edges) {
    check_projected(pi_edges);
    std::vector<double> kernel;
    for (size_t edge = 1; edge < pi_edges.size(); ++edge)
        kernel.push_back(2 * (pi_edges[edge] - pi_edges[edge - 1]));
    return sum_rows(xi, {kernel});
}

} // namespace softhfi::tpacf
