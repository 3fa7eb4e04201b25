import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.cosmology import FlatLambdaCDM, Planck18, w0waCDM
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose, assert_array_equal

from tpacf import Catalog, Cosmology

RA, DEC = [10, 200, 90], [0, -45, 60]
XYZ = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize("xyz", [
    XYZ.tolist(), XYZ.astype(">f4"), XYZ.astype(np.uint8), XYZ.astype(np.longdouble),
    np.asfortranarray(XYZ), np.repeat(XYZ, 2, axis=1)[:, ::2], np.ma.array(XYZ, mask=False),
    pd.DataFrame(XYZ), pd.DataFrame(XYZ).astype("Float64"), Table(XYZ), XYZ * units.Mpc,
    QTable(list(XYZ.T * units.Mpc)), np.rec.fromarrays(XYZ.T),
    np.ascontiguousarray(XYZ[::-1, ::-1])[::-1, ::-1], pd.DataFrame(XYZ, columns=list("XYZ")),
    Table(XYZ, names=list("xyz"), units=["Mpc/h"] * 3), Table(XYZ, units=["h^-1 cMpc"] * 3),
], ids=lambda xyz: type(xyz).__name__)
def test_takes_any_array_or_table(xyz):
    assert_array_equal(Catalog(xyz=xyz).xyz, XYZ)


def test_copies_what_it_is_given():
    ra, xyz = np.array(RA, float), XYZ.copy()
    Catalog(ra=ra, dec=DEC)
    catalog = Catalog(xyz=xyz)
    xyz += 1
    assert ra.tolist() == RA
    assert_array_equal(catalog.xyz, XYZ)


def test_angles_are_in_their_own_unit():
    expected = Catalog(ra=RA, dec=DEC).xyz
    assert_allclose(expected[2], [0, 0.5, 0.75**0.5], atol=1e-15)
    table = Table([np.radians(RA), np.multiply(DEC, 60)], units=["rad", "arcmin"])
    for catalog in (
        Catalog(ra=table["col0"], dec=table["col1"]),
        Catalog(ra=np.radians(RA), dec=np.radians(DEC), angle_unit="rad"),
        Catalog(ra=np.divide(RA, 15) * units.hourangle, dec=pd.Series(DEC, index=[7, 3, 5])),
    ):
        assert_allclose(catalog.xyz, expected, atol=1e-15)


@pytest.mark.parametrize("cosmology", [
    Planck18, FlatLambdaCDM(100, 0.31), w0waCDM(70, 0.3, 0.6, w0=-0.8, wa=-0.6),
])
def test_distances_are_the_cosmologys(cosmology):
    redshift = np.array([1e-7, 1e-4, 0.03, 0.57, 2.3, 20])
    catalog = Catalog(ra=np.zeros(6), dec=np.zeros(6), redshift=redshift, cosmology=cosmology)
    assert_allclose(catalog.xyz[:, 0], cosmology.comoving_distance(redshift).value, rtol=1e-8)
    assert catalog.unit == units.Mpc


@pytest.mark.parametrize("stated", [
    Cosmology(0.31), Cosmology(1), Cosmology(0.3, omega_k=0.1, w0=-0.8, wa=-0.6, h=0.7),
    Cosmology(0.25, omega_k=-0.2, w0=-1.4, wa=0.9),
])
def test_a_stated_cosmology_agrees_with_astropy(stated):
    theirs = w0waCDM(100 * stated.h, stated.omega_m, 1 - stated.omega_m - stated.omega_k,
                     w0=stated.w0, wa=stated.wa)
    redshift = np.array([1e-9, 1e-7, 1e-4, 0.03, 0.57, 2.3, 20])
    expected = theirs.comoving_distance(redshift).value
    assert stated.comoving_distance(0) == 0
    catalog = Catalog(ra=np.zeros(7), dec=np.zeros(7), redshift=redshift, cosmology=stated)
    assert_allclose(catalog.xyz[:, 0], expected, rtol=1e-9)
    assert_allclose(stated.comoving_distance(0.57), expected[4], rtol=1e-9)


@pytest.mark.parametrize("parameters, words", [
    (dict(omega_m=31), "omega_m must be from 0 to 2, and is 31"),
    (dict(omega_m=0.3, h=70), r"h \(H0 / 100\) must be"),
    (dict(omega_m=np.nan), "must be finite"),
    (dict(omega_m=0.05, omega_k=-0.9), "no redshift above"),
])
def test_refuses_a_cosmology(parameters, words):
    with pytest.raises(ValueError, match=words):
        Cosmology(**parameters)


def test_a_cosmology_that_is_a_short_table_gives_its_own_distances():
    class Tabulated:
        def comoving_distance(self, redshift):
            return np.interp(redshift, [0, 0.5, 1], [0, 1300, 2300])

    catalog = Catalog(ra=[0, 0], dec=[0, 0], redshift=[0.25, 0.75], cosmology=Tabulated())
    assert catalog.xyz[:, 0].tolist() == [650, 1800]


@pytest.mark.parametrize("table", [Table, QTable, pd.DataFrame])
def test_takes_the_columns_of_a_table_that_was_cut(table):
    columns = dict(ra=np.float32(RA), dec=np.int16(DEC), z=[0.1, 0.2, 0.3], w=[1, 2, 3],
                   field=["N", "S", "N"])
    rows = table(columns)
    rows = rows[rows["w"] > 1]
    got, expected = (
        Catalog(ra=source["ra"], dec=source["dec"], redshift=source["z"], weights=source["w"],
                regions=source["field"], cosmology=Cosmology(0.3))
        for source in (rows, {name: list(values[1:]) for name, values in columns.items()}))
    np.testing.assert_equal(vars(got), vars(expected))


@pytest.mark.parametrize("regions, expected", [
    ([2.0, 1.0, 2.0], [2, 1, 2]),
    (np.array([b"N ", b"S", b"N"]), ["N", "S", "N"]),
    (pd.Series(["N", "S", "N"], dtype="category"), ["N", "S", "N"]),
])
def test_regions_are_numbers_or_names(regions, expected):
    assert Catalog(ra=RA, dec=DEC, regions=regions).regions.tolist() == expected


@pytest.mark.parametrize("arguments, words", [
    (dict(dec=None), "both ra and dec"),
    (dict(xyz=XYZ), "either xyz"),
    (dict(ra=None, dec=None, xyz=XYZ.T), r"its shape is \(3, 4\)"),
    (dict(ra=None, dec=None, xyz=[[0, 1e31, 0]]), r"xyz\[0, 1\] is 1e\+31"),
    (dict(ra=None, dec=None, xyz=XYZ * units.deg), "xyz is in deg, which is not a unit of length"),
    (dict(ra=None, dec=None, xyz=Table(XYZ, units=["rad"] * 3)), "col0 is in rad"),
    (dict(ra=None, dec=None, xyz=Table(XYZ, names=["RA", "DEC", "Z"])), "angles as ra and dec"),
    (dict(ra=None, dec=None, xyz=pd.DataFrame(XYZ, columns=list("zyx"))), "the order z, y, x"),
    (dict(distance=RA * units.arcmin), "distance is in arcmin"),
    (dict(dec=[1, 2]), "dec has 2 values for 3 points"),
    (dict(dec=[0, np.nan, 0]), r"dec\[1\] is nan"),
    (dict(dec=RA), r"dec\[1\] is 200.0, and must be within 90"),
    (dict(ra=[1, -999, 3]), r"ra\[1\] is -999"),
    (dict(ra=np.radians(RA), dec=np.radians(DEC)), "small enough to be radians"),
    (dict(ra=np.linspace(0.5, 23.5, 60), dec=np.linspace(-80, 80, 60)), "like hours"),
    (dict(ra=RA * units.m), "not a unit of angle"),
    (dict(ra=RA * units.deg, angle_unit="rad"), "but angle_unit is"),
    (dict(redshift=[1, 1, 1]), "no default cosmology"),
    (dict(redshift=[1, 9000, 1], cosmology=Planck18), r"redshift\[1\] is 9000"),
    (dict(redshift=[1, -1, 1], cosmology=Planck18), r"redshift\[1\] is -1"),
    (dict(redshift=[1, 0, 1], cosmology=Planck18), r"redshift\[1\] is 0.0, and must be above 0"),
    (dict(distance=[1, 0, 1]), r"distance\[1\] is 0.0, and must be above 0"),
    (dict(ra=np.radians(RA) * units.rad, dec=np.radians(DEC)), "the other has no unit"),
    (dict(distance=[1, -1, 1]), r"distance\[1\] is -1"),
    (dict(weights=[1, -99, 1]), "negative_weights=True"),
    (dict(weights=MaskedColumn([1, 1, 1], mask=[0, 0, 1])), "masked values, the first in row 2"),
    (dict(distance=Masked([1, 1, 1] * units.Mpc, mask=[0, 1, 0])), "masked values"),
    (dict(weights=pd.Series([1, None, 1], dtype="Int64")), "weights"),
    (dict(regions=[1, np.nan, 2]), r"regions\[1\] is nan"),
    (dict(regions=[1, 1.5, 2]), "whole number"),
    (dict(regions=["N", " ", "S"]), r"regions\[1\] is empty"),
    (dict(regions=["N", None, "S"]), "regions"),
])
def test_refuses(arguments, words):
    with pytest.raises(ValueError, match=words):
        Catalog(**dict(ra=RA, dec=DEC) | arguments)


@pytest.mark.parametrize("weights", [["1", "2", "3"], [1j, 1, 1]])
def test_refuses_what_is_not_real(weights):
    with pytest.raises(TypeError, match="real numbers"):
        Catalog(ra=RA, dec=DEC, weights=weights)
