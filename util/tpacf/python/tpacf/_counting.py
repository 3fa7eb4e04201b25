"""Pair counts and correlation functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._bins import Bins, LineOfSight, Mode, choose
from ._catalog import Catalog
from ._native import Given, Progress
from ._regions import Regions, number_labels
from ._results import PAIRINGS, Correlation, Counts


def count(
    a: Catalog,
    b: Catalog | None = None,
    *,
    mode: Mode,
    edges: ArrayLike,
    edges2: ArrayLike | None = None,
    box: ArrayLike | None = None,
    los: LineOfSight | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Counts:
    """Counts exactly the pairs within `a`, each once, or all those between `a` and `b`.

    A bin has its lower edge and not its upper one, except that mu = 1 and theta = 180 are in the
    last bin. mu and pi are absolute. Other threads run meanwhile, and Ctrl-C stops the count.

    Args:
        mode: "theta", "s", "smu" or "rppi".
        edges: The rising edges of theta in degrees, or of s or rp.
        edges2: The rising edges of mu or pi.
        box: The side of a periodic box, or its three sides.
        los: The line of sight: "x", "y", "z", or "midpoint" for the direction from the origin to
            the middle of each pair. The default is "z" in a box, and otherwise "midpoint".
        threads: The default is one for each CPU on which this process may run.
        progress: Whether to show progress, which by default is shown on a terminal. A function is
            called with the share that is done, ten times a second and at the end.
    """
    catalogs = [a] if b is None else [a, b]
    bins = Bins.parse(catalogs, mode, edges, edges2, box, los)
    results = _native.call("count", [Given(catalog) for catalog in catalogs], bins=bins,
                           threads=threads, progress=progress)
    return _counts(results["counts"], bins)


def correlate(
    data: Catalog,
    randoms: Catalog | Sequence[Catalog] | None = None,
    *,
    data2: Catalog | None = None,
    randoms2: Catalog | Sequence[Catalog] | None = None,
    mode: Mode,
    edges: ArrayLike,
    edges2: ArrayLike | None = None,
    box: ArrayLike | None = None,
    los: LineOfSight | None = None,
    jackknife: int | Regions | None = None,
    cross_pairs: Literal["match", "simple"] = "match",
    check_footprints: bool = True,
    threads: int | None = None,
    progress: Progress = None,
) -> Correlation:
    """Measures a correlation function with Landy and Szalay's estimator.

    A periodic box needs no randoms, except for a jackknife. The arguments that are not described
    here are those of `count`.

    Args:
        randoms: One random set, or several that each cover the whole footprint. RR is counted
            within each set.
        data2, randoms2: The other catalogue of a cross-correlation, and its randoms.
        jackknife: How many regions to make from the first random set, or the `Regions` to use.
            Catalogues that have their own `regions` get a jackknife over those instead.
        cross_pairs: What becomes of a pair with one point in the region that is left out.
            "match" removes Mohammad and Percival's share of it, and "simple" all of it.
        check_footprints: Refuses data and randoms that plainly fill different volumes.
    """
    by_role = [[data], _sets(randoms), [] if data2 is None else [data2], _sets(randoms2)]
    catalogs = [catalog for sets in by_role for catalog in sets]
    bins = Bins.parse(catalogs, mode, edges, edges2, box, los)
    if data2 is None and by_role[3]:
        raise ValueError("randoms2 needs data2")
    if data2 is not None and bool(by_role[1]) != bool(by_role[3]):
        raise ValueError("a cross-correlation needs both randoms and randoms2, which may be equal")
    if not by_role[1] and box is None:
        raise ValueError("a correlation function needs randoms, or else a periodic box")

    names, regions, regions_id = _divide(catalogs, by_role[1], jackknife, bins.on_sky)
    roles = [role for role, sets in enumerate(by_role) for _ in sets]
    results = _native.call(
        "correlate", list(map(Given, catalogs, roles, regions)), bins=bins, region_names=names,
        cross_pairs=choose("cross_pairs", cross_pairs, ("match", "simple")),
        checks_footprints=bool(check_footprints), threads=threads, progress=progress,
    )
    counted = [name for name in PAIRINGS if name in results]
    return Correlation(
        value=np.frombuffer(results["value"]).reshape(bins.shape),
        error=np.frombuffer(results["value_error"]).reshape(bins.shape),
        samples=np.frombuffer(results.get("samples", bytearray())).reshape(-1, *bins.shape),
        regions_id=regions_id, mode=mode, edges=bins.edges, edges2=bins.edges2,
        counts={name: _counts(results[name], bins) for name in counted},
        norms={name: np.frombuffer(results[f"{name}_norm"]).item() for name in counted},
    )


def _counts(result: bytearray, bins: Bins) -> Counts:
    cells = np.frombuffer(result, _native.BIN).reshape(bins.shape)
    return Counts(cells["pairs"].copy(), cells["weight"].copy())


def _sets(randoms: Catalog | Sequence[Catalog] | None) -> list[Catalog]:
    if randoms is None:
        return []
    return list(randoms) if isinstance(randoms, Sequence) else [randoms]


def _divide(
    catalogs: list[Catalog], randoms: list[Catalog], jackknife: int | Regions | None, on_sky: bool,
) -> tuple[list[str], Sequence[NDArray[np.uint16] | None], str]:
    """The regions' names, each point's region in each catalogue, and the regions' id."""
    labelled = any(catalog.regions is not None for catalog in catalogs)
    if jackknife is None and not labelled:
        return [], [None] * len(catalogs), ""
    if not randoms:
        raise ValueError("a jackknife needs randoms, even in a periodic box")
    if jackknife is None:
        return number_labels(catalogs)
    if labelled:
        raise ValueError("give either jackknife, or catalogues that have their own regions")
    if not isinstance(jackknife, Regions):
        jackknife = Regions(randoms[0], jackknife, on_sky=on_sky)
    names = [str(region) for region in range(len(jackknife))]
    return names, [jackknife.of(catalog) for catalog in catalogs], jackknife.id
