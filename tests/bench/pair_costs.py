"""Measures a whole `correlate` on two threads, from arrays in memory.

usage: pair_costs.py time CASE      what weights and 100 jackknife regions add to its time
       pair_costs.py memory CASE    its peak memory with both, beyond the caller's own arrays

The regions are made from the randoms within the call that is measured.
"""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tpacf

S = np.linspace(0.01, 200, 41)
MU = np.linspace(0, 1, 101)
RP = np.geomspace(0.1, 25, 15)

# The number of randoms, the side of their cube or 0 for the sky, and the bins.
CASES: dict[str, tuple[int, float, dict[str, Any]]] = {
    "wide": (100_000, 0, dict(mode="theta", edges=np.geomspace(0.01, 10_000, 31) / 60)),
    "mid": (300_000, 0, dict(mode="theta", edges=np.geomspace(0.6, 600, 16) / 60)),
    "narrow": (1_000_000, 0, dict(mode="theta", edges=np.geomspace(0.06, 60, 16) / 60)),
    "box_s": (133_000, 880, dict(mode="s", edges=S, box=880)),
    "box_rppi": (400_000, 310, dict(mode="rppi", edges=RP, edges2=range(41), box=310)),
    "survey_smu": (133_000, 880, dict(mode="smu", edges=S, edges2=MU)),
}


def positions(rng: np.random.Generator, size: int, side: float, periodic: bool) -> dict[str, Any]:
    if side > 0:
        return dict(xyz=rng.uniform(0, side, (size, 3)) + (0 if periodic else [1000, 0, 0]))
    sine = rng.uniform(0, 0.75**0.5, size)
    return dict(ra=rng.uniform(120, 240, size), dec=np.degrees(np.arcsin(sine)))


def prepare(size: int, side: float, bins: dict[str, Any]) -> Callable[[bool, int | None], float]:
    """Makes `size` randoms and 0.3 times as many data, and returns a function that times them."""
    rng = np.random.default_rng(1)
    sizes = size * 3 // 10, size
    sets = [positions(rng, each, side, "box" in bins) for each in sizes]
    weights = [rng.uniform(0.5, 1.5, each) for each in sizes]

    def seconds(weighted: bool, regions: int | None) -> float:
        start = time.perf_counter()
        data, randoms = (
            tpacf.Catalog(**points, weights=own if weighted else None)
            for points, own in zip(sets, weights)
        )
        tpacf.correlate(data, randoms, jackknife=regions, threads=2, progress=False, **bins)
        return time.perf_counter() - start

    return seconds


def report_time(size: int, side: float, bins: dict[str, Any]) -> None:
    seconds = prepare(size, side, bins)
    seconds(False, None)  # The first call also loads the library.
    plain = seconds(False, None)
    print(f"plain\t{plain}\ts")
    print(f"cost of weights\t{seconds(True, None) / plain}\ttimes")
    print(f"cost of 100 regions\t{seconds(False, 100) / plain}\ttimes")


def status_bytes(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def report_memory(_: int, side: float, bins: dict[str, Any]) -> None:
    # The points are many and the bins are few and small, so that nearly all memory is the points'.
    size = 3_000_000
    small = {name: [0, 1e-3] for name in ("edges", "edges2") if name in bins}
    seconds = prepare(size, side, bins | small)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before = status_bytes("VmRSS")
    seconds(True, 100)
    print(f"memory\t{(status_bytes('VmHWM') - before) / (1.3 * size)}\tbytes a point")


if __name__ == "__main__":
    {"time": report_time, "memory": report_memory}[sys.argv[1]](*CASES[sys.argv[2]])
