"""Exact pair counts and two-point correlation functions, on the sky and in three dimensions.

Put points in a `Catalog`. `count` gives their pairs, and `correlate` gives w(theta), xi(s),
xi(s, mu) or xi(rp, pi), with jackknife errors. The manual is tpacf(3).
"""

from ._catalog import Catalog
from ._counting import correlate, count
from ._regions import Regions
from ._results import Correlation, Counts, Estimate, covariance

__all__ = [
    "Catalog", "Correlation", "Counts", "Estimate", "Regions", "correlate", "count", "covariance",
]
