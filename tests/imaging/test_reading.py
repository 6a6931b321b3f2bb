import pickle
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from mixreg import MixregError, MixregWarning
from mixreg.imaging.io import cube as cube_module
from mixreg.imaging.io.reading import read_cube

VALUES = np.random.default_rng(0).integers(1, 3000, (7, 5, 4)).astype(np.int16)
AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
PLACE = {"crs": "EPSG:32611", "transform": rasterio.Affine(15, 0, 3e5, 0, -15, 4e6)}


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(cube_module, "WINDOW_VALUES", 40)
    monkeypatch.setattr(cube_module, "READ_BYTES", 120)


def envi(folder, values=VALUES, *, data="a.img", header="a.hdr", layout="bsq", order=0, more=""):
    stored = values.transpose(AXES[layout.lower()]).astype(">i2" if order else "<i2")
    (folder / data).write_bytes(stored.tobytes())
    rows, columns, bands = values.shape
    text = f"ENVI\nsamples = {columns}\nlines = {rows}\nbands = {bands}\ndata type = 2\n"
    text += f"interleave = {layout}\n" + ("" if order is None else f"byte order = {order}\n")
    (folder / header).write_bytes((text + more + "\n").encode("latin-1"))
    return folder / header


def geotiff(path, values, **profile):
    rows, columns, bands = values.shape
    size = {"height": rows, "width": columns, "count": bands, "dtype": values.dtype}
    raster = rasterio.open(path, "w", driver="GTiff", **size, **PLACE, **profile)
    raster.write(np.moveaxis(values, -1, 0))
    return raster


def matlab(path, version, **variables):
    if version == 5:
        savemat(path, variables)
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            file.create_dataset(name, data=np.atleast_2d(values).T, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def missing(source, **options):
    return np.argwhere(np.isnan(read_cube(source, **options).values).any(axis=2)).tolist()


@pytest.mark.parametrize(
    ("data", "header"),
    [
        ("a.img", "a.hdr"),
        ("a", "a.hdr"),
        ("a.bsq", "a.bsq.hdr"),
        ("A.DAT", "A.HDR"),
        ("a.v1.rfl", "a.v1.hdr"),
    ],
)
def test_envi_opens_by_either_file_or_the_bare_name(tmp_path, data, header):
    envi(tmp_path, data=data, header=header)
    for name in (data, header, header[:-4]):
        assert_array_equal(read_cube(str(tmp_path / name)).values, VALUES)


@pytest.mark.parametrize("layout", ["bsq", "BIL", "Bip", "bil", "BIP", "BSQ"])
@pytest.mark.parametrize("order", [0, 1, None])
def test_envi_layouts_give_the_same_cube(tmp_path, layout, order):
    assert_array_equal(read_cube(envi(tmp_path, layout=layout, order=order)).values, VALUES)


def test_latin_1_header(tmp_path):
    more = "description = {Forêt, 20 °C}\nwavelength units = µm\nWavelength = {.4,\n .5, .6, .7}"
    cube = read_cube(envi(tmp_path, more=more + "\nband names = {é1, é2, é3, é4}"))
    assert_array_equal(cube.values, VALUES)
    assert_allclose(cube.wavelengths, [0.4, 0.5, 0.6, 0.7])
    assert cube.wavelength_units == "µm"


def test_wavelengths_in_band_names(tmp_path):
    cube = read_cube(envi(tmp_path, more="band names = {400.5 nm, 500 nm, 600 nm, 700 nm}"))
    assert_allclose(cube.wavelengths, [400.5, 500, 600, 700])


def test_scale_factor_comes_after_masking(tmp_path):
    values = VALUES.copy()
    values[1, 2], values[6, 0, 3] = -9999, -9999
    more = "data ignore value = -9999\nreflectance scale factor = 10000\nbbl = {1, 0, 1.0, 1}"
    cube = read_cube(envi(tmp_path, values, more=more))
    assert_allclose(cube.values, np.where(values < 0, np.nan, values / 1e4), rtol=1e-6)
    assert cube.bad_bands == (1,)


def test_envi_size_must_match_the_header(tmp_path):
    header = envi(tmp_path, more="header offset = 16")
    with pytest.raises(MixregError, match="280 bytes, but its header describes 296"):
        read_cube(header)
    (tmp_path / "a.img").write_bytes(bytes(16) + (tmp_path / "a.img").read_bytes())
    assert_array_equal(read_cube(header).values, VALUES)
    (tmp_path / "a.img").write_bytes(bytes(600))
    with pytest.warns(MixregWarning, match="If the header is wrong"):
        read_cube(header)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bbl = {1, 1}", "'bbl' has 2 values instead of 4"),
        ("bbl = {0, 0, 0, 0}", "every band as bad"),
        ("reflectance scale factor = high", "not numeric"),
        ("interleave = rows", "interleave"),
        ("data type = 77", "cannot be read"),
    ],
)
def test_faulty_headers(tmp_path, line, message):
    with pytest.raises(MixregError, match=message):
        read_cube(envi(tmp_path, more=line))


def test_missing_and_ambiguous_files(tmp_path):
    header = envi(tmp_path)
    with pytest.raises(MixregError, match=r"Did you mean 'a\.hdr'"):
        read_cube(tmp_path / "aa.hdr")
    (tmp_path / "a.dat").write_bytes(bytes(280))
    with pytest.raises(MixregError, match=r"a\.dat or a\.img"):
        read_cube(header)
    header.rename(tmp_path / "b.hdr")
    with pytest.raises(MixregError, match="no data file"):
        read_cube(tmp_path / "b.hdr")
    with pytest.raises(MixregError, match=r"a\.hdr is missing"):
        read_cube(tmp_path / "a.dat")


def test_geotiff_with_scales_wavelengths_and_georeference(tmp_path):
    with geotiff(tmp_path / "a.tif", VALUES, compress="lzw") as raster:
        raster.scales, raster.offsets = (1, 2, 3, 4), (0, 0, 0, -5)
        for band in raster.indexes:
            raster.update_tags(band, wavelength=100 * band)
    cube = pickle.loads(pickle.dumps(read_cube(tmp_path / "a.tif")))
    assert_allclose(cube.values, VALUES * [1, 2, 3, 4] + [0, 0, 0, -5])
    assert_allclose(cube.wavelengths, [100, 200, 300, 400])
    assert rasterio.CRS.from_wkt(cube.georeference.crs).to_epsg() == 32611
    assert cube.georeference.pixel_area == 225


def test_alpha_bands_and_masks(tmp_path):
    values = VALUES.astype(np.uint16)
    values[5, 1, 3] = 0
    geotiff(tmp_path / "a.tif", values, photometric="rgb", alpha="yes").close()
    assert read_cube(tmp_path / "a.tif").shape == (7, 5, 3)
    assert missing(tmp_path / "a.tif") == [[5, 1]]
    with geotiff(tmp_path / "b.tif", VALUES) as raster:
        raster.write_mask(values[:, :, 3] > 0)
    assert missing(tmp_path / "b.tif") == [[5, 1]]


def test_zero_in_one_band_is_a_reading(tmp_path):
    values = VALUES.copy()
    values[0, 0], values[1, 1, 0] = 0, 0
    geotiff(tmp_path / "a.tif", values, nodata=0).close()
    assert missing(tmp_path / "a.tif") == [[0, 0]]


def test_undeclared_fill_infinities_and_masked_arrays():
    values = np.ma.array(np.tile(VALUES, 3), dtype=np.float32)
    values[0, 1], values[2, 3], values[3, 0, 5], values[4, 4] = 0, -9999, np.inf, np.ma.masked
    values[6, 0, 1] = -3.4e38
    before = values.data.copy()
    assert missing(values, nodata=-3.4e38) == [[0, 1], [2, 3], [3, 0], [4, 4], [6, 0]]
    assert_array_equal(values.data, before)


@pytest.mark.parametrize("version", [5, 7.3])
def test_matlab(tmp_path, version):
    path = matlab(tmp_path / "a.mat", version, scene=VALUES, gt=VALUES[:, :, 0], wl=[4, 5, 6, 7])
    assert_array_equal(read_cube(path).values, VALUES)
    assert_array_equal(read_cube(path).wavelengths, [4, 5, 6, 7])

    path = matlab(tmp_path / "b.mat", version, one=VALUES, two=VALUES + 1)
    with pytest.raises(MixregError, match=r"one \(7 × 5 × 4\), two .*variable="):
        read_cube(path)
    assert_array_equal(read_cube(path, variable="two").values, VALUES + 1)

    table = np.array([VALUES[row, column] for column in range(5) for row in range(7)]).T
    path = matlab(tmp_path / "c.mat", version, Y=table)
    with pytest.raises(MixregError, match=r"Y \(4 × 35\).*shape=\(rows, columns\)"):
        read_cube(path)
    with pytest.raises(MixregError, match="no table of 6 × 5"):
        read_cube(path, variable="Y", shape=(6, 5))
    assert_array_equal(read_cube(path, variable="Y", shape=(7, 5)).values, VALUES)


@pytest.mark.parametrize("name", ["a.npy", "a.tif", "5.mat", "7.mat"])
@pytest.mark.parametrize("share", [0, 0.1, 0.7])
def test_truncated_files(tmp_path, name, share):
    np.save(tmp_path / "a.npy", VALUES)
    geotiff(tmp_path / "a.tif", VALUES).close()
    matlab(tmp_path / "5.mat", 5, scene=VALUES)
    matlab(tmp_path / "7.mat", 7.3, scene=VALUES)
    path = tmp_path / name
    assert_array_equal(read_cube(path).values, VALUES)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(MixregError, match=name):
        list(read_cube(path).windows())


def test_xarray_by_dimension_names():
    array = xr.DataArray(
        VALUES.transpose(2, 1, 0)[None],
        dims=("time", "band", "x", "y"),
        coords={
            "x": 105 + 10 * np.arange(5),
            "y": 995 - 10 * np.arange(7),
            "wavelength": ("band", [4, 5, 6, 7], {"units": "nm"}),
            "spatial_ref": ((), 0, {"crs_wkt": "a system"}),
        },
        attrs={"scale_factor": 0.5},
    )
    for source in (array, array.to_dataset(name="radiance")):
        cube = read_cube(source)
        assert_array_equal(cube.values, VALUES / 2)
        assert_array_equal(cube.georeference.transform, [10, 0, 100, 0, -10, 1000])
        assert (cube.georeference.crs, cube.wavelength_units) == ("a system", "nm")


def test_dask_computes_each_chunk_once_and_only_when_read():
    dask_array = pytest.importorskip("dask.array")
    computed = []

    def record(block):
        computed.append(len(block))
        return block

    lazy = dask_array.from_array(VALUES, chunks=(4, 5, 4)).map_blocks(record, meta=VALUES[:0])
    for source in (lazy, xr.DataArray(lazy)):
        computed.clear()
        cube = read_cube(source)
        assert not computed
        assert_array_equal(cube.values, VALUES)
        assert computed == [4, 3]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (VALUES[0], {}, "rows × columns × bands"),
        (VALUES[:0], {}, "empty"),
        (VALUES * 1j, {}, "real numbers"),
        ({"a": 1}, {}, "not this dict"),
        (VALUES, {"wavelengths": [1, 2]}, "4 numbers"),
        (VALUES, {"variable": "a"}, r"for \.mat files"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises(MixregError, match=message):
        read_cube(source, **options)


def test_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(MixregError, match=r"pip install .\.\[imaging\]"):
        read_cube(envi(tmp_path))


def test_indian_pines_ships_whole():
    with np.load(Path(__file__).parents[2] / "datasets" / "indian_pines.npz") as scene:
        assert read_cube(scene["values"], wavelengths=scene["wavelengths"]).shape == (145, 145, 200)
        sizes = dict(zip(scene["classes"], np.bincount(scene["labels"].ravel())[1:], strict=True))
    assert (sum(sizes.values()), sizes["Oats"], sizes["Woods"]) == (10249, 20, 1265)
