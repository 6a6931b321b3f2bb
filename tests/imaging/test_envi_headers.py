"""The reader of ENVI headers, against the values that were written and against GDAL."""

import gzip

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError, read_cube

VALUES = np.arange(1, 61).reshape(3, 5, 4)
TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
MAP_INFO = "UTM, 1, 1, 300000, 4000000, 15, 15, 11, North, WGS-84"
SOUND = {"samples": 5, "lines": 3, "bands": 4, "data type": 4, "interleave": "bip"}


def written(folder, values, fields):
    (folder / "a.img").write_bytes(np.asarray(values, "<f4").tobytes())
    lines = "".join(f"{key} = {value}\n" for key, value in fields.items())
    (folder / "a.hdr").write_text(f"ENVI\n{lines}", encoding="utf-8")
    return folder / "a.hdr"


@settings(max_examples=100)
@given(st.sampled_from(list(TYPES)), st.sampled_from(list(AXES)), st.integers(0, 1), st.randoms())
def test_any_spelling_of_a_header_gives_the_cube(tmp_path_factory, code, layout, order, random):
    folder, pick = tmp_path_factory.mktemp("envi"), random.choice

    def listed(*items):
        gaps = [",", ", ", ",\n ", "\n,", ",\n; one, two }\n", ", ; 7\n", "," + " " * 11_000]
        return pick(["{", "{\n", "\n{ "]) + pick(gaps).join(map(str, items)) + pick(["}", "\n}"])

    fields = SOUND | {"data type": code, "interleave": pick([layout, layout.upper()])}
    fields |= {"byte order": order, "header offset": (skipped := pick([0, 7]))}
    fields |= {"wavelength": listed(400, 5e2, "6e2", 700), "bbl": listed(1, 0, 1.0, 1)}
    fields |= {"data ignore value": 0.0 if code == 1 else 9, "map info": f"{{{MAP_INFO}}}"}
    fields |= {"description": pick(["{forêt; \nbands = 9\n}", "{" + "x" * 12_000 + "}", "{}"])}
    lines = [
        pick(["", " ", "; lines = 1\n", "\n"])
        + pick([key, key.title()])
        + pick(["=", "  = "])
        + str(value)
        for key, value in fields.items()
    ]
    random.shuffle(lines)
    text = "\n".join(["ENVI", *lines]).replace("\n", pick(["\n", "\r\n"]))
    (folder / "a.hdr").write_bytes(text.encode(pick(["utf-8", "utf-8-sig", "latin-1"])))
    stored = VALUES.transpose(AXES[layout]).astype("<>"[order] + TYPES[code])
    (folder / "a.img").write_bytes(bytes(skipped) + stored.tobytes())

    cube = read_cube(folder / pick(["a.hdr", "a.img"]))
    assert_array_equal(cube.values, np.where((VALUES == 9) & (code > 1), np.nan, VALUES))
    assert (cube.wavelengths.tolist(), cube.bad_bands) == ([400, 500, 600, 700], (1,))
    assert_array_equal(cube.georeference.transform, [15, 0, 3e5, 0, -15, 4e6])


KEYS = [
    *SOUND, "byte order", "header offset", "file compression", "file type", "bbl", "wavelength",
    "band names", "data ignore value", "data gain values", "reflectance scale factor", "map info",
    "coordinate system string", "geo points", "major frame offsets",
]  # fmt: skip
WORDS = [
    "0",
    "1",
    "-1",
    "2.5",
    "4",
    "1e30",
    "nan",
    "inf",
    ",",
    " ",
    "{",
    "}",
    ";",
    "\n",
    "=",
    "UTM",
    ". nm",
]


@pytest.mark.filterwarnings("ignore:.*If the header is wrong")
@settings(max_examples=200)
@given(
    st.dictionaries(
        st.sampled_from(KEYS), st.lists(st.sampled_from(WORDS)).map("".join), max_size=2
    )
)
def test_any_header_gives_a_cube_or_a_clear_error(tmp_path_factory, changes):
    try:
        cube = read_cube(written(tmp_path_factory.mktemp("envi"), VALUES, SOUND | changes))
        assert cube.values.size <= 4 * VALUES.size
    except MixregError as error:
        assert "a.hdr" in str(error) or "a.img" in str(error)  # noqa: PT017


def test_the_least_float_as_a_header_prints_it(tmp_path):
    values = VALUES.astype("f4")
    values[1, 2, 3] = np.finfo("f4").min
    path = written(tmp_path, values, SOUND | {"data ignore value": "-3.40282e+38"})
    assert np.argwhere(np.isnan(read_cube(path).values)).tolist() == [[1, 2, 3]]


def test_no_data_for_each_band(tmp_path):
    path = written(tmp_path, VALUES, SOUND | {"data ignore value": "{1, 6, 1, 1}"})
    assert np.argwhere(np.isnan(read_cube(path).values)).tolist() == [[0, 0, 0], [0, 1, 1]]


@pytest.mark.parametrize("kind", ["data", "data reflectance"])
def test_gains_and_offsets(tmp_path, kind):
    fields = {f"{kind} gain values": "{1, 2, 3, 4}", f"{kind} offset values": "{0, 0, 0, -1}"}
    cube = read_cube(written(tmp_path, VALUES, SOUND | fields))
    assert_allclose(cube.values, VALUES * [1, 2, 3, 4] - [0, 0, 0, 1])


def test_the_place_is_gdals(tmp_path):
    wkt = rasterio.CRS.from_epsg(3035).to_wkt(version="WKT1_ESRI")
    fields = {"map info": f"{{{MAP_INFO}, rotation=20}}", "coordinate system string": f"{{{wkt}}}"}
    place = read_cube(written(tmp_path, VALUES, SOUND | fields)).georeference
    with rasterio.open(tmp_path / "a.img") as raster:
        assert (place.crs, tuple(place.transform)) == (raster.crs.to_wkt(), raster.transform[:6])


def test_a_compressed_file(tmp_path):
    path = written(tmp_path, VALUES, SOUND | {"file compression": 1})
    (tmp_path / "a.img").write_bytes(gzip.compress((tmp_path / "a.img").read_bytes()))
    assert_array_equal(read_cube(path).values, VALUES)
