"""Pair counts and correlation functions."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._bins import Bins, LineOfSight, Mode, choose
from ._catalog import Catalog, catalog_arguments
from ._offload import engine_list
from ._progress import Progress
from ._regions import Regions, divide
from ._results import Correlation, Counts, estimated

MOST_THREADS = 4096
PAIRINGS = ("dd", "dr", "rd", "rr")
BIN = np.dtype([("pairs", np.int64), ("weight", np.float64), ("angle", np.float64)])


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
    accelerators: str | Sequence[str] | None = None,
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
        accelerators: Offloads the count to these, through a CXL region, as in ["cpu", "opencl"].
            Each is "cpu", "opencl", "opencl:N" or "reference", and may end in "/THREADS". By
            default this process counts.
        progress: Whether to show progress, as by default a terminal or a notebook does. A function
            is called with the share that is done, ten times a second and at the end.
    """
    catalogs = [a] if b is None else [a, b]
    bins = Bins.parse(catalogs, mode, edges, edges2, box, los)
    arguments = _arguments([[a], [], catalogs[1:], []], bins, threads, accelerators)
    return _counts(_native.call("count", arguments, progress)["counts"], bins)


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
    accelerators: str | Sequence[str] | None = None,
    progress: Progress = None,
) -> Correlation:
    """Measures a correlation function with Landy and Szalay's estimator.

    A periodic box needs no randoms, even for a jackknife. The arguments that are not described here
    are those of `count`.

    Args:
        randoms: One random set, or several that each cover the whole footprint. RR is counted
            within each set.
        data2, randoms2: The other catalogue of a cross-correlation, and its randoms. If only one
            of the two has randoms, the estimator is Davis and Peebles's.
        jackknife: The `Regions` to use, or how many to make: from the first random set, or without
            one as equal cuboids of the box. Catalogues that have their own `regions` use those.
        cross_pairs: What becomes of a pair with one point in the region that is left out.
            "match" removes Mohammad and Percival's share of it, and "simple" all of it.
        check_footprints: Refuses data and randoms that plainly fill different volumes, and
            `Regions` that do not fit the randoms.
    """
    by_role = [[data], _sets(randoms), [] if data2 is None else [data2], _sets(randoms2)]
    catalogs = [catalog for sets in by_role for catalog in sets]
    bins = Bins.parse(catalogs, mode, edges, edges2, box, los)
    if data2 is None and by_role[3]:
        raise ValueError("randoms2 needs data2")
    first_randoms = by_role[1] or by_role[3]
    if not first_randoms and box is None:
        raise ValueError("a correlation function needs randoms, or else a periodic box")

    arguments = _arguments(by_role, bins, threads, accelerators) | {
        "cross_pairs": choose("cross_pairs", cross_pairs, ("match", "simple")),
        "checks_footprints": bool(check_footprints),
        "brings_regions": isinstance(jackknife, Regions),
    }
    division = divide(catalogs, first_randoms, jackknife, bins)
    results = _native.call("correlate", arguments | division.arguments(), progress)
    counted = [name for name in PAIRINGS if name in results]
    return Correlation(
        mode, bins.edges, bins.edges2, *estimated(results, bins.shape), division.id,
        {name: _counts(results[name], bins) for name in counted},
        {name: np.frombuffer(results[f"{name}_norm"]).item() for name in counted},
    )


def _arguments(
    by_role: Sequence[Sequence[Catalog]], bins: Bins, threads: int | None,
    accelerators: str | Sequence[str] | None,
) -> _native.Arguments:
    """The library's roles are data, randoms, data2 and randoms2."""
    threads = len(os.sched_getaffinity(0)) if threads is None else operator.index(threads)
    if not 1 <= threads <= MOST_THREADS:
        raise ValueError(f"threads must be from 1 to {MOST_THREADS}, and not {threads}")
    arguments = bins.arguments() | {
        "threads": threads,
        "accelerators": None if accelerators is None else engine_list(accelerators),
        "roles": np.array([role for role, sets in enumerate(by_role) for _ in sets], np.uint8),
    }
    for number, catalog in enumerate(catalog for sets in by_role for catalog in sets):
        arguments.update(catalog_arguments(catalog, number))
    return arguments


def _counts(result: bytearray, bins: Bins) -> Counts:
    cells = np.frombuffer(result, BIN).reshape(bins.shape)
    return Counts(bins.mode, bins.edges, bins.edges2, cells["pairs"].copy(), cells["weight"].copy())


def _sets(randoms: Catalog | Sequence[Catalog] | None) -> list[Catalog]:
    if randoms is None:
        return []
    return list(randoms) if isinstance(randoms, Sequence) else [randoms]
