"""Turns what users hold, such as lists, arrays and the columns of tables, into checked arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Doubles = NDArray[np.float64]


def require(good: NDArray[np.bool_], name: str, values: NDArray[Any], rule: str) -> None:
    """Refuses the first value that is not good."""
    if not good.all():
        place = np.unravel_index(np.argmin(good), good.shape)
        where = f"[{', '.join(map(str, place))}]" if place else ""
        raise ValueError(f"{name}{where} is {values[place]}, and {rule}")


def unmasked(values: ArrayLike, name: str) -> NDArray[Any]:
    """The plain array of some values, none of which may be masked."""
    array = np.asarray(values)
    # astropy's masked quantities are not NumPy's masked arrays, but have the same attribute.
    mask = getattr(values, "mask", False)
    if not callable(mask) and np.any(mask):
        raise ValueError(f"{name} has masked values, the first in row {np.argwhere(mask)[0][0]}")
    return array


def numbers(values: ArrayLike, name: str) -> Doubles:
    """A copy in finite doubles, in C's order."""
    array = unmasked(values, name)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"{name} must be real numbers, and not {array.dtype}")
    try:
        doubles = np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} holds something that is not a number: {error}") from None
    require(np.isfinite(doubles), name, doubles, "must be finite")
    return doubles


def column(values: ArrayLike, name: str, rows: int | None = None) -> Doubles:
    """The same, for one number in each row."""
    return one_per_row(numbers(values, name), name, rows)


def one_per_row(array: NDArray[Any], name: str, rows: int | None) -> NDArray[Any]:
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, and its shape is {array.shape}")
    if rows is not None and len(array) != rows:
        raise ValueError(f"{name} has {len(array)} values for {rows} points")
    return array


def unit_of(values: object) -> Any:
    """astropy's unit, or None if the values have none."""
    unit = getattr(values, "unit", None)
    return unit if hasattr(unit, "to_string") and str(unit) else None


def common_unit(units: Iterable[Any]) -> Any:
    """The one unit of some lengths, of which any may have none."""
    stated = [unit for unit in units if unit is not None]
    for unit in stated:
        if unit != stated[0]:
            raise ValueError(f"some lengths are in {stated[0]} and some in {unit}: convert them")
    return stated[0] if stated else None


def length_unit(values: object, name: str) -> Any:
    """Only an angle is refused, as astropy reads Mpc/h as a speed and knows few other spellings."""
    unit = unit_of(values)
    if unit is not None and _in_degrees(unit) is not None:
        raise ValueError(f"{name} is in {unit}, which is not a unit of length")
    return unit


def degrees_per(unit: Any, name: str) -> float:
    """The size of one of astropy's units of angle."""
    if (size := _in_degrees(unit)) is None:
        raise ValueError(f"{name} is in {unit}, which is not a unit of angle")
    return size


def _in_degrees(unit: Any) -> float | None:
    """FITS files also spell these units in ways that astropy does not know."""
    if str(unit).lower() in ("deg", "degree", "degrees"):
        return 1.0
    if str(unit).lower() in ("rad", "radian", "radians"):
        return 180 / np.pi
    try:
        return float(unit.to("deg"))
    except (TypeError, ValueError):
        return None
