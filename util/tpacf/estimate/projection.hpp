#pragma once

#include "util/tpacf/estimate/estimator.hpp"

#include <span>

namespace softhfi::tpacf {

// These sum an estimate over its second axis. The result's errors are the jackknife's if it has
// samples, and otherwise those of the bins, added in quadrature. A sum over a bin that is NaN is
// NaN. They throw Failure if the edges or the orders do not allow the sum, and the checks let a
// caller find that out before it counts.

constexpr unsigned greatest_ell = 100;

void check_multipoles(std::span<const double> mu_edges, std::span<const unsigned> ells);

// The Legendre multipoles of xi(s, mu). Those of ells[i] start at i times the number of s bins.
Estimate multipoles(const Estimate &xi, std::span<const double> mu_edges,
                    std::span<const unsigned> ells);

void check_projected(std::span<const double> pi_edges);

// wp(rp), which is xi(rp, pi) summed over pi of both signs.
Estimate projected(const Estimate &xi, std::span<const double> pi_edges);

} // namespace softhfi::tpacf
