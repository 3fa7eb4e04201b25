import subprocess

import numpy as np
import pytest
from astropy.table import Table
from mocks import brute_force, survey
from numpy.polynomial import Legendre
from numpy.testing import assert_allclose, assert_array_equal

import tpacf

S = dict(mode="s", edges=[0, 20, 40, 60])
SMU = dict(mode="smu", edges=[10, 35, 60], edges2=[0, 0.2, 0.7, 1])


def part(catalog, rows, **more):
    weights = None if catalog.weights is None else catalog.weights[rows]
    return tpacf.Catalog(xyz=catalog.xyz[rows], weights=weights, **more)


@pytest.fixture
def pair(rng):
    return survey(rng, 1500, weights=rng.uniform(0.5, 2, 1500)), survey(rng, 4000)


def test_recovers_the_known_xi_of_a_mock(rng):
    # Thomas's process: Gaussian clumps, here drawn out along z. A pair in one clump is separated
    # by a Gaussian of twice the variance, and xi is its density over that of the clumps.
    side, clumps, size, widths = 400, 20_000, 200_000, np.array([2.0, 2.0, 3.0])
    xyz = rng.uniform(0, side, (clumps, 3))[rng.integers(clumps, size=size)]
    data = tpacf.Catalog(xyz=(xyz + widths * rng.normal(size=(size, 3))) % side)
    peak = side**3 / clumps / np.prod(np.sqrt(4 * np.pi) * widths)

    rp = np.array([0.5, 2, 4, 6])
    result = tpacf.correlate(data, mode="rppi", edges=rp, edges2=[0, 2, 7, 20], box=side)
    expected = side**3 / clumps * -np.diff(np.exp(-rp**2 / 16)) / (np.pi * np.diff(rp**2))
    assert_allclose(result.wp().value, expected, rtol=0.03)

    s, mu = np.linspace(3, 6, 301)[:, None], np.linspace(0, 1, 1001)
    xi = peak * np.exp(-s**2 * ((1 - mu**2) / 16 + mu**2 / 36))
    xi = np.average(xi, axis=0, weights=s[:, 0]**2)
    expected = [(2 * ell + 1) * np.mean(xi * Legendre.basis(ell)(mu)) for ell in (0, 2)]
    result = tpacf.correlate(data, mode="smu", edges=[3, 6], edges2=mu[::20], box=side)
    assert_allclose(result.multipoles([0, 2]).value[:, 0], expected, rtol=0.03)
    result = tpacf.correlate(data, mode="s", edges=[3, 6], box=side)
    assert_allclose(result.value, expected[0], rtol=0.03)
    assert list(result.counts) == ["dd"] and np.isnan(result.error).all()


@pytest.mark.parametrize("box", [None, 400])
def test_a_simple_jackknife_equals_counting_without_each_region(rng, pair, box):
    if box:
        pair = [tpacf.Catalog(xyz=rng.uniform(0, box, (size, 3))) for size in (1500, 3000)]
    regions = tpacf.Regions(pair[1], 6, on_sky=not box)
    result = tpacf.correlate(*pair, **SMU, box=box, jackknife=6, cross_pairs="simple")
    assert result.regions_id == regions.id
    assert np.ptp(np.bincount(regions.of(pair[1]))) <= 2
    again = [tpacf.correlate(*(part(c, regions.of(c) != k) for c in pair), **SMU, box=box,
                             check_footprints=False) for k in range(6)]
    assert_allclose(result.samples, [one.value for one in again], atol=1e-10)
    for estimate, values in ((result, [one.value for one in again]),
                             (result.multipoles(), [one.multipoles().value for one in again])):
        away = (values - np.mean(values, axis=0)).reshape(6, -1)
        assert_allclose(estimate.covariance, 5 / 6 * away.T @ away, atol=1e-12)
        assert_allclose(estimate.error.ravel()**2, np.diag(estimate.covariance))


def test_a_boxs_jackknife_without_randoms_gives_the_scatter_of_many_mocks(rng):
    # A point has up to 130 neighbours in a bin. Without DR, those errors are several times larger.
    poles = [
        tpacf.correlate(tpacf.Catalog(xyz=rng.uniform(0, 400, (8000, 3))), mode="smu", box=400,
                        edges=[2, 10, 30, 50, 72], edges2=[0, 0.3, 0.6, 1], jackknife=27,
                        threads=1).multipoles([0, 2]) for _ in range(120)
    ]
    errors = np.sqrt(np.mean([one.error**2 for one in poles], axis=0))
    ratios = errors / np.std([one.value for one in poles], axis=0, ddof=1)
    assert_allclose(ratios, 1, atol=0.25)
    assert_allclose(ratios.mean(), 1, atol=0.1)


@pytest.mark.parametrize("cross", [False, True])
def test_a_boxs_jackknife_without_randoms_is_that_with_many(rng, cross):
    box = np.array([200, 300, 130])
    data, data2, randoms = (
        tpacf.Catalog(xyz=rng.uniform(-0.5, 0.5, (size, 3)) * box, weights=rng.uniform(1, 2, size))
        for size in (2000, 1500, 100_000))
    bins = dict(mode="rppi", edges=[3, 12, 22], edges2=[0, 10, 20], box=box, los="y",
                data2=data2 if cross else None)
    alone = tpacf.correlate(data, **bins, jackknife=24)
    many = tpacf.correlate(data, randoms, randoms2=randoms if cross else None, **bins,
                           jackknife=tpacf.Regions.in_box(box, 24))
    assert alone.regions_id == many.regions_id and list(alone.counts) == ["dd"]
    assert_allclose(alone.value, tpacf.correlate(data, **bins).value, atol=1e-12)
    assert_allclose(alone.error, many.error, rtol=0.2)
    for ours, theirs in zip(alone.samples.reshape(24, -1).T, many.samples.reshape(24, -1).T):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.9


def test_w_theta_and_its_errors_are_the_commands(rng, tmp_path):
    tables = [Table(dict(ra=rng.uniform(10, 16, size), dec=rng.uniform(20, 24, size),
                         w=rng.uniform(0.5, 2, size))) for size in (1000, 2000, 2500)]
    for table, name in zip(tables, "dab"):
        table.write(tmp_path / f"{name}.csv")
    options = "--min 0 --max 1 --bins 4 --linear --unit deg --jackknife 8 --weight w -o w.ecsv"
    subprocess.run(f"tpacf --data d.csv --randoms a.csv b.csv {options}".split(), check=True,
                   cwd=tmp_path)
    expected = Table.read(tmp_path / "w.ecsv")
    data, *randoms = (tpacf.Catalog(ra=t["ra"], dec=t["dec"], weights=t["w"]) for t in tables)
    result = tpacf.correlate(data, randoms, mode="theta", edges=np.linspace(0, 1, 5), jackknife=8)
    for name in ("dd", "dr", "rr"):
        assert_array_equal(result.counts[name].pairs, expected[name])
    assert_allclose(result.value, expected["w"], rtol=1e-8)
    assert_allclose(result.error, expected["w_err"], rtol=1e-8)


def test_a_catalogue_crossed_with_itself_has_its_own_dd_and_rr(pair):
    auto = tpacf.correlate(*pair, **S, jackknife=5)
    cross = tpacf.correlate(*pair, data2=pair[0], randoms2=pair[1], **S, jackknife=5)
    assert_array_equal(cross.counts["dd"].pairs, 2 * auto.counts["dd"].pairs)
    assert_allclose(cross.value, auto.value, atol=1e-10)
    assert_allclose(cross.samples, auto.samples, atol=1e-10)


@pytest.mark.parametrize("side", ["randoms", "randoms2"])
def test_randoms_for_one_catalogue_of_two_give_davis_and_peebles_estimate(rng, pair, side):
    (own, randoms), other = pair, survey(rng, 700, ra=(155, 165))
    data, data2 = (own, other) if side == "randoms" else (other, own)
    result = tpacf.correlate(data, data2=data2, **{side: randoms}, **S, jackknife=5)
    dd, dr = (brute_force(one, other, **S)[1] for one in pair)
    assert list(result.counts) == ["dd", "dr"] and np.isfinite(result.error).all()
    assert_allclose(result.value, (dd / own.weights.sum()) / (dr / len(randoms)) - 1, atol=1e-12)
    with pytest.raises(ValueError, match=f"distance runs .* in {side}"):
        tpacf.correlate(data, data2=data2, **{side: survey(rng, 4000, distance=(630, 770))}, **S)


def test_catalogues_may_bring_their_regions(pair):
    regions = tpacf.Regions(pair[1], 4)
    names = np.array(["a", "b", "c", "d"])
    named = [part(c, slice(None), regions=names[regions.of(c)]) for c in pair]
    assert_allclose(tpacf.correlate(*named, **S).samples,
                    tpacf.correlate(*pair, **S, jackknife=regions).samples, atol=1e-12)
    with pytest.raises(ValueError, match="all of them need regions"):
        tpacf.correlate(named[0], pair[1], **S)
    with pytest.raises(ValueError, match="either jackknife"):
        tpacf.correlate(*named, **S, jackknife=4)
    swapped = part(pair[0], slice(None), regions=names[3 - regions.of(pair[0])])
    with pytest.raises(ValueError, match="regions in different places"):
        tpacf.correlate(swapped, named[1], **S)


def test_shells_that_share_regions_have_a_joint_covariance(pair):
    regions = tpacf.Regions(pair[1], 10)
    shells = [[part(c, (np.linalg.norm(c.xyz, axis=1) < 1000) == near) for c in pair]
              for near in (True, False)]
    near, far = (tpacf.correlate(*shell, **S, jackknife=regions) for shell in shells)
    joint = tpacf.covariance(near, far)
    assert_allclose(joint[3:, 3:], far.covariance)
    assert_allclose(joint[0, 5], np.cov(near.samples[:, 0], far.samples[:, 2])[0, 1] * 81 / 10)
    with pytest.raises(ValueError, match="different regions"):
        tpacf.covariance(near, tpacf.correlate(*shells[1], **S, jackknife=10))
    with pytest.raises(ValueError, match="needs a jackknife"):
        tpacf.correlate(*pair, **S).covariance


def test_refuses_regions_that_were_made_for_another_volume(rng, pair):
    elsewhere = tpacf.Regions(survey(rng, 3000, ra=(110, 152)), 30)
    with pytest.raises(ValueError, match="fill only about [23] of the 30.*check_footprints=False"):
        tpacf.correlate(*pair, **S, jackknife=elsewhere)
    unchecked = tpacf.correlate(*pair, **S, jackknife=elsewhere, check_footprints=False)
    assert len(unchecked.samples) == 30
    cubes = [tpacf.Catalog(xyz=rng.uniform(0, 200, (2000, 3))) for _ in range(2)]
    with pytest.raises(ValueError, match="fill only about 8 of the 64"):
        tpacf.correlate(*cubes, **S, box=200, jackknife=tpacf.Regions.in_box(400, 64))


def test_regions_need_only_fit_one_of_two_catalogues(rng, pair):
    small = [survey(rng, size, ra=(150, 155)) for size in (500, 1000)]
    result = tpacf.correlate(*small, data2=pair[0], randoms2=pair[1], **S,
                             jackknife=tpacf.Regions(pair[1], 16))
    assert np.isfinite(result.error).all()


def test_refuses_a_covariance_that_would_fill_the_memory(pair):
    result = tpacf.correlate(*pair, mode="smu", edges=np.linspace(0, 9, 202),
                             edges2=np.linspace(0, 1, 101), jackknife=2)
    with pytest.raises(ValueError, match="20100 rows, and the limit is 20000"):
        result.covariance


def test_a_bin_without_pairs_is_nan(pair):
    result = tpacf.correlate(*pair, **SMU | dict(edges=[0, 1e-6, 50]), jackknife=4)
    for estimate in (result, result.multipoles([0])):
        empty = np.isnan(estimate.value.ravel())
        assert empty.tolist() == [True] * (len(empty) // 2) + [False] * (len(empty) // 2)
        assert_array_equal(np.isnan(estimate.error.ravel()), empty)
        assert_array_equal(np.isnan(estimate.covariance), empty | empty[:, None])


@pytest.mark.parametrize("wrong, words", [
    (dict(ra=(160, 180)), "of data lies where randoms has no randoms"),
    (dict(ra=(150, 190)), "of randoms lies where data has no data"),
    (dict(distance=(630, 770)), "distance runs from 9.* in data, but from 63"),
    (dict(distance=(900, 1200)), "distance runs"),
])
def test_refuses_randoms_of_another_volume(rng, pair, wrong, words):
    randoms = survey(rng, 4000, **wrong)
    with pytest.raises(ValueError, match=f"{words}[^-]*check_footprints=False"):
        tpacf.correlate(pair[0], randoms, **S)
    assert np.isfinite(tpacf.correlate(pair[0], randoms, **S, check_footprints=False).value).all()


def test_refuses_a_volume_that_is_a_little_too_large(rng):
    # These would raise xi by 0.07 and by 0.02.
    data = tpacf.Catalog(xyz=rng.uniform(0, 1000, (20_000, 3)))
    with pytest.raises(ValueError, match="does not fill the box"):
        tpacf.correlate(data, **S, box=1024)
    with pytest.raises(ValueError, match="distance runs"):
        tpacf.correlate(survey(rng, 10_000), survey(rng, 10_000, distance=(900, 1105)), **S)


@pytest.mark.parametrize("clumps", [200, 1000, 5000])
def test_voids_at_the_rim_are_not_taken_for_a_larger_volume(rng, clumps):
    randoms = tpacf.Catalog(xyz=rng.uniform(0, 1000, (5000, 3)))
    for _ in range(10):
        centres = rng.uniform(0, 1000, (clumps, 3))[rng.integers(clumps, size=10_000)]
        data = tpacf.Catalog(xyz=(centres + rng.normal(0, 0.05, centres.shape)) % 1000)
        for sets in (None, randoms):
            assert np.isfinite(tpacf.correlate(data, sets, mode="s", edges=[5, 20], box=1000).value)


def test_a_lattice_fills_its_box():
    lattice = tpacf.Catalog(xyz=np.indices((32, 32, 32)).reshape(3, -1).T)
    result = tpacf.correlate(lattice, mode="s", edges=[0, 1.1], box=32)
    assert_allclose(result.value + 1, 6 / (4 / 3 * np.pi * 1.1**3), rtol=1e-4)


@pytest.mark.parametrize("arguments, words", [
    (dict(), "needs randoms, or else a periodic box"),
    (dict(box=300), "data does not fill the box"),
    (dict(box=200, jackknife=tpacf.Regions.in_box(400, 8)), "in_box of the same box"),
    (dict(box=200, jackknife=tpacf.Regions(tpacf.Catalog(xyz=np.eye(3)), 2)), "in_box"),
    (dict(randoms=True, jackknife=1), "from 2 to 10000 regions"),
    (dict(randoms=True, jackknife=5000), "too few to make 5000 regions"),
    (dict(randoms=True, jackknife=600, edges=np.arange(10_000)), "9999 bins in each of 600"),
    (dict(data2=True), "needs randoms, or else a periodic box"),
    (dict(box=150), "x runs from 0.* to 199.* in data, and the side is 150"),
    (dict(box=200, randoms=[tpacf.Catalog(xyz=[[x, 9, 9]]) for x in (9, -9)],
          check_footprints=False), r"from -9 to -9 in randoms\[1\] but from 0.* in the rest"),
    (dict(randoms=True, randoms2=True), "randoms2 needs data2"),
    (dict(randoms=tpacf.Catalog(xyz=[])), "randoms has 0 points"),
    (dict(randoms=tpacf.Catalog(xyz=[[1, 2, 3]]), check_footprints=False), "rr pairs of randoms"),
])
def test_refuses(rng, arguments, words):
    data = tpacf.Catalog(xyz=rng.uniform(0, 200, (1000, 3)))
    arguments = {name: data if value is True else value for name, value in arguments.items()}
    with pytest.raises(ValueError, match=words):
        tpacf.correlate(data, **S | arguments)


def test_projections_refuse_bins_that_leave_out_part_of_the_integral(pair):
    with pytest.raises(ValueError, match="mu from 0 to 1"):
        tpacf.correlate(*pair, **SMU | dict(edges2=[0, 0.9])).multipoles()
    with pytest.raises(ValueError, match="pi from 0"):
        tpacf.correlate(*pair, mode="rppi", edges=[1, 9], edges2=[5, 9]).wp()
    for ell in (1, -2, 102):
        with pytest.raises(ValueError, match="must be even"):
            tpacf.correlate(*pair, **SMU).multipoles([ell])
    with pytest.raises(ValueError, match=r"wp\(\) needs mode 'rppi'"):
        tpacf.correlate(*pair, **SMU).wp()
