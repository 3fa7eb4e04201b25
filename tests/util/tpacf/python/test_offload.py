import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from mocks import survey
from numpy.testing import assert_allclose, assert_array_equal

import tpacf

LONG = dict(mode="smu", edges=np.linspace(0, 2, 500), edges2=[0, 0.3, 1], accelerators="cpu,cpu")


def children(parent):
    """The living processes that any thread of `parent` started."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, its_parent = stat.read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        if int(its_parent) == parent and state != "Z":
            found.append(int(stat.parent.name))
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_same(offloaded, own):
    assert own.pairs.sum() > 1000
    assert_array_equal(offloaded.pairs, own.pairs)
    assert_allclose(offloaded.weighted, own.weighted, rtol=1e-10)


@pytest.mark.parametrize("bins, accelerators", [
    (dict(mode="theta", edges=[0, 0.5, 2]), ["cpu", "opencl"]),
    (dict(mode="s", edges=[0, 20, 40]), "reference"),
    (dict(mode="smu", edges=[5, 20, 40], edges2=[0, 0.3, 1]), ["cpu/1", "cpu/2"]),
    (dict(mode="rppi", edges=[0, 20, 40], edges2=[0, 5, 30]), ["cpu"]),
])
def test_a_correlation_is_that_of_this_process(rng, bins, accelerators):
    data = survey(rng, 1500, weights=rng.uniform(0.5, 2, 1500))
    # The sets differ in size and in having weights, and take turns in one place of the region.
    randoms = [survey(rng, 2000), survey(rng, 3000, weights=rng.uniform(0.5, 2, 3000))]
    own = tpacf.correlate(data, randoms, **bins, jackknife=5)
    offloaded = tpacf.correlate(data, randoms, **bins, jackknife=5, accelerators=accelerators)
    for name in ("dd", "dr", "rr"):
        assert_same(offloaded.counts[name], own.counts[name])
    assert_allclose(offloaded.samples, own.samples, atol=1e-9)
    assert not children(os.getpid())


def test_a_cross_count_in_a_box_leaves_this_process_as_it_was(rng, monkeypatch):
    # The provider is found without help, and whatever libfabric was told to prefer.
    monkeypatch.delenv("FI_PROVIDER_PATH", raising=False)
    monkeypatch.setenv("FI_PROVIDER", "tcp")
    box = np.array([100, 120, 90])
    sets = [tpacf.Catalog(xyz=rng.uniform(0, 1, (size, 3)) * box) for size in (40_000, 500)]
    bins = dict(mode="rppi", edges=[1, 9, 30], edges2=[0, 4, 45], box=box, los="x")
    descriptors = os.listdir("/proc/self/fd")
    shares = []
    assert_same(tpacf.count(*sets, **bins, accelerators=["cpu"], progress=shares.append),
                tpacf.count(*sets, **bins))
    assert shares == sorted(shares) and shares[-1] == 1
    assert "libfabric" not in Path("/proc/self/maps").read_text()
    assert os.listdir("/proc/self/fd") == descriptors


def test_an_empty_catalogue_has_no_pairs():
    counts = tpacf.count(tpacf.Catalog(xyz=[]), mode="s", edges=[0, 1], accelerators="cpu")
    assert counts.pairs.tolist() == [0]


@pytest.fixture
def crowd(rng):
    return tpacf.Catalog(xyz=rng.uniform(-0.5, 0.5, (150_000, 3)))


def test_ctrl_c_stops_the_accelerators(crowd):
    started = []

    def interrupt(done):
        if done > 0 and not started:
            (host,) = children(os.getpid())
            started.extend([host, *children(host)])
            # The count can now never finish by itself.
            for accelerator in started[1:]:
                os.kill(accelerator, signal.SIGSTOP)
            os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tpacf.count(crowd, **LONG, progress=interrupt)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(started) == 3
    deadline = time.monotonic() + 30
    while any(map(is_running, started)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_death_of_the_regions_host_is_an_error(crowd):
    def kill_host(done):
        if done > 0:
            for host in children(os.getpid()):
                os.kill(host, signal.SIGKILL)

    with pytest.raises(RuntimeError, match="tpacf-offload.* has died"):
        tpacf.count(crowd, **LONG, progress=kill_host)


@pytest.mark.parametrize("arguments, kind, words", [
    (dict(accelerators=["gpu"]), ValueError, 'accelerators takes cpu, .* not "gpu"'),
    (dict(accelerators=["cpu/0"]), ValueError, "THREADS takes a whole number"),
    (dict(accelerators=["cpu"] * 9), ValueError, "at most 8"),
    (dict(accelerators=["cpu", "reference"]), ValueError, "reference engine cannot share"),
    (dict(accelerators=[]), ValueError, "pass None"),
    (dict(accelerators=True), TypeError, "names such as 'cpu'"),
    (dict(accelerators="opencl:99"), RuntimeError, "opencl:99"),
    (dict(accelerators="cpu", box=10), ValueError, "do not fit in the box"),
])
def test_refuses(arguments, kind, words):
    with pytest.raises(kind, match=words):
        tpacf.count(tpacf.Catalog(xyz=[[0, 0, 0], [1, 1, 11]]), mode="s", edges=[0, 5], **arguments)
    assert not children(os.getpid())
