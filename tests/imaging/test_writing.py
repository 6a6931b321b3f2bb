import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError
from mixreg.imaging.io.cube import Georeference
from mixreg.imaging.io.reading import read_cube
from mixreg.imaging.io.writing import write_map

LABELS = np.arange(20).reshape(4, 5) % 3
COLOURS = ["red", (0, 0.2, 1)]
UTM = rasterio.CRS.from_epsg(32611).to_wkt()
PLACE = Georeference(UTM, np.array([15, 0, 3e5, 0, -15, 4e6]))


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("map.tif", ["map.tif"]),
        ("map.hdr", ["map.img", "map.hdr"]),
        ("map.dat", ["map.dat", "map.hdr"]),
        ("map", ["map", "map.hdr"]),
    ],
)
@pytest.mark.parametrize("angle", [0, 30])
def test_gdal_reads_back_classes_place_and_colours(tmp_path, name, files, angle):
    cos, sin = 15 * np.cos(np.radians(angle)), 15 * np.sin(np.radians(angle))
    transform = rasterio.Affine(cos, sin, 3e5, sin, -cos, 4e6)
    write_map(tmp_path / name, LABELS * 0, ["green"], Georeference())
    written = write_map(
        tmp_path / name, LABELS, COLOURS, Georeference(UTM, np.array(transform[:6]))
    )
    assert written.name == files[0]
    assert {path.name for path in tmp_path.iterdir() if path.suffix != ".xml"} == set(files)
    with rasterio.open(written) as raster:
        assert_array_equal(raster.read(1), LABELS)
        assert_allclose(raster.transform, transform, atol=1e-6)
        assert (raster.crs.to_epsg(), raster.nodata) == (32611, 0)
        assert [raster.colormap(1)[label][:3] for label in (1, 2)] == [(255, 0, 0), (0, 51, 255)]
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("name", ["map.tif", "map.hdr"])
def test_no_place_is_invented(tmp_path, name):
    place = read_cube(write_map(tmp_path / name, LABELS, COLOURS, Georeference())).georeference
    assert (place.crs, place.transform, place.pixel_area) == ("", None, None)


def test_control_points_survive(tmp_path):
    points = np.array([[0, 0, 10, 90, 0], [0, 5, 60, 91, 0], [4, 0, 11, 50, 0.0]])
    written = write_map(tmp_path / "map.tif", LABELS, COLOURS, Georeference(UTM, None, points))
    assert_allclose(read_cube(written).georeference.control_points, points)


@pytest.mark.parametrize(
    ("source", "target"),
    [("a.tif", "a.tif"), ("a.dat", "a.hdr"), ("a.dat", "a.img"), ("a.img", "a.hdr")],
)
def test_the_cube_is_never_replaced(tmp_path, source, target):
    cube = read_cube(write_map(tmp_path / source, LABELS, COLOURS, PLACE))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(MixregError, match="another name"):
        write_map(tmp_path / target, LABELS.T, COLOURS, PLACE, keep=cube.files)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("name", "colours", "message"),
    [
        ("map.png", COLOURS, "GeoTIFF"),
        ("absent/map.tif", COLOURS, "cannot be written"),
    ],
)
def test_refusals(tmp_path, name, colours, message):
    with pytest.raises(MixregError, match=message):
        write_map(tmp_path / name, LABELS, colours, PLACE)
