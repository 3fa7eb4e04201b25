import os
import signal
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy import units
from mocks import brute_force, survey
from numpy.testing import assert_allclose, assert_array_equal

import tpacf

BOX = np.array([100, 120, 90])
MODES = [
    dict(mode="s", edges=np.geomspace(1, 45, 9)),
    dict(mode="smu", edges=[0, 7, 30, 45], edges2=np.linspace(0, 1, 8)),
    dict(mode="rppi", edges=np.linspace(2, 40, 6), edges2=[0, 1, 5, 22, 44]),
]


def check(a, b, **arguments):
    pairs, weighted = brute_force(a, b, **arguments)
    counts = tpacf.count(a, b, **arguments)
    assert pairs.sum() > 1000
    assert_array_equal(counts.pairs, pairs)
    assert_allclose(counts.weighted, weighted, rtol=1e-11)


@pytest.mark.parametrize("cross", [False, True])
@pytest.mark.parametrize("space", [{}, dict(los="y"), dict(box=BOX), dict(box=BOX, los="x")])
@pytest.mark.parametrize("bins", MODES)
def test_equals_brute_force(rng, bins, space, cross):
    a = tpacf.Catalog(xyz=rng.uniform(-0.5, 0.5, (600, 3)) * BOX, weights=rng.uniform(0, 2, 600))
    b = tpacf.Catalog(xyz=rng.uniform(-0.5, 0.5, (250, 3)) * BOX) if cross else None
    check(a, b, **bins, **space)


@pytest.mark.parametrize("cross", [False, True])
def test_angles_equal_brute_force(rng, cross):
    a = survey(rng, 600, weights=rng.uniform(0.5, 2, 600))
    check(a, survey(rng, 250) if cross else None, mode="theta", edges=[0, 0.5, 3, 10, 180])


def test_angles_may_have_a_unit(rng):
    a = survey(rng, 300)
    assert_array_equal(tpacf.count(a, mode="theta", edges=[60, 300] * units.arcmin).pairs,
                       tpacf.count(a, mode="theta", edges=[1, 5]).pairs)


def test_a_bin_has_its_lower_edge_and_the_last_has_mu_of_1():
    points = tpacf.Catalog(xyz=[[0, 0, 10], [0, 0, 11], [0, 0, 12], [0, 0, 12]])
    for los in ("z", "midpoint"):
        counts = tpacf.count(points, mode="smu", edges=[0, 1, 2], edges2=[0, 0.5, 1], los=los)
        assert counts.pairs.tolist() == [[1, 0], [0, 3]]


@pytest.mark.parametrize("mode", ["s", "theta"])
def test_an_empty_catalogue_has_no_pairs(rng, mode):
    empty = tpacf.Catalog(xyz=[])
    for catalogs in ([empty], [empty, survey(rng, 5)], [survey(rng, 5), empty], [survey(rng, 1)]):
        assert tpacf.count(*catalogs, mode=mode, edges=[0, 1, 99]).pairs.tolist() == [0, 0]


@pytest.mark.parametrize("arguments, words", [
    (dict(mode="xi"), "mode must be one of"),
    (dict(edges=[1]), "at least 2 edges"),
    (dict(edges=[1, 3, 3]), "must rise, but 3 follows 3"),
    (dict(edges=[-1, 1]), "must be from 0"),
    (dict(edges=[0, np.inf]), r"edges\[1\] is inf"),
    (dict(edges=[1e-200, 1]), "the least above 0"),
    (dict(edges=np.arange(10_002)), "10001 bins, and the limit is 10000"),
    (dict(mode="rppi", edges=np.arange(2001), edges2=np.arange(2001)), "2000 by 2000 bins"),
    (dict(edges2=[0, 1]), "takes no edges2"),
    (dict(mode="smu"), "needs edges2, the edges of mu"),
    (dict(mode="smu", edges2=[-1, 0, 1]), "edges of mu must be from 0 to 1"),
    (dict(box=[20, 9.9, 20]), "s reaches 5, which is past half the box: its side along y"),
    (dict(mode="rppi", edges2=[0, 11], box=[20, 40, 40], los="x"), "pi reaches 11"),
    (dict(mode="smu", edges2=[0, 1], box=20, los="midpoint"), "must be x, y or z"),
    (dict(box=10), "do not fit in the box: z runs from 0 to 11"),
    (dict(box=0), "sides must be above 0"),
    (dict(box=[20, 20]), "one side or three"),
    (dict(los="w"), "los must be one of"),
    (dict(threads=0), "threads must be from 1"),
    (dict(edges=[1, 2] * units.kpc, box=20 * units.Mpc), "some lengths are in kpc and some in Mpc"),
    (dict(edges=[1, 2] * units.deg), "edges is in deg, which is not a unit of length"),
    (dict(mode="theta"), "point 0 is at the origin"),
    (dict(mode="theta", edges=[1, 200]), "from 0 to 180"),
    (dict(mode="theta", edges=[2, 1]), "must rise"),
    (dict(mode="theta", box=20), "takes no box"),
])
def test_refuses(arguments, words):
    points = tpacf.Catalog(xyz=[[0, 0, 0], [1, 1, 11]])
    with pytest.raises(ValueError, match=words):
        tpacf.count(points, **dict(mode="s", edges=[0, 5]) | arguments)


def test_refuses_what_has_no_positions():
    with pytest.raises(ValueError, match="needs distances"):
        tpacf.count(tpacf.Catalog(ra=[10], dec=[20]), mode="s", edges=[0, 1])
    with pytest.raises(TypeError, match="tpacf.Catalog, not ndarray"):
        tpacf.count(np.zeros((2, 3)), mode="s", edges=[0, 1])


@pytest.mark.parametrize("bins", [
    dict(mode="smu", edges=np.linspace(0, 2, 500), edges2=[0, 0.3, 1]),
    dict(mode="theta", edges=np.linspace(0, 180, 10_000)),
])
def test_ctrl_c_stops_a_count_that_would_take_many_minutes(rng, bins):
    points = tpacf.Catalog(xyz=rng.uniform(-0.5, 0.5, (2_000_000, 3)))
    threads = threading.active_count()
    calls = []

    # That this is called during the count shows that the count does not hold the GIL.
    def interrupt(done):
        calls.append(done)
        if len(calls) == 5:
            os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tpacf.count(points, **bins, threads=2, progress=interrupt)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert calls[-1] < 1
    assert threading.active_count() == threads


def test_progress_rises_and_ends_at_1(rng):
    points = tpacf.Catalog(xyz=rng.uniform(0, 1, (300_000, 3)))

    def stop_once_begun(done):
        if done > 0:
            raise InterruptedError(done)

    with pytest.raises(InterruptedError) as raised:
        tpacf.count(points, mode="s", edges=[0, 2], threads=1, progress=stop_once_begun)
    assert raised.value.args[0] < 1
    calls = []
    tpacf.count(points, mode="s", edges=[0, 0.01], progress=calls.append)
    assert calls[-1] == 1


@pytest.mark.parametrize("progress, notebook, shown", [
    (None, False, False), (None, True, True), (True, False, True), (False, True, False),
])
def test_progress_is_shown_if_somebody_watches(monkeypatch, capsys, progress, notebook, shown):
    points = tpacf.Catalog(xyz=np.eye(3))
    seconds = iter(range(0, 10_000, 2))
    monkeypatch.setattr(tpacf._progress, "time", types.SimpleNamespace(monotonic=seconds.__next__))
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    tpacf.count(points, mode="s", edges=[0, 2], progress=progress)
    output = capsys.readouterr().err
    assert output.endswith("\rtpacf: 100%\n") if shown else output == ""


def test_threads_may_count_at_once(rng):
    catalogs = [tpacf.Catalog(xyz=rng.uniform(0, 50, (5000, 3))) for _ in range(4)]

    def pairs(catalog):
        return tpacf.count(catalog, **MODES[1]).pairs

    with ThreadPoolExecutor(4) as executor:
        assert_array_equal(list(executor.map(pairs, catalogs)), list(map(pairs, catalogs)))


def test_a_measurement_loads_nothing_but_numpy_and_its_own_library():
    script = """if True:
        import sys, tpacf
        points = tpacf.Catalog(ra=[10, 11], dec=[20, 21], redshift=[1, 1],
                               cosmology=tpacf.Cosmology(0.3))
        assert tpacf.count(points, mode="s", edges=[0, 99]).pairs.tolist() == [1]
        print(open("/proc/self/maps").read(), *sys.modules)"""
    loaded = subprocess.check_output([sys.executable, "-B", "-c", script], text=True)
    assert "libhwy" in loaded and " numpy " in loaded
    for name in ("libfabric", "libOpenCL", "libmpi", " astropy", " matplotlib", " pandas"):
        assert name not in loaded
