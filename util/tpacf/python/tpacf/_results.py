"""What `count` and `correlate` return."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Optional, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _files, _native, _plots
from ._bins import MODES, shape_of
from ._columns import Doubles
from ._files import AnyPath, Saved

MOST_COVARIANCE_ROWS = 20_000

Kind = TypeVar("Kind", bound="Result")
Axes = tuple[str, Doubles, Optional[Doubles]]
Series = tuple[str, Mapping[str, tuple[Doubles, Optional[Doubles]]]]


@dataclass(frozen=True, eq=False)
class Result(ABC):
    """Anything that was measured in bins. It can be saved, loaded and plotted."""

    mode: str
    """That in which the pairs were counted."""
    edges: Doubles
    """Those of theta in degrees, or of s or rp."""
    edges2: Doubles | None
    """Those of mu or pi, if the mode has them."""

    _modes: ClassVar[tuple[str, ...]] = MODES

    def save(self, path: AnyPath) -> None:
        """Writes a file in NumPy's .npz format. One that exists is replaced atomically."""
        kind = next(name for name, kind in KINDS.items() if isinstance(self, kind))
        _files.write(path, kind, self._arrays())

    @classmethod
    def load(cls: type[Kind], path: AnyPath) -> Kind:
        """Reads what `save` wrote, if it is of this class. `Result.load` reads any result."""
        saved = Saved(path)
        kind = KINDS[saved.text("tpacf_kind", tuple(KINDS))]
        mode = saved.text("mode", kind._modes)
        edges2 = saved.edges("edges2") if mode in ("smu", "rppi") else None
        result = kind._read(saved, (mode, saved.edges("edges"), edges2))
        if not isinstance(result, cls):
            raise ValueError(f"{path} holds {kind.__name__}, and not {cls.__name__}")
        return result

    def plot(self, ax: Any = None, *, power: float = 0, **style: Any) -> Any:
        """Draws the result with matplotlib, and returns the axes.

        One axis of bins gives points with their errors, and two give a map in colour.

        Args:
            ax: matplotlib's axes. The default is a new figure.
            power: The values are multiplied by this power of the separation, as in s^2 xi.
            style: These go to `errorbar` or `pcolormesh`.
        """
        name, series = self._series()
        common = (ax, self.mode, self.edges, name, power, style)
        values = next(iter(series.values()))[0]
        if self.edges2 is not None and values.ndim == 2:
            return _plots.image(*common, self.edges2, values)
        return _plots.curves(*common, series)

    def _arrays(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    @abstractmethod
    def _read(cls, saved: Saved, bins: Axes) -> Result: ...

    @abstractmethod
    def _series(self) -> Series:
        """The quantity's name in TeX, and the values and errors of each curve by its label."""


@dataclass(frozen=True, eq=False)
class Counts(Result):
    """The pairs in each bin, with a row for each bin of the first axis."""

    pairs: NDArray[np.int64]
    """How many there are. Each pair is counted once."""
    weighted: Doubles
    """The sum of the products of their weights."""

    @classmethod
    def _read(cls, saved: Saved, bins: Axes, prefix: str = "") -> Counts:
        shape = shape_of(*bins[1:])
        return cls(*bins, saved.array(f"{prefix}pairs", np.int64, shape),
                   saved.array(f"{prefix}weighted", np.float64, shape))

    def _series(self) -> Series:
        name = "pairs" if np.array_equal(self.pairs, self.weighted) else r"weighted\ pairs"
        return rf"\mathrm{{{name}}}", {"": (self.weighted, None)}


@dataclass(frozen=True, eq=False)
class Estimate(Result):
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
    for estimate in estimates:
        if not isinstance(estimate, Estimate):
            raise TypeError(f"a covariance takes estimates, and not {type(estimate).__name__}")
    if not estimates or any(len(estimate.samples) == 0 for estimate in estimates):
        raise ValueError("a covariance needs a jackknife: pass jackknife= to correlate")
    if len({estimate.regions_id for estimate in estimates}) > 1:
        raise ValueError("the estimates have different regions: pass one tpacf.Regions to them all")
    rows = sum(estimate.value.size for estimate in estimates)
    if rows > MOST_COVARIANCE_ROWS:
        raise ValueError(f"the covariance would have {rows} rows, and the limit is "
                         f"{MOST_COVARIANCE_ROWS}: take that of the multipoles or of wp")
    results = _native.call("covariance", _joined(estimates))
    return np.frombuffer(results["covariance"]).reshape(rows, rows)


def _joined(estimates: Sequence[Estimate]) -> _native.Arguments:
    """The estimates as one, for the library."""
    def join(name: str, *rows: int) -> Doubles:
        return np.hstack([np.asarray(getattr(one, name), np.float64).reshape(*rows, one.value.size)
                          for one in estimates])

    return {"value": join("value"), "error": join("error"),
            "samples": join("samples", len(estimates[0].samples))}


def estimated(results: _native.Results, shape: tuple[int, ...]) -> tuple[Doubles, Doubles, Doubles]:
    """The value, error and samples that the library gave."""
    return (np.frombuffer(results["value"]).reshape(shape),
            np.frombuffer(results["error"]).reshape(shape),
            np.frombuffer(results["samples"]).reshape(-1, *shape))


def _read_estimate(
    saved: Saved, bins: Axes, shape: tuple[int, ...],
) -> tuple[str, Doubles, Doubles | None, Doubles, Doubles, Doubles, str]:
    """The attributes of an `Estimate`, in order."""
    return (*bins, saved.array("value", np.float64, shape), saved.array("error", np.float64, shape),
            saved.array("samples", np.float64, (None, *shape)), saved.text("regions_id"))


@dataclass(frozen=True, eq=False)
class Multipoles(Estimate):
    """The Legendre multipoles of xi(s, mu), with a row for each order."""

    ells: tuple[int, ...]
    """The orders."""

    _modes = ("smu",)

    @classmethod
    def _read(cls, saved: Saved, bins: Axes) -> Multipoles:
        ells = tuple(saved.array("ells", np.int64, (None,)).tolist())
        if not ells:
            raise saved.fault("ells is empty")
        return cls(*_read_estimate(saved, bins, (len(ells), len(bins[1]) - 1)), ells)

    def _series(self) -> Series:
        return r"\xi_\ell", {rf"$\ell = {ell}$": (value, error)
                             for ell, value, error in zip(self.ells, self.value, self.error)}


@dataclass(frozen=True, eq=False)
class Projected(Estimate):
    """The projected correlation function wp(rp), summed up to the last of `edges2`."""

    _modes = ("rppi",)

    @classmethod
    def _read(cls, saved: Saved, bins: Axes) -> Projected:
        return cls(*_read_estimate(saved, bins, shape_of(bins[1], None)))

    def _series(self) -> Series:
        return r"w_\mathrm{p}", {"": (self.value, self.error)}


@dataclass(frozen=True, eq=False)
class Correlation(Estimate):
    """A correlation function, and the counts from which it was estimated."""

    counts: dict[str, Counts]
    """Those of "dd", "dr", "rd" and "rr" that were counted."""
    norms: dict[str, float]
    """For each of them, the total weight of its pairs at any separation."""

    def multipoles(self, ells: Sequence[int] = (0, 2, 4)) -> Multipoles:
        """The Legendre multipoles of xi(s, mu), with a row for each of the even `ells`."""
        orders = tuple(operator.index(ell) for ell in ells)
        if not all(0 <= ell < 2**32 for ell in orders):
            raise ValueError(f"ells must be even and from 0 to 100, and they are {orders}")
        results = self._project("multipoles", "smu", {"ells": np.array(orders, np.uintc)})
        sums = estimated(results, (len(orders), len(self.value)))
        return Multipoles(self.mode, self.edges, self.edges2, *sums, self.regions_id, orders)

    def wp(self) -> Projected:
        """The projected correlation function wp(rp): xi summed over pi of both signs."""
        sums = estimated(self._project("wp", "rppi", {}), (len(self.value),))
        return Projected(self.mode, self.edges, self.edges2, *sums, self.regions_id)

    def _project(self, function: str, mode: str, more: _native.Arguments) -> _native.Results:
        if self.mode != mode:
            raise ValueError(f"{function}() needs mode {mode!r}, and not {self.mode!r}")
        edges2 = np.asarray(self.edges2, np.float64).reshape(self.value.shape[-1] + 1)
        return _native.call(function, _joined([self]) | {"edges2": edges2} | more)

    def _arrays(self) -> dict[str, Any]:
        arrays = super()._arrays() | {"counts": list(self.counts), "norms": None}
        for name, counts in self.counts.items():
            arrays |= {f"{name}_pairs": counts.pairs, f"{name}_weighted": counts.weighted,
                       f"{name}_norm": self.norms[name]}
        return arrays

    @classmethod
    def _read(cls, saved: Saved, bins: Axes) -> Correlation:
        names = saved.array("counts", str, (None,)).tolist()
        return cls(*_read_estimate(saved, bins, shape_of(*bins[1:])),
                   {name: Counts._read(saved, bins, f"{name}_") for name in names},
                   {name: float(saved.array(f"{name}_norm", np.float64, ())) for name in names})

    def _series(self) -> Series:
        return "w" if self.mode == "theta" else r"\xi", {"": (self.value, self.error)}


KINDS: dict[str, type[Result]] = {
    "counts": Counts, "correlation": Correlation, "multipoles": Multipoles, "wp": Projected,
}
