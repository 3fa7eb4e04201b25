"""Draws results with matplotlib, which is imported only when a plot needs new axes."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._columns import Doubles

AXES = {
    "theta": [r"\theta"], "s": ["s"], "smu": ["s", r"\mu"], "rppi": [r"r_\mathrm{p}", r"\pi"],
}


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    try:
        return importlib.import_module("matplotlib.pyplot").subplots(layout="constrained")[1]
    except ModuleNotFoundError as error:
        raise ImportError("tpacf needs matplotlib to plot (Debian: python3-matplotlib)") from error


def _is_logarithmic(edges: Doubles) -> bool:
    """True if the bins are more even in their logarithms."""
    def unevenness(widths: Doubles) -> float:
        return float(widths.max() / widths.min())

    return edges[0] > 0 and unevenness(np.diff(np.log(edges))) < unevenness(np.diff(edges))


def _middles(edges: Doubles) -> Doubles:
    if _is_logarithmic(edges):
        return np.sqrt(edges[:-1] * edges[1:])
    return (edges[:-1] + edges[1:]) / 2


def _set_first_axis(ax: Any, mode: str, edges: Doubles) -> None:
    ax.set_xlabel(f"${AXES[mode][0]}$" + (" (deg)" if mode == "theta" else ""))
    if _is_logarithmic(edges):
        ax.set_xscale("log")


def _label(mode: str, name: str, power: float) -> str:
    factor = "" if power == 0 else AXES[mode][0] + ("" if power == 1 else f"^{{{power:g}}}")
    return rf"${factor}\,{name}$" if factor else f"${name}$"


def curves(
    ax: Any, mode: str, edges: Doubles, name: str, power: float, style: Mapping[str, Any],
    series: Mapping[str, tuple[Doubles, Doubles | None]],
) -> Any:
    """Draws values and their errors against the first axis. A series's key is its label, or ""."""
    ax = axes_or_new(ax)
    middles = _middles(edges)
    for key, (values, errors) in series.items():
        label = ", ".join(str(part) for part in (style.get("label"), key) if part)
        ax.errorbar(middles, values * middles**power,
                    None if errors is None or np.isnan(errors).all() else errors * middles**power,
                    **{"fmt": ".-", **style, "label": label or None})
    _set_first_axis(ax, mode, edges)
    ax.set_ylabel(_label(mode, name, power))
    # A logarithmic scale would hide values that are not above 0, those of earlier plots too.
    positive = ax.lines and all(not np.any(np.less_equal(line.get_ydata(), 0)) for line in ax.lines)
    drawn = any(np.isfinite(values).any() for values, _ in series.values())
    if _is_logarithmic(edges):
        ax.set_yscale("log" if positive and drawn else "linear")
    if ax.get_legend_handles_labels()[1]:
        ax.legend()
    return ax


def image(
    ax: Any, mode: str, edges: Doubles, name: str, power: float, style: Mapping[str, Any],
    edges2: Doubles, values: Doubles,
) -> Any:
    """Draws the bins of two axes in colour."""
    ax = axes_or_new(ax)
    mesh = ax.pcolormesh(edges, edges2, values.T * _middles(edges)**power, **style)
    ax.figure.colorbar(mesh, ax=ax, label=_label(mode, name, power))
    _set_first_axis(ax, mode, edges)
    ax.set_ylabel(f"${AXES[mode][1]}$")
    if _is_logarithmic(edges2):
        ax.set_yscale("log")
    return ax
