"""Cubes as people really have them, through segment and predict."""

import h5py
import numpy as np
import pytest
import rasterio
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from mixreg import MixregError, datasets, read_cube, segment

AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
HOLE = np.s_[5:12, 20:31]


def envi(folder, values, more="byte order = 0", layout="bsq", dtype="<i2", data="a.img"):
    (folder / data).write_bytes(values.transpose(AXES[layout.lower()]).astype(dtype).tobytes())
    sizes = "lines = {}\nsamples = {}\nbands = {}".format(*values.shape)
    text = f"ENVI\n{sizes}\ndata type = 2\ninterleave = {layout}\n{more}\n"
    (folder / "a.hdr").write_bytes(text.encode("latin-1"))
    return folder / "a.hdr"


def matlab_73(folder, values):
    with h5py.File(folder / "a.mat", "w", userblock_size=512) as file:
        file["cube"] = values.T
    with open(folder / "a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return folder / "a.mat"


def matlab_5(folder, **variables):
    savemat(folder / "a.mat", variables)
    return folder / "a.mat"


SOURCES = {
    "header": envi,
    "data file": lambda f, v: envi(f, v).with_suffix(".img"),
    "no extension": lambda f, v: envi(f, v, data="a").with_suffix(""),
    "BIL": lambda f, v: envi(f, v, layout="BIL"),
    "big-endian": lambda f, v: envi(f, v, "byte order = 1", "Bip", ">i2"),
    "Latin-1, no byte order": lambda f, v: envi(f, v, "description = {forêt, µm}"),
    "mat 5": lambda f, v: matlab_5(f, cube=v, gt=v[:, :, 0]),
    "mat 7.3": matlab_73,
    "bands × pixels": lambda f, v: read_cube(
        matlab_5(f, Y=v.reshape(-1, 12, order="F").T), variable="Y", shape=(40, 50)
    ),
    "xarray": lambda f, v: xr.DataArray(np.moveaxis(v, 2, 0), dims=("band", "y", "x")),
    "Fortran order": lambda f, v: np.asfortranarray(v, dtype=np.float32),
    "lists": lambda f, v: v.tolist(),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_map(cube, maps, source, tmp_path):
    stored = SOURCES[source](tmp_path, cube)
    assert_array_equal(segment(stored, K=3).labels, maps.labels)
    assert_array_equal(maps.predict(stored), maps.labels)


@pytest.mark.parametrize(
    "change",
    [
        lambda v: v * 1e-8,
        lambda v: v * 1e8,
        lambda v: v + 1.7e9,
        lambda v: v * np.logspace(-6, 6, 12),
        lambda v: v[:, :, ::-1],
    ],
)
def test_units_and_the_order_of_bands_do_not_matter(cube, maps, change):
    other = segment(change(cube), K=3)
    assert other.score(maps.labels)["ari"] == 1
    same = [other.labels[maps.labels == k][0] for k in (1, 2, 3)]
    assert_allclose(other.spectra.loc[same], change(maps.spectra.to_numpy()[None])[0])


@pytest.mark.parametrize("how", ["ignore value", "NaN", "one band", "Inf", "masked", "alpha"])
def test_pixels_without_data_take_no_part(cube, maps, how, tmp_path):
    used = np.ones(cube.shape[:2], bool)
    used[HOLE] = False
    values = cube.astype(float)
    values[HOLE] = {"NaN": np.nan, "Inf": np.inf, "one band": [np.nan] + [5] * 11}.get(how, 30000)
    if how == "ignore value":
        values = envi(tmp_path, values, "data ignore value = 30000")
    elif how == "masked":
        values = np.ma.masked_equal(values, 30000)
    elif how == "alpha":
        cube, bands = cube[:, :, :3], np.dstack([values[:, :, :3], used * 65535])
        maps, values = segment(cube, K=3), tmp_path / "a.tif"
        profile = {"photometric": "RGB", "alpha": "YES", "transform": rasterio.Affine.scale(2)}
        with rasterio.open(values, "w", "GTiff", 50, 40, 4, dtype="uint16", **profile) as raster:
            raster.write(np.moveaxis(bands, 2, 0))
    found, expected = segment(values, K=3), segment(cube, K=3, mask=used)
    assert_array_equal(found.labels, expected.labels)
    assert_array_equal(found.labels > 0, used)
    assert_allclose(found.spectra, expected.spectra)
    assert np.isnan(found.probabilities[HOLE]).all()
    assert "77 without data" in str(found.summary())
    assert_array_equal(maps.predict(values), maps.predict(cube, mask=used))


def test_useless_bands_are_left_out_and_counted(cube, maps, tmp_path):
    junk = np.random.default_rng(0).integers(0, 30000, (40, 50, 3)) * [1, 0, 0] + [0, 0, 7]
    path = envi(tmp_path, np.dstack([cube, junk]), "bbl = {" + "1," * 12 + "0,1,1}")
    found = segment(path, K=3)
    assert_array_equal(found.labels, maps.labels)
    assert "15 bands (1 bad and 2 constant left out)" in str(found.summary())
    assert_array_equal(found.predict(np.dstack([cube, junk * np.nan])), maps.labels)


def test_the_scale_factor_reaches_the_spectra(cube, maps, tmp_path):
    found = segment(envi(tmp_path, cube, "reflectance scale factor = 10000"), K=3)
    assert_allclose(found.spectra, maps.spectra / 10000, rtol=1e-6)
    assert_array_equal(found.predict(cube / 10000), maps.labels)


def test_a_cube_in_other_units_is_refused_by_predict(cube, maps):
    for factor in (1e-4, 100.0):
        with pytest.raises(MixregError, match="same units"):
            maps.predict(cube * factor)
    assert maps.predict(cube * 1.05).all()


@pytest.mark.parametrize("covariance", ["EII", "full"])
def test_repeated_pixels_collapse_no_class(cube, truth, covariance):
    repeated = cube[np.arange(60) * 2 // 3]
    found = segment(repeated, K=3, covariance=covariance, spatial="affine")
    assert found.score(truth[np.arange(60) * 2 // 3])["accuracy"] > 0.98
    assert np.linalg.eigvalsh(found.fit.covariance).min() > 0.1


def test_an_image_without_noise(fields):
    cube, truth = fields(sd=0)
    assert segment(cube, K=3, covariance="full").score(truth)["ari"] == 1
    found = segment(cube)
    assert (found.K, found.score(truth)["ari"]) == (3, 1)
    assert set(found.selection.table.query("K > 3")["status"]) == {"infeasible"}
    with pytest.raises(MixregError, match="fewer than 4 distinct"):
        segment(cube, K=4)


def test_one_wild_pixel_leaves_the_map_as_it_was(cube, maps):
    values = cube.astype(float)
    values[20, 20] = 20 * cube.max()
    found = segment(values, K=3)
    assert found.features.shape == maps.features.shape
    assert np.sum(found.labels != maps.labels) <= 1
    assert found.anomaly.argmax() == 20 * 50 + 20


@pytest.mark.parametrize("bands", [1, 3, 12])
@pytest.mark.parametrize(
    ("fill", "dtype"),
    [(0, "u2"), (0, "f4"), (-9999, "i2"), (-32768, "f8"), (-(2**31), "i4"), (-3.4028235e38, "f4")],
)
def test_an_undeclared_border_has_no_data(cube, bands, fill, dtype):
    rows, columns = np.indices(cube.shape[:2])
    inside = (rows + columns > 12) & (columns < 47)
    values = np.where(inside[:, :, None], cube[:, :, :bands].astype(dtype), np.array(fill, dtype))
    found = segment(values, K=3, starts=1)
    assert_array_equal(found.labels, segment(values, K=3, starts=1, mask=inside).labels)
    assert_array_equal(found.labels > 0, inside)
    assert f"{np.sum(~inside)} without data" in str(found.summary())


def test_honest_zeros_stay(cube, truth):
    counts = np.random.default_rng(0).poisson(np.array([0.2, 4, 20])[truth - 1])[:, :, None]
    assert not np.isnan(read_cube(counts).values).any()
    black = cube[:, :, :3].copy()
    black[HOLE] = 0
    assert not np.isnan(read_cube(black).values).any()
    black[:3] = 0
    assert np.isnan(read_cube(black).values).sum() == 3 * 50 * 3
    assert not np.isnan(read_cube(black, nodata=np.nan).values).any()


@pytest.mark.parametrize(
    ("order", "axes"), [((2, 0, 1), "bands, rows, columns"), ((0, 2, 1), "rows, bands, columns")]
)
def test_bands_that_are_not_last_are_noticed(cube, maps, order, axes):
    for values in (cube, cube[:, :, :4], datasets.load("indian_pines").values):
        with pytest.raises(MixregError, match=f"axes='{axes}'"):
            segment(values.transpose(order), K=3)
    found = segment(read_cube(cube.transpose(order), axes=axes), K=3)
    assert_array_equal(found.labels, maps.labels)


def test_a_truth_of_another_shape_is_refused(maps, truth):
    with pytest.raises(MixregError, match="truth has shape"):
        maps.score(truth.T)


def test_a_strip_is_not_taken_for_bands():
    assert read_cube(datasets.load("indian_pines").values[:3]).shape == (3, 145, 200)
    with pytest.raises(MixregError, match="axes="):
        read_cube(np.ones((3, 50, 60)))


def test_too_many_classes_still_come_back(cube):
    assert segment(cube, K=9).probabilities.shape == (40, 50, 9)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"K": 61}, "limit is 60"),
        ({"K": 2.5}, "whole number"),
        ({"spatial": "afine"}, "Did you mean 'affine'"),
        ({"spatial": []}, "empty"),
        ({"covariance": "round"}, "covariance must be"),
        ({"criterion": "cv"}, "criterion must be"),
        ({"reduction": "ica"}, "reduction must be"),
        ({"dimension": 13}, "12 usable bands"),
        ({"denoise": "no"}, "True or False"),
        ({"mask": np.ones((50, 40))}, "mask has shape"),
        ({"mask": np.zeros((40, 50))}, "No pixel has data"),
        ({"cube": np.ones((40, 50))}, "rows × columns × bands"),
        ({"cube": np.ones((40, 50, 3))}, "same spectrum"),
        ({"cube": np.broadcast_to(1.0, (10**6, 10**6, 3))}, "GB"),
        ({"cube": np.broadcast_to(1.0, (100, 100, 5000))}, "limit is 2,500"),
    ],
)
def test_refusals_name_the_cause(cube, arguments, cause):
    with pytest.raises(MixregError, match=cause):
        segment(**{"cube": cube, "K": 3} | arguments)


def test_damaged_and_mismatched_cubes(cube, maps, tmp_path):
    path = envi(tmp_path, cube)
    (tmp_path / "a.img").write_bytes(bytes(100))
    for source, cause in ((path, "too small"), (matlab_5(tmp_path, a=cube, b=cube), "variable=")):
        for call in (segment, maps.predict):
            with pytest.raises(MixregError, match=cause):
                call(source)
    with pytest.raises(MixregError, match="11 bands, but the fit has 12"):
        maps.predict(cube[:, :, 1:])


@pytest.mark.filterwarnings("ignore::mixreg.MixregWarning")
@given(
    arrays.arrays(
        float,
        arrays.array_shapes(min_dims=3, max_dims=3, max_side=9),
        elements=st.sampled_from([0, 1, 2, -3.5, 1e-9, 1e9, np.nan, np.inf]),
    ),
    st.sampled_from(["smooth", "quadratic"]),
    st.sampled_from(["EII", "full"]),
)
def test_any_small_cube_gives_a_map_or_a_clear_error(values, spatial, covariance):
    try:
        maps = segment(values, K=range(1, 4), spatial=spatial, covariance=covariance, starts=1)
    except MixregError:
        return
    assert np.isfinite(maps.llf)
    assert_allclose(maps.probabilities[maps.labels > 0].sum(axis=1), 1, atol=1e-5)
    assert "Segmentation" in str(maps.summary())
