"""Times one count in three dimensions, and saves it in COUNTER.CASE.

usage: count_pairs_3d.py tpacf|corrfunc box_s|box_smu|box_rppi|survey_smu

Each counter has two threads, and is timed from arrays in memory.
"""

import sys
import time
from typing import Any

import numpy as np
import tpacf
from Corrfunc import mocks, theory

THREADS = 2
S = np.linspace(0.01, 200, 41)
MU = np.linspace(0, 1, 101)
RP = np.geomspace(0.1, 25, 15)


def main(counter: str, case: str) -> None:
    rng = np.random.default_rng(1)
    bins: dict[str, Any]
    if case == "survey_smu":
        ra, sine, cube = rng.uniform([120, 0, 1100**3], [240, 0.75**0.5, 1700**3], (400_000, 3)).T
        points = dict(ra=ra.copy(), dec=np.degrees(np.arcsin(sine)), distance=np.cbrt(cube))
        bins = dict(mode="smu", edges=S, edges2=MU)
        peer, arguments = mocks.DDsmu_mocks, (1, THREADS, 1.0, 100, S, *points.values())
        options = dict(is_comoving_dist=True)
    else:
        size, side = (1_000_000, 420) if case == "box_rppi" else (300_000, 1000)
        columns = rng.uniform(0, side, (3, size))
        points, options = dict(xyz=columns.T), dict(boxsize=side)
        bins, peer, theirs = {
            "box_s": (dict(mode="s", edges=S), theory.DD, (S,)),
            "box_smu": (dict(mode="smu", edges=S, edges2=MU), theory.DDsmu, (S, 1.0, 100)),
            "box_rppi": (dict(mode="rppi", edges=RP, edges2=range(41)), theory.DDrppi, (40, RP)),
        }[case]
        bins["box"], arguments = side, (THREADS, *theirs, *columns)

    start = time.perf_counter()
    if counter == "tpacf":
        counts = tpacf.count(tpacf.Catalog(**points), threads=THREADS, **bins).pairs.ravel()
    else:
        counts = peer(True, *arguments, **options)["npairs"] // 2
    print(f"time\t{time.perf_counter() - start}\ts")
    np.savetxt(f"{counter}.{case}", counts, fmt="%d")


if __name__ == "__main__":
    main(*sys.argv[1:])
