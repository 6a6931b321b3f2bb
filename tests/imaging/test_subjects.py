"""Several cubes at once, and the choice of bands, transform and denoising."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError, load, read_cube, segment

CENTRES = np.arange(400, 1000, 50)


def test_several_cubes_share_their_classes(fields, geotiff, tmp_path):
    (first, one), (second, two) = fields(), fields(seed=1, shape=(60, 35))
    # Each cube lacks one of the classes.
    first, one, second, two = first[:10], one[:10], second[:, :9], two[:, :9]
    maps = segment([geotiff("a.tif", first), geotiff("b.tif", second, east=4e5)], K=3)
    assert [labels.shape for labels in maps.labels] == [(10, 50), (60, 9)]
    assert maps.score([one, two])["accuracy"] > 0.96
    assert_array_equal(maps.areas["pixels"], maps[0].areas["pixels"] + maps[1].areas["pixels"])
    members = np.vstack([first[maps.labels[0] == 1], second[maps.labels[1] == 1]])
    assert_allclose(maps.spectra.loc[1], members.mean(axis=0), rtol=1e-6)
    assert_array_equal(maps.predict(second), maps[1].labels)
    copy = load(maps.save(tmp_path / "maps"))
    paths = [tmp_path / "1.tif", tmp_path / "2.tif"]
    with rasterio.open(copy.write(paths)[1]) as raster:
        assert raster.transform.c == 4e5
        assert_array_equal(raster.read(1), maps.labels[1])
    with rasterio.open(maps.write(paths, [tmp_path / "b.tif", first])[0]) as raster:
        assert_array_equal(raster.read(1), maps.labels[1])
    assert len(maps.plot("labels").images) == 2


def test_labels_on_one_cube_guide_the_other(fields, cube, truth):
    other, classes = fields(seed=1, shape=(30, 30))
    labels = np.where(np.arange(2000).reshape(40, 50) % 67 == 0, truth, 0)
    assert np.mean(segment([cube, other], labels=[labels, None]).labels[1] == classes) > 0.97


@pytest.mark.parametrize(
    ("other", "arguments", "cause"),
    [
        (lambda v: v[:, :, 1:], {}, "Cube 1 has 11 bands"),
        (lambda v: v / 1e4, {}, "same units"),
        (lambda v: v, {"mask": np.ones((40, 50))}, "a list of 2"),
        (lambda v: v, {"spatial": "affine"}, "describe one image"),
    ],
)
def test_cubes_that_do_not_go_together(cube, other, arguments, cause):
    with pytest.raises(MixregError, match=cause):
        segment([cube, other(cube)], K=3, **arguments)


def test_files_of_one_band_are_not_taken_for_images(cube, geotiff):
    with pytest.raises(MixregError, match=r"read_cube\(files\)"):
        segment([geotiff(f"{band}.tif", cube[:, :, band]) for band in range(3)], K=3)


@pytest.mark.parametrize(
    "bands",
    [
        [2, 3, 4, 5],
        range(2, 6),
        slice(2, 6),
        np.isin(np.arange(12), range(2, 6)),
        [500, 551, 600, 645],
        (490, 660),
        [(0.49, 0.56), (0.59, 0.66)],
    ],
)
def test_bands_by_position_or_wavelength(cube, bands):
    maps = segment(read_cube(cube, wavelengths=CENTRES), K=3, bands=bands, starts=1)
    assert_allclose(maps.features, segment(cube[:, :, 2:6], K=3, starts=1).features, atol=1e-4)
    assert "8 unchosen" in str(maps.summary())


@pytest.mark.parametrize(
    ("centres", "bands", "cause"),
    [
        (None, [500.0], "no wavelengths"),
        (CENTRES, [2000], "No band lies near 2000"),
        (CENTRES, [], "no usable band"),
        (CENTRES, "red", "takes positions"),
    ],
)
def test_bands_that_are_not_there(cube, centres, bands, cause):
    with pytest.raises(MixregError, match=cause):
        segment(read_cube(cube, wavelengths=centres), K=3, bands=bands)


@pytest.mark.parametrize(("name", "function"), [("sqrt", np.sqrt), ("log", np.log)])
def test_transforms_come_first_and_leave_the_spectra_in_their_units(cube, name, function):
    maps = segment(cube, K=3, transform=name)
    by_hand = segment(function(cube.astype(float)), K=3, transform="none")
    assert_allclose(maps.features, by_hand.features, atol=1e-3)
    assert_allclose(maps.spectra.loc[1], cube[maps.labels == 1].mean(axis=0))


def test_more_passes_leave_less_noise(cube, truth):
    spreads = [segment(cube, K=3, denoise=n).features[truth == 1].std(0).sum() for n in (0, 1, 9)]
    assert spreads == sorted(spreads, reverse=True)
    assert "in 9 passes" in str(segment(cube, K=3, denoise=9).summary())


def test_fine_grains_get_fewer_passes():
    rng = np.random.default_rng(0)
    spectra, noise = rng.uniform(100, 200, (4, 10)), rng.normal(0, 6, (72, 72, 10))

    def passes(side):
        grains = np.kron(rng.integers(4, size=(72 // side,) * 2), np.ones((side, side), dtype=int))
        return segment(spectra[grains] + noise, K=4, starts=1).fitted.features.passes

    assert 2 * passes(3) < passes(36)


def test_roots_are_taken_where_there_are_shadows(fields):
    cube = fields(sd=10)[0]
    shadows = np.kron(np.random.default_rng(0).random((10, 10)) < 0.3, np.ones((4, 5)))
    shaded = cube * (1 - 0.7 * shadows[:, :, None])
    assert "square roots" in str(segment(shaded, K=3, starts=1).summary())
    # Roots would magnify the noise of bands that are dark.
    dark = np.random.default_rng(0).normal(0.5, 1, (40, 50, 1))
    shaded = np.dstack([*[shaded] * 3, np.where(dark > 0, shaded[:, :, :1], dark)])
    assert "square roots" not in str(segment(shaded, K=3, starts=1).summary())
    assert "square roots" not in str(segment(cube, K=3, starts=1).summary())


def test_a_coarse_band_does_not_cut_the_map_into_blocks(fields):
    cube, truth = fields(sd=100, shape=(60, 60), bands=4)
    haze = np.kron(np.random.default_rng(0).normal(size=(10, 10, 2)), np.ones((6, 6, 1)))
    assert segment(np.dstack([cube, haze]), K=3).score(truth)["accuracy"] > 0.95


def test_a_list_of_covariances_gives_as_good_a_map(cube, truth, maps):
    listed = segment(cube, K=3, covariance=["EII", "full"])
    assert listed.score(truth)["accuracy"] >= maps.score(truth)["accuracy"] - 0.005
    # EM would move the classes, by covariance, towards the image's largest contrasts.
    assert_allclose(listed.select(covariance="full").fit.coef, maps.fit.coef)
