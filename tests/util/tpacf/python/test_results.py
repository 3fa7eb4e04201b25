import dataclasses
import inspect
import os
import sys
import typing

import numpy as np
import pytest
from matplotlib import pyplot
from mocks import survey
from numpy.testing import assert_allclose, assert_array_equal

import tpacf

KINDS = ["counts", "counts2", "theta", "s", "smu", "multipoles", "wp"]


@pytest.fixture(scope="module")
def results():
    rng = np.random.default_rng(1)
    pair = survey(rng, 800, weights=rng.uniform(0.5, 2, 800)), survey(rng, 2000)
    smu = tpacf.correlate(*pair, mode="smu", edges=[10, 30, 50], edges2=[0, 0.2, 1], jackknife=3)
    rppi = tpacf.correlate(*pair, mode="rppi", edges=[4, 16, 64], edges2=[0, 9, 30], jackknife=3)
    return {
        "counts": tpacf.count(pair[0], mode="s", edges=[4, 16, 64]),
        "counts2": smu.counts["dr"],
        "theta": tpacf.correlate(*pair, mode="theta", edges=[0, 1, 2], jackknife=4),
        "s": tpacf.correlate(*pair, data2=pair[0], randoms2=pair[1], mode="s", edges=[0, 20, 40]),
        "smu": smu, "multipoles": smu.multipoles([2, 0]), "wp": rppi.wp(),
    }


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_is_saved_and_loaded_whole(results, tmp_path, kind):
    result, path = results[kind], tmp_path / "xi"
    path.write_text("old")
    result.save(path)
    for loaded in (tpacf.Result.load(path), type(result).load(str(path))):
        assert type(loaded) is type(result)
        np.testing.assert_equal(dataclasses.asdict(loaded), dataclasses.asdict(result))
    assert os.listdir(tmp_path) == ["xi"]


def format_1(**changes):
    """A file's arrays, as the manual describes them."""
    arrays = dict(
        tpacf_format=1, tpacf_kind="correlation", mode="rppi", edges=[1.0, 2], edges2=[0.0, 1, 3],
        value=[[4.0, 1]], error=[[1.0, 1]], samples=[[[3.0, 0]], [[5.0, 2]]], regions_id="a",
        counts=["dd"], dd_pairs=[[7, 8]], dd_weighted=[[7.5, 8.5]], dd_norm=45.0,
    ) | changes
    return {name: array for name, array in arrays.items() if array is not None}


def test_format_1_loads_also_if_compressed_or_from_another_byte_order(tmp_path):
    np.savez_compressed(tmp_path / "xi.npz", **format_1(value=np.array([[4, 1]], ">f8")))
    xi = tpacf.Correlation.load(tmp_path / "xi.npz")
    assert xi.counts["dd"].pairs.tolist() == [[7, 8]] and xi.norms == {"dd": 45}
    assert xi.wp().value.tolist() == [12] and xi.wp().error.tolist() == [6]


@pytest.mark.parametrize("changes, words", [
    (dict(tpacf_format=2), "has format 2, and this tpacf reads format 1"),
    (dict(tpacf_format=None), "no array tpacf_format"),
    (dict(tpacf_format=[1, 1]), "tpacf_format has type int64 and shape"),
    (dict(tpacf_kind="power"), "tpacf_kind is 'power'"),
    (dict(tpacf_kind="multipoles"), "mode is 'rppi'"),
    (dict(tpacf_kind="counts", pairs=[[1, 2]], weighted=[[1.0, 2]]), "holds Counts, and not Corr"),
    (dict(edges=[2.0, 1]), "edges do not rise"),
    (dict(edges2=None), "no array edges2"),
    (dict(value=[4.0, 1]), r"value has type float64 and shape \(2,\)"),
    (dict(samples=[[[1.0, 2, 3]]]), "samples has type"),
    (dict(error=[["a", "b"]]), "error has type <U1"),
    (dict(error=np.array([[None, 1]])), "Object arrays cannot be loaded"),
    (dict(dd_norm=None), "no array dd_norm"),
])
def test_refuses_a_file_that_was_changed(tmp_path, changes, words):
    np.savez(tmp_path / "xi.npz", **format_1(**changes))
    with pytest.raises(ValueError, match=f"xi.npz.*{words}"):
        tpacf.Correlation.load(tmp_path / "xi.npz")


def test_a_damaged_file_is_refused_or_gives_the_same_result(results, tmp_path, rng):
    path = tmp_path / "xi"
    results["smu"].save(path)
    whole = path.read_bytes()
    contents = [b"", b"s,xi\n", whole[:-100]]
    contents += [whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1:]
                 for at in rng.integers(len(whole), size=300)]
    refused = 0
    for content in contents:
        path.write_bytes(content)
        try:
            loaded = tpacf.Result.load(path)
        except ValueError as error:
            assert "xi is not a whole file" in str(error)
            refused += 1
        else:
            np.testing.assert_equal(dataclasses.asdict(loaded), dataclasses.asdict(results["smu"]))
    assert refused > 100


def test_a_name_that_promises_another_format_is_refused(results, tmp_path):
    (tmp_path / "galaxies.FITS").write_text("a catalogue")
    with pytest.raises(ValueError, match="cannot write .fits files"):
        results["wp"].save(tmp_path / "galaxies.FITS")
    assert (tmp_path / "galaxies.FITS").read_text() == "a catalogue"


def test_a_save_that_fails_names_the_file(results, tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere/xi"):
        results["wp"].save(tmp_path / "nowhere/xi")
    with pytest.raises(ValueError, match="not a regular file"):
        results["wp"].save(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_is_drawn_with_labels(results, kind):
    ax = results[kind].plot()
    ax.figure.canvas.draw()
    assert ax.has_data() and ax.get_xlabel() and ax.get_ylabel()


def test_curves_have_the_values_and_errors(results):
    poles = results["multipoles"]
    _, given = pyplot.subplots()
    assert poles.plot(given, power=2, label="north") is given
    assert (given.get_xlabel(), given.get_ylabel()) == ("$s$", r"$s^{2}\,\xi_\ell$")
    assert [text.get_text() for text in given.get_legend().texts] == [
        r"north, $\ell = 2$", r"north, $\ell = 0$"]
    for (line, _, (bars,)), value, error in zip(given.containers, poles.value, poles.error):
        assert_allclose(line.get_xydata().T, [[20, 40], value * [400, 1600]])
        assert_allclose(np.ptp(bars.get_segments(), axis=1)[:, 1], error * [800, 3200])


def test_a_scale_is_logarithmic_only_if_it_hides_nothing(results):
    ax = results["counts"].plot()
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert_allclose(ax.lines[0].get_xdata(), [8, 32])
    dataclasses.replace(results["wp"], value=np.array([1.0, -1])).plot(ax)
    results["counts"].plot(ax)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "linear")


def test_two_axes_give_a_map(results):
    ax = results["smu"].plot(cmap="gray")
    assert_array_equal(ax.collections[0].get_array().reshape(2, 2), results["smu"].value.T)
    assert (ax.get_xlim(), ax.get_ylim()) == ((10, 50), (0, 1))


def test_a_plot_without_matplotlib_says_so(results, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="needs matplotlib"):
        results["wp"].plot()


@pytest.mark.parametrize("name", tpacf.__all__)
def test_what_is_public_has_types_and_a_docstring(name):
    public = getattr(tpacf, name)
    assert public.__doc__ and not public.__doc__.startswith(f"{name}(")
    assert os.path.exists(os.path.join(tpacf.__path__[0], "py.typed"))
    functions = [public] if inspect.isfunction(public) else [
        function for key, function in inspect.getmembers(public, inspect.isroutine)
        if not key.startswith("_")]
    for function in functions:
        assert function.__doc__
        untyped = {*inspect.signature(function).parameters, "return"} - {"self"}
        assert not untyped - set(typing.get_type_hints(function))
