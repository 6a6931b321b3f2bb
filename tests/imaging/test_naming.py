"""Merged and named classes, in tables, plots and files."""

from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError, load, segment

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture(scope="module")
def named(maps):
    return maps.merge({"forêt": [1, 3]}).rename({2: "water"}, colours={"water": "navy"})


def test_merged_classes_add_up(cube, maps, named, fields, tmp_path):
    assert (named.K, named.classes, maps.K) == (2, {1: "forêt", 2: "water"}, 3)
    assert_array_equal(named.labels, np.where(maps.labels == 2, 2, 1))
    assert_allclose(named.probabilities, maps.probabilities @ [[1, 0], [0, 1], [1, 0]], atol=1e-6)
    assert_allclose(named.spectra.loc["forêt"], cube[maps.labels != 2].mean(axis=0))
    assert named.areas.loc["water", "pixels"] == np.sum(maps.labels == 2)
    other = fields(seed=1)[0]
    for each in (named, load(named.save(tmp_path / "maps"))):
        assert_array_equal(each.predict(other), np.where(maps.predict(other) == 2, 2, 1))
        assert "forêt" in str(each.summary())
    assert named.merge({"all": ["forêt", "water"]}).uncertainty.max() < 1e-6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda maps: maps.merge([1, 2]), "takes a dict"),
        (lambda maps: maps.merge({"a": [1, 2], "b": [2]}), "in two groups"),
        (lambda maps: maps.merge({"a": [1, 9]}), "no class 9"),
        (lambda maps: maps.rename({1: "a", 2: "a"}), "use merge"),
        (lambda maps: maps.rename({1: "a\nb"}), "one line of text"),
        (lambda maps: maps.rename(colours={1: "bleu"}), "no colour"),
    ],
)
def test_refusals(maps, change, cause):
    with pytest.raises(MixregError, match=cause):
        change(maps)


@pytest.mark.parametrize("name", ["map.tif", "map.img"])
def test_gdal_reads_the_names_and_colours(cube, named, tmp_path, name):
    path = named.write(tmp_path / name)
    # rasterio has no call for category names, but GDAL copies those that it finds into a VRT.
    rasterio.shutil.copy(path, tmp_path / "a.vrt", driver="VRT")
    found = [each.text for each in ElementTree.parse(tmp_path / "a.vrt").iter("Category")]
    assert found == ["No data", "forêt", "water"]
    with rasterio.open(path) as raster:
        assert raster.colormap(1)[2][:3] == (0, 0, 128)
    again = segment(cube, labels=path)
    assert (again.classes, again.fitted.legend.classes[1].colour) == (named.classes, "#000080")


@pytest.mark.parametrize("name", ["map.tif", "map.img"])
@pytest.mark.parametrize("kind", ["probabilities", "uncertainty", "anomaly"])
def test_other_maps_are_written(named, tmp_path, name, kind):
    with rasterio.open(named.write(tmp_path / name, kind=kind)) as raster:
        assert_array_equal(np.dstack(raster.read()), np.atleast_3d(getattr(named, kind)))
        assert raster.descriptions == (("forêt", "water") if kind == "probabilities" else (kind,))


def test_names_stay_text(maps, tmp_path):
    odd = maps.rename({1: "<b>&", 2: "$x^$", 3: "_a, {b}"})
    assert "<b>" not in odd.report(tmp_path / "a.html").read_text()
    assert len(odd.plot("spectra").get_legend().get_texts()) == 3
    with rasterio.open(odd.write(tmp_path / "a.img")) as raster:
        assert raster.tags(ns="ENVI")["class_names"].count(",") == 3
