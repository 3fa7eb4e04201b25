"""Times one pair counter on a catalogue, and saves its counts in COUNTER.CATALOGUE.

usage: count_pairs.py tpacf|corrfunc|treecorr CATALOGUE MIN_ARCMIN MAX_ARCMIN BINS

Each counter has two threads. tpacf is timed as a whole process, with its start-up and its reading.
The peers are libraries, and are timed from arrays in memory.
"""

import csv
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import treecorr
from Corrfunc.mocks import DDtheta_mocks

THREADS = 2


@dataclass
class Task:
    catalogue: str
    ra: np.ndarray
    dec: np.ndarray
    low: float
    high: float
    bins: int


def with_tpacf(task: Task) -> list[int]:
    options = f"--min {task.low} --max {task.high} --bins {task.bins} --threads {THREADS}"
    command = ["tpacf", "--data", task.catalogue, *options.split()]
    table = subprocess.check_output(command, text=True)
    lines = [line for line in table.splitlines() if not line.startswith("#")]
    return [int(row["dd"]) for row in csv.DictReader(lines)]


def with_corrfunc(task: Task) -> list[int]:
    edges_deg = np.geomspace(task.low, task.high, task.bins + 1) / 60
    result = DDtheta_mocks(True, THREADS, edges_deg, task.ra, task.dec)
    return [int(twice) // 2 for twice in result["npairs"]]


def with_treecorr(task: Task) -> list[int]:
    exact = treecorr.NNCorrelation(
        min_sep=task.low, max_sep=task.high, nbins=task.bins, sep_units="arcmin", metric="Arc",
        bin_slop=0,
    )
    points = treecorr.Catalog(ra=task.ra, dec=task.dec, ra_units="deg", dec_units="deg")
    exact.process(points, num_threads=THREADS)
    return [int(pairs) for pairs in exact.npairs]


def main(counter: str, catalogue: str, low: str, high: str, bins: str) -> None:
    ra, dec = np.loadtxt(catalogue).T.copy()
    task = Task(catalogue, ra, dec, float(low), float(high), int(bins))
    count = {"tpacf": with_tpacf, "corrfunc": with_corrfunc, "treecorr": with_treecorr}[counter]
    start = time.perf_counter()
    counts = count(task)
    print(f"time\t{time.perf_counter() - start}\ts")
    np.savetxt(f"{counter}.{catalogue}", counts, fmt="%d")


if __name__ == "__main__":
    main(*sys.argv[1:])
