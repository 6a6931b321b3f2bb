"""Maps from training pixels."""

import json

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import transform_geom
from scipy.special import softmax
from scipy.stats import multivariate_normal

from mixreg import MixregError, datasets, load, segment

# A square of 4 × 4 pixels in each of the three fields, by its top row and left column.
CORNERS = {"wheat": (3, 3), "water": (33, 15), "wood": (5, 42)}


def square(top, left, side=4, placed=True):
    ring = np.add([(0, 0), (side, 0), (side, side), (0, side), (0, 0)], (left, top))
    ring = ring * (15, -15) + (3e5, 4e6) if placed else ring
    return {"type": "Polygon", "coordinates": [ring.tolist()]}


def collection(geometry=square, properties=lambda name: {"class": name}, **members):
    features = [
        {"type": "Feature", "geometry": geometry(*corner), "properties": properties(name)}
        for name, corner in CORNERS.items()
    ]
    return {"type": "FeatureCollection", "features": features, **members}


def in_degrees(*corner):
    return transform_geom("EPSG:32611", "EPSG:4326", square(*corner))


class Layer:
    """What geopandas gives: features, and beside them their coordinate system."""

    crs = rasterio.CRS.from_epsg(3857)
    __geo_interface__ = collection(lambda *at: transform_geom("EPSG:32611", 3857, square(*at)))


@pytest.fixture(scope="module")
def marks():
    values = np.zeros((40, 50), dtype=int)
    for number, (top, left) in enumerate(CORNERS.values(), 1):
        values[top : top + 4, left : left + 4] = number
    return values


@pytest.fixture(scope="module")
def guided(cube, marks):
    return segment(cube, labels=marks)


@pytest.mark.parametrize("spatial", ["smooth", "affine", "none"])
def test_the_map_keeps_the_labels_numbers(cube, truth, marks, spatial):
    numbers = np.array([0, 300, 7, 20])
    maps = segment(cube, labels=numbers[marks], spatial=spatial)
    assert (maps.K, list(maps.classes)) == (3, [7, 20, 300])
    assert np.mean(maps.labels == numbers[truth]) > 0.97
    assert_array_equal(np.array([7, 20, 300])[maps.probabilities.argmax(axis=2)], maps.labels)
    assert maps.areas["pixels"].to_dict() == {n: np.sum(maps.labels == n) for n in (7, 20, 300)}


def test_probabilities_follow_from_the_components(guided, marks):
    laws = zip(guided.fit.coef[:, :, 0], guided.fit.covariance, strict=True)
    densities = np.stack([multivariate_normal(*law).logpdf(guided.features) for law in laws], 2)
    members = np.eye(3)[guided.component_classes - 1]
    shares = np.exp(guided.fit.gate[:, 0])
    weights = guided.mixing_weights() @ members.T * shares / (members @ (shares @ members))
    expected = softmax(densities + np.log(weights), axis=2) @ members
    assert_allclose(guided.probabilities[marks == 0], expected[marks == 0], atol=1e-4)
    assert_array_equal(guided.probabilities[marks > 0], np.eye(3)[marks[marks > 0] - 1])


def test_a_class_may_have_two_unlike_states(cube, truth, marks):
    # The first and last fields are one class, whose mean is the spectrum of the second field.
    means = np.array([cube[truth == k].mean(axis=0) for k in (1, 2, 3)])
    cube = cube + (truth == 2)[:, :, None] * ((means[0] + means[2]) / 2 - means[1])
    numbers = np.array([0, 1, 2, 1])
    assert np.mean(segment(cube, labels=numbers[marks]).labels == numbers[truth]) > 0.97


def test_a_class_is_followed_from_its_patch_into_the_shade():
    rng, (rows, columns) = np.random.default_rng(0), np.indices((48, 60))
    light = np.interp(columns, [15, 45], [1, 0.3])[:, :, None]
    spectra = np.array([np.linspace(1000, 1400, 10), np.linspace(500, 400, 10)])
    cube = spectra[rows // 24] * light + rng.normal(0, 8, (48, 60, 10))
    labels = np.zeros((48, 60), dtype=int)
    labels[5:8, 2:5], labels[35:38, 2:5] = 1, 2
    assert np.mean(segment(cube, labels=labels).labels == 1 + rows // 24) > 0.98


def test_labels_do_not_leak_between_grains_that_mingle():
    rng = np.random.default_rng(0)
    truth = np.kron(rng.integers(1, 9, size=(24, 24)), np.ones((5, 5), dtype=np.uint8))
    cube = rng.uniform(1000, 3000, (9, 30))[truth] + rng.normal(0, 180, (120, 120, 30))
    labels = np.zeros_like(truth, dtype=np.uint8)
    for number in range(1, 9):
        top, left = np.argwhere(truth == number)[0]
        labels[top : top + 3, left : left + 3] = number
    assert np.mean(segment(cube, labels=labels).labels == truth) > 0.995


def test_the_labels_choose_features_that_the_image_alone_would_not():
    rng, (rows, columns) = np.random.default_rng(0), np.indices((64, 64))
    waves = [np.sin(columns / 9), np.cos(rows / 7), np.sin((rows + columns) / 11)]
    truth = 1 + (rows // 8 + columns // 8) % 2
    axes = np.linalg.qr(rng.normal(size=(12, 4)))[0].T
    cube = np.dstack([*(40 * wave for wave in waves), 4 * truth]) @ axes
    cube += 500 + rng.normal(size=cube.shape)
    labels = np.where(rng.random(truth.shape) < 0.02, truth, 0)
    assert np.mean(segment(cube, labels=labels).labels == truth) > 0.9
    assert np.mean(segment(cube, labels=labels, dimension=3).labels == truth) < 0.8


def test_a_larger_K_finds_the_class_that_nobody_labelled(cube, truth, marks):
    maps = segment(cube, K=range(2, 9), labels={"wheat": marks == 1, "water": marks == 2})
    assert maps.classes == {1: "wheat", 2: "water", 3: "3"}
    assert np.mean(maps.labels == truth) > 0.97
    assert maps.select(K=2).classes == {1: "wheat", 2: "water"}


def test_indian_pines_from_ten_pixels_a_class():
    scene, rng = datasets.load("indian_pines"), np.random.default_rng(0)
    labels = np.zeros_like(scene.labels)
    for number in range(1, 17):
        labels.flat[rng.choice(np.flatnonzero(scene.labels == number), 10, replace=False)] = number
    maps, rest = segment(scene, labels=labels), (scene.labels > 0) & (labels == 0)
    right = np.mean(maps.labels[rest] == scene.labels[rest])
    assert right > 0.72
    assert maps.score(scene)["held_out"] == pytest.approx(right)


DRAWINGS = {
    "in the cube's coordinates": collection,
    "in degrees": lambda: collection(in_degrees),
    "with a named system": lambda: collection(
        in_degrees, crs={"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}
    ),
    "a layer in another system": Layer,
    "a list of features": lambda: collection()["features"],
    "a property of any name": lambda: collection(properties=lambda name: {"id": 1, "crop": name}),
    "by name": lambda: {name: square(*corner) for name, corner in CORNERS.items()},
}


@pytest.mark.parametrize("drawing", DRAWINGS)
def test_polygons_are_placed_by_the_georeferencing(cube, guided, geotiff, drawing):
    maps = segment(geotiff("a.tif", cube), labels=DRAWINGS[drawing]())
    assert maps.classes == dict(enumerate(CORNERS, 1))
    assert_array_equal(maps.labels, guided.labels)


def test_labels_from_files_and_names(cube, marks, guided, geotiff, tmp_path):
    numbered = collection(properties=lambda name: {"name": name, "code": len(name) * ord(name[1])})
    (tmp_path / "a.geojson").write_text(json.dumps(numbered), encoding="utf-8-sig")
    path = geotiff("a.tif", cube)
    drawn = segment(path, labels=tmp_path / "a.geojson")
    assert drawn.classes == {444: "wood", 485: "water", 520: "wheat"}
    assert_array_equal(segment(path, labels=geotiff("b.tif", marks)).labels, guided.labels)
    named = segment(cube, labels=np.array(["", "a", "b", "c"])[marks])
    assert named.classes == {1: "a", 2: "b", 3: "c"}
    for gap in (np.nan, -9999):
        assert_array_equal(segment(cube, labels=np.where(marks, marks, gap)).labels, guided.labels)
    in_pixels = collection(lambda *corner: square(*corner, placed=False))
    assert_array_equal(segment(cube, labels=in_pixels).labels, guided.labels)


def test_one_point_for_each_class_is_enough(cube, truth):
    points = {n: {"type": "Point", "coordinates": [x, y]} for n, (y, x) in CORNERS.items()}
    assert np.mean(segment(cube, labels=points).labels == truth) > 0.97


def test_labels_that_miss_the_cube_are_refused(cube, marks, geotiff):
    elsewhere = geotiff("a.tif", cube, east=4e5)
    with pytest.raises(MixregError, match="wheat, water and wood lies on the cube"):
        segment(elsewhere, labels=collection())
    with pytest.raises(MixregError, match="pixels away"):
        segment(elsewhere, labels=geotiff("b.tif", marks))
    with pytest.raises(MixregError, match="no georeferencing"):
        segment(cube, labels=Layer())
    with pytest.raises(MixregError, match="class 2 has data"):
        segment(np.where((marks == 2)[:, :, None], np.nan, cube), labels=marks)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda marks: {"labels": marks[1:]}, "has shape"),
        (lambda marks: {"labels": 0 * marks}, "marks no pixel"),
        (lambda marks: {"labels": marks / 2}, "fractions"),
        (lambda marks: {"labels": marks == 1}, "has one class"),
        (lambda marks: {"labels": marks, "K": 2}, "at least 3"),
        (lambda marks: {"labels": marks, "mask": marks != 3}, "class 3 is inside the mask"),
        (lambda marks: {"labels": square(3, 3)}, "plainly their class"),
        (lambda marks: {"labels": {"a": {"type": "Polygon", "coordinates": []}}}, "malformed"),
        (lambda marks: {"labels": "areas.shp"}, "geopandas"),
    ],
)
def test_refusals(cube, marks, arguments, cause):
    with pytest.raises(MixregError, match=cause):
        segment(cube, **arguments(marks))


def test_a_guided_map_predicts_and_is_saved(fields, marks, cube, guided, tmp_path):
    other, truth = (part[::-1] for part in fields(seed=1, shape=(55, 33)))
    assert np.mean(guided.predict(other) == truth) > 0.97
    copy = load(guided.save(tmp_path / "maps"))
    assert str(copy.summary()) == str(guided.summary())
    assert_array_equal(copy.probabilities, guided.probabilities)
    assert_array_equal(copy.predict(other), guided.predict(other))
    assert_array_equal(segment(cube, labels=marks, n_jobs=1).probabilities, guided.probabilities)
