"""Jackknife regions."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._catalog import Catalog, check_catalog

MOST_REGIONS = 10_000


class Regions:
    """Compact jackknife regions that hold nearly equal numbers of some randoms.

    Pass the same regions to several calls of `correlate` for a joint covariance. The same points
    always give the same regions, in whatever order they come.

    Args:
        randoms: Points over the whole survey. Those of weight 0 play no part.
        count: How many regions to make.
        on_sky: Divides the sky as seen from the origin. Otherwise it divides space, as for a box.
    """

    def __init__(self, randoms: Catalog, count: int, *, on_sky: bool = True) -> None:
        _check_count(operator.index(count))
        self._on_sky = bool(on_sky)
        results = _native.call("make_regions", _given(randoms), regions=count, on_sky=self._on_sky)
        self._planes = np.frombuffer(results["planes"], np.float64).reshape(-1, 4)

    def __len__(self) -> int:
        return len(self._planes) + 1

    def of(self, catalog: Catalog) -> NDArray[np.uint16]:
        """Each point's region, numbered from 0."""
        results = _native.call("find_regions", _given(catalog), planes=self._planes,
                               on_sky=self._on_sky)
        return np.frombuffer(results["regions"], np.uint16)

    @property
    def id(self) -> str:
        """Equal only for equal regions."""
        return _digest(bytes([self._on_sky]) + self._planes.tobytes())


def _given(catalog: Catalog) -> list[_native.Given]:
    check_catalog(catalog)
    return [_native.Given(catalog)]


def _check_count(count: int) -> None:
    if not 2 <= count <= MOST_REGIONS:
        raise ValueError(f"a jackknife takes from 2 to {MOST_REGIONS} regions, and not {count}")


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def number_labels(catalogs: Sequence[Catalog]) -> tuple[list[str], list[NDArray[np.uint16]], str]:
    """The sorted names of the catalogues' own regions, each point's place among them, and an id."""
    labels = [catalog.regions for catalog in catalogs if catalog.regions is not None]
    if len(labels) < len(catalogs):
        raise ValueError("some of the catalogues have regions, and so all of them need regions")
    if len({column.dtype.kind for column in labels}) > 1:
        raise ValueError("some catalogues number their regions, and some name them")
    united = np.unique(np.concatenate([np.unique(column) for column in labels]))
    _check_count(len(united))
    names = [str(label) for label in united]
    numbers = [np.searchsorted(united, column).astype(np.uint16) for column in labels]
    return names, numbers, _digest(repr(names).encode())
