"""Exact pair counts and two-point correlation functions, on the sky and in three dimensions.

Put points in a `Catalog`. `count` gives their pairs, and `correlate` gives w(theta), xi(s),
xi(s, mu) or xi(rp, pi), with jackknife errors. The manual is tpacf(3).
"""

from ._catalog import Catalog
from ._cosmology import Cosmology
from ._counting import correlate, count
from ._regions import Regions
from ._results import Correlation, Counts, Estimate, Multipoles, Projected, Result, covariance

__all__ = [
    "Catalog", "Correlation", "Cosmology", "Counts", "Estimate", "Multipoles", "Projected",
    "Regions", "Result", "correlate", "count", "covariance",
]
