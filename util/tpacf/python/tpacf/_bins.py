"""The arguments that say how pairs are binned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ._catalog import Catalog, check_catalog
from ._columns import Doubles, column, common_unit, degrees_per, length_unit, numbers, unit_of
from ._native import Arguments

# These are in the order of the library's enumerations.
Mode = Literal["s", "smu", "rppi", "theta"]
LineOfSight = Literal["x", "y", "z", "midpoint"]
MODES = ("s", "smu", "rppi", "theta")
LINES_OF_SIGHT = ("x", "y", "z", "midpoint")


def choose(name: str, value: object, choices: Sequence[str]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def box_sides(box: ArrayLike) -> Doubles:
    sides = numbers(box, "box")
    if sides.shape not in ((), (3,)):
        raise ValueError(f"box must be one side or three, and its shape is {sides.shape}")
    return np.full(3, sides)


def shape_of(edges: Doubles, edges2: Doubles | None) -> tuple[int, ...]:
    return tuple(len(axis) - 1 for axis in (edges, edges2) if axis is not None)


@dataclass(frozen=True)
class Bins:
    """Arguments that have the right types and go together. The library checks their values."""

    mode: Mode
    edges: Doubles
    edges2: Doubles | None
    box: Doubles | None
    los: LineOfSight

    @staticmethod
    def parse(
        catalogs: Sequence[Catalog], mode: Mode, edges: ArrayLike, edges2: ArrayLike | None,
        box: ArrayLike | None, los: LineOfSight | None,
    ) -> Bins:
        choose("mode", mode, MODES)
        for catalog in catalogs:
            check_catalog(catalog)
        if edges2 is None and mode in ("smu", "rppi"):
            raise ValueError(f"mode {mode!r} needs edges2, the edges of {mode[-2:]}")
        if edges2 is not None and mode in ("s", "theta"):
            raise ValueError(f"mode {mode!r} has one axis, and takes no edges2")
        first = column(edges, "edges")
        if mode == "theta":
            if box is not None or los not in (None, "midpoint"):
                raise ValueError("mode 'theta' is on the sky, and takes no box and no axis")
            if unit_of(edges) is not None:
                first *= degrees_per(unit_of(edges), "edges")
            return Bins(mode, first, None, None, "midpoint")

        if not all(catalog.has_distances for catalog in catalogs):
            raise ValueError(f"mode {mode!r} needs distances, and a catalogue has only ra and dec")
        common_unit([*(catalog.unit for catalog in catalogs),
                     *map(length_unit, (edges, edges2, box), ("edges", "edges2", "box"))])
        if los is None:
            los = "midpoint" if box is None else "z"
        choose("los", los, LINES_OF_SIGHT)
        return Bins(mode, first, None if edges2 is None else column(edges2, "edges2"),
                    None if box is None else box_sides(box), los)

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.edges, self.edges2)

    @property
    def on_sky(self) -> bool:
        """True if the points are seen from the origin."""
        return self.box is None and self.los == "midpoint"

    def arguments(self) -> Arguments:
        return {"mode": MODES.index(self.mode), "edges": self.edges, "edges2": self.edges2,
                "box": self.box, "los": LINES_OF_SIGHT.index(self.los), "on_sky": self.on_sky}
