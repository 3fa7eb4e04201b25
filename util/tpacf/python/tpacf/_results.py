"""What `count` and `correlate` return."""

from __future__ import annotations

import operator
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

import numpy as np
from numpy.polynomial import Legendre
from numpy.typing import NDArray

from ._columns import Doubles

FORMAT = 1
PAIRINGS = ("dd", "dr", "rd", "rr")


@dataclass(frozen=True, eq=False)
class Counts:
    """The pairs in each bin, with a row for each bin of the first axis."""

    pairs: NDArray[np.int64]
    """How many there are. Each pair is counted once."""
    weighted: Doubles
    """The sum of the products of their weights."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Measured values, with their jackknife."""

    value: Doubles
    """NaN where a bin has no random pairs."""
    error: Doubles
    """NaN without a jackknife, and where a bin has too few pairs for one."""
    samples: Doubles
    """The values with each region left out in turn. It has no rows without a jackknife."""
    regions_id: str
    """Equal for estimates that have the same regions."""

    @property
    def covariance(self) -> Doubles:
        """The jackknife's covariance of `value.ravel()`."""
        return covariance(self)


def covariance(*estimates: Estimate) -> Doubles:
    """The joint jackknife covariance of estimates that have the same regions.

    Its rows are each estimate's `value.ravel()` in turn. Those whose error is NaN are NaN.
    """
    if not estimates or any(len(estimate.samples) == 0 for estimate in estimates):
        raise ValueError("a covariance needs a jackknife: pass jackknife= to correlate")
    if len({estimate.regions_id for estimate in estimates}) > 1:
        raise ValueError("the estimates have different regions: pass one tpacf.Regions to them all")
    count = len(estimates[0].samples)
    samples = np.hstack([
        np.where(np.isnan(estimate.error), np.nan, estimate.samples).reshape(count, -1)
        for estimate in estimates
    ])
    return np.atleast_2d((count - 1) * np.cov(samples, rowvar=False, bias=True))


@dataclass(frozen=True, eq=False)
class Correlation(Estimate):
    """A correlation function, and the counts from which it was estimated."""

    mode: str
    edges: Doubles
    edges2: Doubles | None
    counts: dict[str, Counts]
    """Those of "dd", "dr", "rd" and "rr" that were counted."""
    norms: dict[str, float]
    """For each of them, the total weight of its pairs at any separation."""

    def multipoles(self, ells: Sequence[int] = (0, 2, 4)) -> Estimate:
        """The Legendre multipoles of xi(s, mu), with a row for each of the even `ells`."""
        mu = self._second_edges("smu", "multipoles need")
        if mu[0] != 0 or mu[-1] != 1:
            raise ValueError(f"multipoles need mu from 0 to 1, and not from {mu[0]} to {mu[-1]}")
        orders = [operator.index(ell) for ell in ells]
        if not orders or any(ell % 2 or not 0 <= ell <= 100 for ell in orders):
            raise ValueError(f"ells must be even and from 0 to 100, and they are {orders}")
        weights = [(2 * ell + 1) * np.diff(Legendre.basis(ell).integ()(mu)) for ell in orders]
        return self._project("...sm,lm->...ls", np.array(weights))

    def wp(self) -> Estimate:
        """The projected correlation function wp(rp): xi summed over pi of both signs."""
        pi = self._second_edges("rppi", "wp needs")
        if pi[0] != 0:
            raise ValueError(f"wp needs pi from 0, and not from {pi[0]}")
        return self._project("...rp,p->...r", 2.0 * np.diff(pi))

    def _second_edges(self, mode: str, who: str) -> Doubles:
        if self.mode != mode or self.edges2 is None:
            raise ValueError(f"{who} mode {mode!r}, and not {self.mode!r}")
        return self.edges2

    def _project(self, subscripts: str, weights: Doubles) -> Estimate:
        value = np.einsum(subscripts, self.value, weights)
        samples = np.einsum(subscripts, self.samples, weights)
        error = np.full_like(value, np.nan)
        if len(samples) > 0:
            # As in a single bin, the samples tell nothing of an error where no bin has one.
            known = ~np.isnan(self.error).all(axis=1)
            error = np.where(known, np.sqrt((len(samples) - 1) * samples.var(axis=0)), np.nan)
        return Estimate(value, error, samples, self.regions_id)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file in NumPy's .npz format. One that exists is replaced atomically."""
        arrays: dict[str, Any] = {
            "tpacf_correlation": FORMAT, "mode": self.mode, "edges": self.edges,
            "value": self.value, "error": self.error, "samples": self.samples,
            "regions_id": self.regions_id,
        }
        if self.edges2 is not None:
            arrays["edges2"] = self.edges2
        for name, counts in self.counts.items():
            arrays |= {name: counts.pairs, f"{name}_weighted": counts.weighted,
                       f"{name}_norm": self.norms[name]}
        target = Path(path).resolve()
        if target.exists() and not target.is_file():
            raise ValueError(f"{path} is not a regular file")
        scratch = target.with_name(f".tpacf-{uuid4().hex}")
        try:
            with scratch.open("xb") as file:
                np.savez(file, **arrays)
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Correlation:
        """Reads what `save` wrote."""
        with open(path, "rb") as file:
            try:
                arrays = dict(np.lib.npyio.NpzFile(cast(Any, file)))
                if (version := int(arrays["tpacf_correlation"])) == FORMAT:
                    return _from_arrays(arrays)
            except (KeyError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
                raise ValueError(f"{path} is not a whole file from Correlation.save") from error
        raise ValueError(f"{path} has format {version}, and this tpacf reads format {FORMAT}")


def _from_arrays(arrays: dict[str, Any]) -> Correlation:
    names = [name for name in PAIRINGS if name in arrays]
    return Correlation(
        arrays["value"], arrays["error"], arrays["samples"], str(arrays["regions_id"]),
        str(arrays["mode"]), arrays["edges"], arrays.get("edges2"),
        {name: Counts(arrays[name], arrays[f"{name}_weighted"]) for name in names},
        {name: float(arrays[f"{name}_norm"]) for name in names},
    )
