"""Against the reference results of cosmodesi/pycorr, which are in the folder $PYCORR."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tpacf

FOLDER = Path(os.environ["PYCORR"])
EDGES = {
    "s": dict(edges=np.logspace(-0.5, 1, 31)),
    "smu": dict(edges=np.linspace(1, 41, 41), edges2=np.linspace(0, 1, 11)),
    "rppi": dict(edges=np.linspace(1, 41, 41), edges2=np.linspace(0, 20, 21)),
}


@pytest.mark.parametrize("weights", ["no", "individual"])
@pytest.mark.parametrize("mode", EDGES)
def test_counts_and_xi(mode, weights):
    tables = (np.loadtxt(FOLDER / "catalogs" / f"{name}_1.txt") for name in ("data", "randoms"))
    catalogs = (tpacf.Catalog(xyz=table[:, :3], weights=None if weights == "no" else table[:, -1])
                for table in tables)
    result = tpacf.correlate(*catalogs, mode=mode, **EDGES[mode])

    def read(name):
        """The last column, with a part for each sign of mu or pi."""
        path = FOLDER / f"twopoint_{mode}" / f"{name}_{weights}_weights.txt"
        values = np.loadtxt(path)[:, -1]
        if mode == "s":
            return values[None]
        negative, positive = np.hsplit(values.reshape(len(result.value), -1), 2)
        return np.array([negative[:, ::-1], positive])

    # pycorr counts a pair within one set twice.
    for name, theirs, times in (("dd", "D1D1", 2), ("dr", "D1R1", 1), ("rr", "R1R1", 2)):
        expected = read(f"counts_{theirs}").sum(axis=0)
        assert_allclose(times * result.counts[name].weighted, expected, rtol=1e-11)
        if weights == "no":
            assert_array_equal(times * result.counts[name].pairs, expected)
    # RR is the same for both signs, so xi of the absolute value is their mean.
    assert_allclose(result.value, read("correlation_function_auto1").mean(axis=0), atol=2e-10)
