"""Jackknife regions."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._bins import Bins, box_sides
from ._catalog import Catalog, catalog_arguments
from ._columns import Doubles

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

    _planes: Doubles | None = None
    _box: Doubles | None = None
    _on_sky = False

    def __init__(self, randoms: Catalog, count: int, *, on_sky: bool = True) -> None:
        self._count = _checked_count(count)
        self._on_sky = bool(on_sky)
        results = _native.call("make_regions", self._arguments(randoms))
        self._planes = np.frombuffer(results["planes"])

    @classmethod
    def in_box(cls, box: ArrayLike, count: int) -> Regions:
        """Equal cuboids of a periodic box, as near to cubes as `count` allows.

        They need no randoms. `box` is one side or three, and points are wrapped into it.
        """
        regions = cls.__new__(cls)
        regions._count = _checked_count(count)
        regions._box = box_sides(box)
        regions.of(Catalog(xyz=[]))  # It refuses sides that are out of range.
        return regions

    def __len__(self) -> int:
        return self._count

    def of(self, catalog: Catalog) -> NDArray[np.uint16]:
        """Each point's region, numbered from 0."""
        results = _native.call("find_regions", self._arguments(catalog))
        return np.frombuffer(results["regions"], np.uint16)

    @property
    def id(self) -> str:
        """Equal only for equal regions."""
        numbers = [part.tobytes() for part in (self._planes, self._box) if part is not None]
        return _digest(repr((self._count, self._on_sky, numbers)))

    def _arguments(self, catalog: Catalog) -> _native.Arguments:
        return {**catalog_arguments(catalog), "region_count": self._count,
                "on_sky": self._on_sky, "planes": self._planes, "grid_box": self._box}


@dataclass(frozen=True)
class Division:
    """How the catalogues of one measurement are divided. By default there is no jackknife."""

    names: Sequence[str] = ()
    numbers: Sequence[NDArray[np.uint16]] = field(default=(), repr=False)
    """For each catalogue, each point's place among the names."""
    id: str = ""
    grid_box: Doubles | None = None

    def arguments(self) -> _native.Arguments:
        return {
            "region_count": len(self.names), "grid_box": self.grid_box,
            **{f"region_name{place}": name for place, name in enumerate(self.names)},
            **{f"regions{place}": numbers for place, numbers in enumerate(self.numbers)},
        }


def divide(
    catalogs: Sequence[Catalog], randoms: Sequence[Catalog], jackknife: int | Regions | None,
    bins: Bins,
) -> Division:
    """Without randoms, the bins must have a box."""
    if any(catalog.regions is not None for catalog in catalogs):
        if jackknife is not None:
            raise ValueError("give either jackknife, or catalogues that have their own regions")
        if not randoms:
            raise ValueError("a catalogue's own regions need randoms that have them too. Without "
                             "randoms, give a number as jackknife")
        return _by_labels(catalogs)
    if jackknife is None:
        return Division()
    if isinstance(jackknife, Regions):
        regions = jackknife
    elif not randoms and bins.box is not None:
        regions = Regions.in_box(bins.box, jackknife)
    else:
        regions = Regions(randoms[0], jackknife, on_sky=bins.on_sky)
    if not randoms and not np.array_equal(np.asarray(regions._box), np.asarray(bins.box)):
        raise ValueError("without randoms, the regions must be Regions.in_box of the same box")
    return Division([str(region) for region in range(len(regions))],
                    [regions.of(catalog) for catalog in catalogs], regions.id, regions._box)


def _by_labels(catalogs: Sequence[Catalog]) -> Division:
    labels = [catalog.regions.reshape(len(catalog))
              for catalog in catalogs if catalog.regions is not None]
    if len(labels) < len(catalogs):
        raise ValueError("some of the catalogues have regions, and so all of them need regions")
    if len({column.dtype.kind for column in labels}) > 1:
        raise ValueError("some catalogues number their regions, and some name them")
    united = np.unique(np.concatenate([np.unique(column) for column in labels]))
    _checked_count(len(united))
    names = [str(label) for label in united]
    numbers = [np.searchsorted(united, column).astype(np.uint16) for column in labels]
    return Division(names, numbers, _digest(repr(names)))


def _checked_count(count: int) -> int:
    if not 2 <= operator.index(count) <= MOST_REGIONS:
        raise ValueError(f"a jackknife takes from 2 to {MOST_REGIONS} regions, and not {count}")
    return operator.index(count)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
