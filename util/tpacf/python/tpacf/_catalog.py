"""Catalogues of points."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._columns import (
    Doubles, column, common_unit, degrees_per, length_unit, numbers, one_per_row, require, unit_of,
    unmasked,
)
from ._cosmology import AnyCosmology, distances

GREATEST_NUMBER = 1e30


class Catalog:
    """Points on the sky or in space, with their weights and jackknife regions.

    Give `xyz`, or `ra` and `dec`. Three dimensions then need `distance`, or `redshift` and
    `cosmology`. Each may be a list, a NumPy array or a column of an astropy or pandas table, and
    is copied. A missing or doubtful value raises ValueError.

    Args:
        ra, dec: In their own astropy unit, or else in `angle_unit`, or else in degrees.
        distance: Comoving distances from the observer, above 0.
        redshift: Above 0, and at most 20.
        cosmology: A `Cosmology`, or one of astropy's. It turns redshifts into distances.
        xyz: A row of x, y and z for each point. An observer is at the origin.
        weights: One for each point. The default is 1.
        regions: A number or a name for each point's jackknife region.
        angle_unit: "deg" or "rad".
        negative_weights: Takes weights below 0, which more often stand for missing values.
    """

    xyz: Doubles
    """The positions. They are unit vectors if the catalogue has no distances."""
    weights: Doubles | None
    regions: NDArray[Any] | None
    has_distances: bool
    unit: Any
    """astropy's unit of the lengths, or None if they came without one."""

    def __init__(
        self,
        *,
        ra: ArrayLike | None = None,
        dec: ArrayLike | None = None,
        distance: ArrayLike | None = None,
        redshift: ArrayLike | None = None,
        cosmology: AnyCosmology | None = None,
        xyz: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        regions: ArrayLike | None = None,
        angle_unit: Literal["deg", "rad"] | None = None,
        negative_weights: bool = False,
    ) -> None:
        if (redshift is None) != (cosmology is None):
            raise ValueError("redshift and cosmology go together: there is no default cosmology")
        if xyz is not None:
            if any(given is not None for given in (ra, dec, distance, redshift, angle_unit)):
                raise ValueError("give either xyz, or ra and dec with their distances")
            self.xyz, self.unit = _positions(xyz)
        elif ra is None or dec is None:
            raise ValueError("a catalogue needs xyz, or both ra and dec")
        else:
            self.xyz, self.unit = _directions(ra, dec, angle_unit), None

        if redshift is not None and cosmology is not None:
            if distance is not None:
                raise ValueError("give either distance or redshift")
            lengths, self.unit = distances(_depths(redshift, "redshift", len(self)), cosmology)
            self.xyz *= lengths[:, None]
        elif distance is not None:
            lengths = _depths(distance, "distance", len(self))
            self.unit = length_unit(distance, "distance")
            self.xyz *= lengths[:, None]
        self.has_distances = any(given is not None for given in (xyz, distance, redshift))
        _limit(self.xyz, "xyz")

        self.weights = None if weights is None else column(weights, "weights", len(self))
        if self.weights is not None:
            _limit(self.weights, "weights")
            if not negative_weights:
                require(self.weights >= 0, "weights", self.weights,
                        "may stand for a missing value: pass negative_weights=True if it is meant")
        self.regions = None if regions is None else _labels(regions, len(self))
        for array in (self.xyz, self.weights, self.regions):
            if array is not None:
                array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.xyz)

    def __repr__(self) -> str:
        where = "in space" if self.has_distances else "on the sky"
        return f"<tpacf.Catalog of {len(self)} points {where}>"


def check_catalog(given: object) -> None:
    if not isinstance(given, Catalog):
        raise TypeError(f"points must be in a tpacf.Catalog, not {type(given).__name__}")


def catalog_arguments(catalog: Catalog, number: int = 0) -> _native.Arguments:
    """The library trusts the arrays' types and lengths, which a caller may have replaced."""
    check_catalog(catalog)
    xyz = np.asarray(catalog.xyz, np.float64).reshape(len(catalog), 3)
    arguments: _native.Arguments = {f"xyz{number}": xyz}
    if catalog.weights is not None:
        weights = np.asarray(catalog.weights, np.float64)
        arguments[f"weights{number}"] = one_per_row(weights, "weights", len(catalog))
    return arguments


def _limit(values: Doubles, name: str) -> None:
    within = (values >= -GREATEST_NUMBER) & (values <= GREATEST_NUMBER)
    require(within, name, values, f"the limit is {GREATEST_NUMBER}")


def _depths(values: ArrayLike, name: str, rows: int) -> Doubles:
    """Redshifts or distances. Points at 0 would all pair with one another at the origin."""
    depths = column(values, name, rows)
    require(depths > 0, name, depths, "must be above 0: it may stand for a missing value")
    return depths


def _positions(xyz: Any) -> tuple[Doubles, Any]:
    unit = length_unit(xyz, "xyz")
    # A table, or a structured array, has its three columns by name.
    if names := getattr(getattr(xyz, "dtype", None), "names", None):
        _check_names(names)
        unit = common_unit(length_unit(xyz[name], name) for name in names)
        xyz = np.column_stack([column(xyz[name], name) for name in names])
    _check_names(getattr(xyz, "columns", ()))  # pandas has them here.
    positions = numbers(xyz, "xyz")
    if positions.shape == (0,):
        positions = positions.reshape(0, 3)
    if positions.ndim != 2 or positions.shape[1] != 3:
        raise ValueError(f"xyz needs a row of 3 for each point, and its shape is {positions.shape}")
    return positions, unit


def _check_names(names: Iterable[object]) -> None:
    """Refuses a table whose columns are plainly not x, y and z in that order."""
    words = [str(name).lower() for name in names]
    if {"ra", "dec"} & set(words):
        raise ValueError(f"xyz has the columns {', '.join(words)}: give angles as ra and dec")
    if sorted(words) == ["x", "y", "z"] != words:
        raise ValueError(f"xyz has its columns in the order {', '.join(words)}: select them as x, "
                         "y and z, or pass an array to exchange the axes")


def _directions(ra: ArrayLike, dec: ArrayLike, angle_unit: str | None) -> Doubles:
    if angle_unit not in (None, "deg", "rad"):
        raise ValueError(f"angle_unit must be 'deg' or 'rad', and not {angle_unit!r}")
    longitude = column(ra, "ra")
    latitude = column(dec, "dec", len(longitude))
    stated = [degrees_per(unit, name) for name, unit in (("ra", unit_of(ra)), ("dec", unit_of(dec)))
              if unit is not None]
    if angle_unit is None and stated == [180 / np.pi]:
        raise ValueError("one of ra and dec is in radians, and the other has no unit: give it one, "
                         "or state angle_unit")
    for values, name, unit, limit in (
        (longitude, "ra", unit_of(ra), 360), (latitude, "dec", unit_of(dec), 90),
    ):
        scale = 180 / np.pi if angle_unit == "rad" else 1.0
        if unit is not None:
            if angle_unit is not None and degrees_per(unit, name) != scale:
                raise ValueError(f"{name} is in {unit}, but angle_unit is {angle_unit!r}")
            scale = degrees_per(unit, name)
        # A pole in radians may have been rounded to single precision.
        require(np.abs(values) * scale <= limit * (1 + 1e-7), name, values,
                f"must be within {limit} degrees of 0")
        values *= scale * (np.pi / 180)
    results = _native.call("directions", {"ra": longitude, "dec": latitude})
    xyz = np.frombuffer(results["xyz"]).reshape(-1, 3)
    if angle_unit is None and unit_of(ra) is None:
        _refuse_doubtful_unit(xyz)
    return xyz


def _refuse_doubtful_unit(xyz: Doubles) -> None:
    radians, hours = _native.call("doubt_angles", {"xyz": xyz})["doubts"]
    if radians:
        raise ValueError("ra and dec are small enough to be radians: state angle_unit")
    if hours:
        raise ValueError("ra runs from 0 to 24, like hours: multiply it by 15, or state angle_unit")


def _labels(regions: ArrayLike, rows: int) -> NDArray[Any]:
    """Whole numbers or names."""
    labels = one_per_row(unmasked(regions, "regions"), "regions", rows)
    if labels.dtype.kind == "O" and all(isinstance(label, (str, bytes)) for label in labels):
        labels = labels.astype(str)
    if labels.dtype.kind in "SU":
        names = np.char.strip(labels.astype(str))
        require(names != "", "regions", np.broadcast_to("empty", rows), "must name a region")
        return names
    if labels.dtype.kind not in "biu":
        labels = numbers(labels, "regions")
        require((labels % 1 == 0) & (np.abs(labels) <= 2**53), "regions", labels,
                "must be a whole number or a name")
    return labels.astype(np.int64)
