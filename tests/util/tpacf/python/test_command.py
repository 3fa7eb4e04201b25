"""The command in three dimensions, against the module, which other tests hold to a brute force."""

import subprocess

import numpy as np
import pytest
from astropy.cosmology import w0waCDM
from astropy.table import Table
from numpy.testing import assert_allclose, assert_array_equal

import tpacf

SIDES = (100.0, 80.0, 120.0)
FIRST = ["--linear", "--bins", 4, "--max", 20]
SECOND = {"s": [], "smu": ["--mu-bins", 5], "rppi": ["--pi-max", 24, "--pi-bins", 3]}
EDGES2 = {"s": None, "smu": [0, 0.2, 0.4, 0.6, 0.8, 1], "rppi": [0, 8, 16, 24]}
SUMMARY = {"smu": "--multipoles", "rppi": "--wp"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    subprocess.run(["tpacf", *map(str, arguments), "-o", "xi.ecsv"], check=True)
    return Table.read("xi.ecsv")


def survey(name, seed, size):
    rng = np.random.default_rng(seed)
    table = Table(dict(ra=rng.uniform(10, 16, size), dec=rng.uniform(20, 25, size),
                       r=rng.uniform(600, 680, size), w=rng.uniform(0.5, 1.5, size)))
    table.write(name)
    return tpacf.Catalog(ra=table["ra"], dec=table["dec"], distance=table["r"], weights=table["w"])


def box(name, seed, size):
    rng = np.random.default_rng(seed)
    table = Table((rng.uniform(size=(size, 3)) - 0.5) * SIDES, names=list("xyz"))
    table["w"] = rng.uniform(0.5, 1.5, size)
    table.write(name)
    return tpacf.Catalog(xyz=table["x", "y", "z"], weights=table["w"])


def assert_same_estimate(table, symbol, expected):
    close = dict(rtol=1e-8, atol=1e-10, equal_nan=False)
    assert_allclose(table[symbol], expected.value.ravel(), **close)
    assert_allclose(table[f"{symbol}_err"], expected.error.ravel(), **close)
    for region, sample in enumerate(expected.samples, 1):
        assert_allclose(table[f"{symbol}_without_{region}"], sample.ravel(), **close)


def compare(mode, options, *catalogs, **arguments):
    """Runs both with a jackknife, and compares all that the command writes."""
    files = ["--covariance", "xi.csv"]
    if mode in SUMMARY:
        files += [SUMMARY[mode], "summary.ecsv", f"{SUMMARY[mode]}-covariance", "summary.csv"]
    table = command("--mode", mode, *FIRST, *SECOND[mode], "--weight", "w", "--jackknife", 12,
                    *files, *options)
    expected = tpacf.correlate(*catalogs, mode=mode, edges=[0, 5, 10, 15, 20],
                               edges2=EDGES2[mode], jackknife=12, **arguments)

    assert {"dd", "dr", "rd", "rr"} & set(table.colnames) == set(expected.counts)
    for name, counts in expected.counts.items():
        assert_array_equal(table[name], counts.pairs.ravel())
        assert_allclose(table[f"{name}_weighted"], counts.weighted.ravel(), rtol=1e-10)
    assert_same_estimate(table, "xi", expected)
    assert_allclose(np.loadtxt("xi.csv", delimiter=","), expected.covariance, rtol=1e-6)
    if mode in SUMMARY:
        summary = expected.multipoles() if mode == "smu" else expected.wp()
        assert_same_estimate(Table.read("summary.ecsv"), "xi" if mode == "smu" else "wp", summary)
        assert_allclose(np.loadtxt("summary.csv", delimiter=","), summary.covariance, rtol=1e-6)
    return table


@pytest.mark.parametrize("mode", SECOND)
def test_a_survey(mode):
    compare(mode, ["--data", "d.csv", "--randoms", "r1.csv", "r2.csv", "--distance", "r"],
            survey("d.csv", 1, 900), [survey("r1.csv", 2, 1500), survey("r2.csv", 3, 1200)])


def test_surveys_that_share_points_are_crossed():
    data, randoms = survey("d.csv", 1, 900), survey("r.csv", 2, 1500)
    compare("smu", ["--data", "d.csv", "--randoms", "r.csv", "--data2", "d.csv", "--randoms2",
                    "r2.csv", "--distance", "r"],
            data, randoms, data2=data, randoms2=survey("r2.csv", 3, 1200))


@pytest.mark.parametrize("side", ["randoms", "randoms2"])
@pytest.mark.parametrize("make, options, arguments", [
    (survey, ["--distance", "r"], {}), (box, ["--box", "100,80,120"], dict(box=SIDES)),
], ids=["survey", "box"])
def test_a_cross_correlation_with_randoms_on_one_side(side, make, options, arguments):
    compare("s", ["--data", "a.csv", "--data2", "b.csv", f"--{side}", "r.csv", *options],
            make("a.csv", 1, 900), data2=make("b.csv", 2, 700), **{side: make("r.csv", 3, 1500)},
            **arguments)


@pytest.mark.parametrize("mode", SECOND)
def test_a_box_without_randoms(mode):
    table = compare(mode, ["--data", "d.csv", "--box", "100,80,120", "--los", "y"],
                    box("d.csv", 1, 2000), box=SIDES, los="y")
    assert table.meta["xi"] == "(dd_weighted/dd_norm) / (volume/volume_norm) - 1"
    shares = table["volume"] / table.meta["volume_norm"]
    assert_allclose(table["dd_weighted"] / table.meta["dd_norm"] / shares - 1, table["xi"],
                    atol=1e-12)


def test_boxes_are_crossed_with_randoms_and_without():
    one, two = box("a.csv", 1, 1500), box("b.csv", 2, 1000)
    options = ["--data", "a.csv", "--data2", "b.csv", "--box", "100,80,120"]
    compare("rppi", options, one, data2=two, box=SIDES)
    compare("rppi", [*options, "--randoms", "r.csv", "--randoms2", "r2.csv"],
            one, box("r.csv", 3, 2000), data2=two, randoms2=box("r2.csv", 4, 2000), box=SIDES)


def test_redshifts_are_at_astropys_distances():
    rng = np.random.default_rng(5)
    table = Table(dict(RA=rng.uniform(10, 12, 800), DEC=rng.uniform(20, 22, 800),
                       Z=rng.uniform(0.9, 0.93, 800)))
    table.write("d.csv")
    counted = command("--data", "d.csv", "--mode", "s", *FIRST, "--redshift", "z", "--cosmology",
                      "omega_m=0.3,omega_k=0.05,w0=-0.9,wa=0.2,h=0.7")
    cosmology = w0waCDM(H0=70, Om0=0.3, Ode0=0.65, w0=-0.9, wa=0.2)
    catalog = tpacf.Catalog(ra=table["RA"], dec=table["DEC"],
                            distance=cosmology.comoving_distance(table["Z"]))
    assert_array_equal(counted["dd"], tpacf.count(catalog, mode="s", edges=range(0, 21, 5)).pairs)
    assert counted["s_max"].unit == "Mpc"


def test_rows_name_their_bins():
    box("d.csv", 1, 500)
    np.savetxt("mu.txt", [0, 0.25, 1])
    table = command("--data", "d.csv", "--mode", "smu", "--box", "100,80,120", "--min", 2, "--max",
                    32, "--bins", 2, "--edges2", "mu.txt", "--ells", "0,6",
                    "--multipoles", "l.ecsv")
    assert table["s_min", "s_max", "mu_min", "mu_max"].as_array().tolist() == [
        (2, 8, 0, 0.25), (2, 8, 0.25, 1), (8, 32, 0, 0.25), (8, 32, 0.25, 1)]
    poles = Table.read("l.ecsv")
    assert poles.colnames == ["ell", "s_min", "s_max", "xi"]
    assert poles["ell", "s_min"].as_array().tolist() == [(0, 2), (0, 8), (6, 2), (6, 8)]
