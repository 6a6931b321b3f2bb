import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError
from mixreg.imaging.io import writing
from mixreg.imaging.io.georeference import Georeference
from mixreg.imaging.io.legends import ClassName
from mixreg.imaging.io.reading import read_cube

LABELS = np.arange(20).reshape(4, 5) % 3
COLOURS = ["#ff0000", "#0033ff"]
UTM = rasterio.CRS.from_epsg(32611).to_wkt()
PLACE = Georeference(UTM, np.array([15, 0, 3e5, 0, -15, 4e6]))


def write_map(path, labels, colours, place, keep=()):
    key = [ClassName(number, "", colour) for number, colour in enumerate(colours, 1)]
    return writing.write_map(path, {"class": labels}, place, key, keep)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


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
    write_map(tmp_path / name, LABELS * 0, ["#00ff00"], Georeference())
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
        ("absent/map.tif", COLOURS, "Cannot write"),
    ],
)
def test_refusals(tmp_path, name, colours, message):
    with pytest.raises(MixregError, match=message):
        write_map(tmp_path / name, LABELS, colours, PLACE)


@pytest.mark.parametrize("room", [0, 100, 700, 3000, 9000, 39_990])
@pytest.mark.parametrize("name", ["map.tif", "map.img"])
def test_a_full_disk_leaves_the_old_map_whole(tmp_path, name, room):
    resource = pytest.importorskip("resource")
    labels = np.random.default_rng(0).integers(0, 250, (200, 200)) * np.arange(200, 0, -1).clip(
        0, 1
    )
    labels[-1] = 0 if name == "map.img" else labels[-1]
    write_map(tmp_path / name, LABELS, COLOURS, PLACE)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(MixregError, match="Cannot write"):
            write_map(tmp_path / name, labels, ["#ff0000"] * 250, PLACE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_a_failed_move_puts_the_side_files_back(tmp_path, monkeypatch):
    write_map(tmp_path / "map.img", LABELS, COLOURS, PLACE)
    (tmp_path / "map.img.ovr").write_bytes(b"old")
    before = contents(tmp_path)

    def replace(source, target):
        if target == tmp_path / "map.img":
            raise PermissionError("in use")
        os.replace(source, target)
        return target

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(MixregError, match="in use"):
        write_map(tmp_path / "map.img", LABELS.T, COLOURS, PLACE)
    assert contents(tmp_path) == before


def test_no_stale_side_file_speaks_for_the_new_map(tmp_path):
    path = write_map(tmp_path / "p.tif", np.ones((64, 64), int), COLOURS, PLACE)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(path, "r+") as raster:
        raster.build_overviews([2])
    assert (tmp_path / "p.tif.ovr").exists()
    with rasterio.open(write_map(path, np.full((64, 64), 2), COLOURS, PLACE)) as raster:
        assert (raster.read(1, out_shape=(32, 32)) == 2).all()

    for old, new in (("p.img.hdr", "p.img"), ("p.img", "p.img.hdr")):
        write_map(tmp_path / old, LABELS.T, COLOURS, PLACE)
        with rasterio.open(write_map(tmp_path / new, LABELS, COLOURS, PLACE)) as raster:
            assert_array_equal(raster.read(1), LABELS)
        assert len(list(tmp_path.glob("*.hdr"))) == 1


@pytest.mark.parametrize(
    "grid",
    [
        rasterio.Affine.rotation(30) @ rasterio.Affine.scale(5, -10),
        rasterio.Affine.shear(10) @ rasterio.Affine.scale(5, -5),
        rasterio.Affine.scale(5, 10),
        rasterio.Affine.scale(5, -10),
    ],
)
@pytest.mark.parametrize("name", ["map.tif", "map.img"])
def test_a_grid_reads_back_or_is_refused(tmp_path, grid, name):
    transform = rasterio.Affine.translation(3e5, 4e6) @ grid
    try:
        write_map(tmp_path / name, LABELS, COLOURS, Georeference(UTM, np.array(transform[:6])))
    except MixregError as error:
        assert (name, "GeoTIFF" in str(error), contents(tmp_path)) == ("map.img", True, {})  # noqa: PT017
        assert grid.b
    else:
        assert_allclose(read_cube(tmp_path / name).georeference.transform, transform[:6])
