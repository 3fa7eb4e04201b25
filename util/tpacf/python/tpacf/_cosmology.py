"""Distances from redshifts."""

from __future__ import annotations

import sys
from dataclasses import astuple, dataclass
from typing import Any, Protocol

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike

from . import _native
from ._columns import Doubles, column, numbers, require, unit_of

GREATEST_REDSHIFT = 20


class AnyCosmology(Protocol):
    """What is needed of a cosmology. `Cosmology` and those of astropy will do."""

    def comoving_distance(self, redshift: Doubles, /) -> Any: ...


@dataclass(frozen=True)
class Cosmology:
    """Matter, curvature, and dark energy with w(a) = w0 + wa (1 - a). It has no radiation.

    `h` is H0 over 100 km/s/Mpc. Distances are in Mpc, and so by default in Mpc/h.
    """

    omega_m: float
    omega_k: float = 0
    w0: float = -1
    wa: float = 0
    h: float = 1

    def __post_init__(self) -> None:
        self.comoving_distance([])  # It refuses parameters that are out of range.

    def comoving_distance(self, redshift: ArrayLike, /) -> Doubles:
        """Along the line of sight, for redshifts from 0 to 20. It is good to 1 part in 10^9."""
        redshifts = numbers(redshift, "redshift")
        parameters = column(astuple(self), "the cosmology")
        results = _native.call("distances", {"cosmology": parameters, "redshifts": redshifts})
        return np.frombuffer(results["distances"]).reshape(redshifts.shape)


def distances(redshift: Doubles, cosmology: AnyCosmology) -> tuple[Doubles, Any]:
    """The comoving distances, and astropy's unit if they have one."""
    require(redshift <= GREATEST_REDSHIFT, "redshift", redshift,
            f"must be at most {GREATEST_REDSHIFT}")
    if not hasattr(cosmology, "comoving_distance"):
        raise TypeError("cosmology must be a tpacf.Cosmology, or have a method comoving_distance "
                        "as those of astropy do")
    astropy = sys.modules.get("astropy.cosmology")
    if astropy is not None and isinstance(cosmology, astropy.FLRW):
        # These may integrate anew for each redshift, but are smooth and know every one.
        curve = _distance_over_redshift(cosmology)
        if np.abs(curve.coef[-4:]).max() < 1e-10 * curve.coef[0]:
            unit = unit_of(cosmology.comoving_distance(np.ones(1)))
            return redshift * curve(np.log1p(redshift)), unit
    lengths = cosmology.comoving_distance(redshift)
    return column(lengths, "the cosmology's distance", len(redshift)), unit_of(lengths)


def _distance_over_redshift(cosmology: AnyCosmology) -> Chebyshev:
    """Its nodes in ln(1 + z) are fixed, so that a galaxy has one position in every catalogue."""
    def ratio(log_expansion: Doubles) -> Doubles:
        nodes = np.expm1(log_expansion)
        return numbers(cosmology.comoving_distance(nodes) / nodes, "the cosmology's distance")

    curve: Chebyshev = Chebyshev.interpolate(ratio, 60, [0, np.log1p(GREATEST_REDSHIFT)])
    return curve
