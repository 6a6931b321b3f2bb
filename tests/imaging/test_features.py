from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

from mixreg import MixregError, segment
from mixreg.core.workers import Workers
from mixreg.imaging.features import sampling
from mixreg.imaging.features.denoising import denoise
from mixreg.imaging.features.reduction import Recipe, fit_denoising, fit_projection
from mixreg.imaging.fit.starts import agglomerate
from mixreg.imaging.io import cube as cube_module
from mixreg.imaging.io.reading import read_cube, read_mask
from mixreg.imaging.scoring import score_map

TRUTH = 1 + np.arange(48)[:, None] // 24 * 3 + np.arange(60) // 20
MEANS = 20 + np.random.default_rng(0).normal(size=(7, 12))
NOISE = np.random.default_rng(1).normal(size=(48, 60, 12))
SCENE = MEANS[TRUTH] + 0.5 * NOISE


def fit_features(cube, mask=None, workers=None, normalise=False, **options):
    workers, used = workers or Workers(), read_mask("mask", mask, cube)
    recipe = Recipe(normalise=(normalise,), **options)
    features = fit_projection(sampling.draw_sample(cube, used, np.True_, workers), recipe, workers)
    return fit_denoising(features, features.project(cube, used, workers), recipe.passes, workers)


def image_of(values, mask=None, **options):
    return fit_features(read_cube(values), mask, **options)[1]


def features_of(cube, **options):
    return fit_features(cube, **options)[0]


def apply(features, cube):
    features.check_bands(cube)
    return features.denoised(features.project(cube, ~cube.border, Workers()), Workers())


def starts_of(image, sizes):
    return agglomerate(image, sizes, 1, np.random.default_rng(0), Workers())[0]


def test_mnf_finds_the_contrasts_where_pca_finds_the_loud_noise():
    values = MEANS[TRUTH] + NOISE * np.repeat([30, 0.3], 6)
    cube = read_cube(values)
    loadings = features_of(cube).views[0].loadings
    assert np.abs(loadings[:6]).max() < 0.01 * np.abs(loadings[6:]).max()
    theirs = PCA(4).fit(values.reshape(-1, 12)).components_.T
    ours = features_of(cube, reduction="pca", dimension=4).views[0].loadings
    assert subspace_angles(ours, theirs).max() < 1e-6


def test_six_classes_span_five_dimensions():
    means = np.pad(3 * np.eye(7), ((0, 0), (0, 5)))
    assert features_of(read_cube(means[TRUTH] + NOISE)).dimension == 5


def test_features_are_free_of_each_bands_units():
    rescaled = SCENE * np.logspace(-8, 8, 12) + 1e3 * np.logspace(-8, 8, 12)
    assert_allclose(image_of(rescaled), image_of(SCENE), atol=1e-3)


def test_normalising_removes_shading():
    shade = np.random.default_rng(2).uniform(0.2, 1, (48, 60, 1))
    shaded, plain = (image_of(values, normalise=True) for values in (SCENE * shade, SCENE))
    assert_allclose(shaded, plain, atol=1e-3)


def test_useless_bands_are_left_out_and_counted():
    extra = np.stack([NOISE[:, :, 0], 0 * TRUTH, 0 * TRUTH + 5, np.nan * TRUTH], axis=2)
    cube = replace(read_cube(np.dstack([SCENE, extra])), bad_bands=(12,))
    features = features_of(cube)
    left_out = {reason: bands.tolist() for reason, bands in features.left_out.items()}
    assert left_out == {"bad": [12], "unchosen": [], "constant": [13, 14], "empty": [15]}
    assert_allclose(apply(features, cube), image_of(SCENE), atol=1e-4)


def test_pixels_without_data_play_no_part():
    framed = np.pad(SCENE, ((3, 0), (0, 4), (0, 0)), constant_values=1e6)
    inside = framed[:, :, 0] < 1e6
    for image in (image_of(framed, inside), image_of(np.where(framed < 1e6, framed, np.nan))):
        assert_array_equal(~np.isnan(image).any(axis=2), inside)
        assert_allclose(image[3:, :-4], image_of(SCENE), atol=1e-4)
        assert_array_equal(starts_of(image, [6]).labels(6) >= 0, inside)


def test_windows_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_PIXELS", 500)
    whole = image_of(SCENE)
    monkeypatch.setattr(cube_module, "WINDOW_VALUES", 2000)
    cube = read_cube(SCENE)
    with Workers(2) as workers:
        assert_allclose(fit_features(cube, workers=workers)[1], whole, atol=1e-5)


def test_without_spatial_structure_nothing_is_smoothed():
    shuffled = np.random.default_rng(3).permutation(SCENE.reshape(-1, 12)).reshape(SCENE.shape)
    features = features_of(read_cube(shuffled))
    assert (features.reduction, features.passes) == ("pca", 0)


def test_a_tiny_scene_with_many_bands_falls_back_on_pca():
    assert features_of(read_cube(SCENE[21:27, 17:23])).reduction == "pca"


@pytest.mark.parametrize("shape", [(1, 2, 1), (2, 1, 3), (1, 9, 2), (3, 3, 12), (40, 1, 2)])
def test_tiny_images_give_finite_features_and_starts(shape):
    image = image_of(np.random.default_rng(5).normal(size=shape))
    assert np.isfinite(image).all()
    assert set(starts_of(image, [2]).labels(2).ravel()) == {0, 1}


def test_another_cube_must_have_the_same_bands():
    centres = np.linspace(400, 950, 12)
    features = features_of(read_cube(SCENE, wavelengths=centres), passes=0)
    crop = apply(features, read_cube(SCENE[:20], wavelengths=centres / 1000))
    assert_allclose(crop, apply(features, read_cube(SCENE))[:20], atol=1e-5)
    with pytest.raises(MixregError, match="11 bands"):
        apply(features, read_cube(SCENE[:, :, 1:]))
    with pytest.raises(MixregError, match="Resample"):
        apply(features, read_cube(SCENE, wavelengths=centres[::-1]))
    with pytest.raises(MixregError, match="band 3"):
        apply(features, replace(read_cube(SCENE), bad_bands=(2,)))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (SCENE * np.nan, {}, "No pixel has data"),
        (SCENE * 0 + 1, {}, "same spectrum"),
        (SCENE[:, :, :1], {"normalise": True}, "brightness alone"),
        (SCENE, {"mask": TRUTH.T}, "mask has shape"),
        (SCENE, {"dimension": 13}, "12 usable bands"),
        (SCENE, {"reduction": "MNF"}, "Did you mean 'mnf'"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(MixregError, match=message):
        segment(values, K=2, **options)


def test_denoising_matches_its_formula():
    image = NOISE[:7, :9, :3].astype(np.float32)
    image[2, 3] = np.nan
    expected = np.full_like(image, np.nan)
    for row, column in np.argwhere(~np.isnan(image[:, :, 0])):
        near = image[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3].reshape(-1, 3)
        near = near[~np.isnan(near[:, 0])]
        weights = np.maximum(1 - np.square(near - image[row, column]).sum(axis=1) / 32, 0) ** 16
        expected[row, column] = np.average(near, axis=0, weights=weights)
    assert_allclose(denoise(image, 2.0, 1, Workers()), expected, atol=1e-5)


def test_small_faint_patches_survive_the_denoising():
    patches = np.random.default_rng(4).integers(1, 7, (6, 6)).repeat(8, axis=0).repeat(10, axis=1)
    labels = starts_of(image_of(MEANS[patches] + NOISE), [6]).labels(6)
    assert score_map(labels + 1, patches)["accuracy"] > 0.95


@pytest.mark.parametrize(
    "values",
    [SCENE, MEANS[TRUTH], SCENE[::2].repeat(2, axis=0), (TRUTH + 0.1 * NOISE.T[0].T)[:, :, None]],
    ids=["noisy", "noiseless", "repeated rows", "one band"],
)
@pytest.mark.parametrize("reduction", ["mnf", "pca", "none"])
def test_starts_recover_the_classes(values, reduction):
    labels = starts_of(image_of(values, reduction=reduction), [6]).labels(6)
    assert score_map(labels + 1, TRUTH)["accuracy"] > 0.98


def test_starts_are_nested_and_have_every_class():
    hierarchy = starts_of(image_of(SCENE), range(1, 20))
    for K in range(1, 19):
        pairs = np.stack([hierarchy.labels(K).ravel(), hierarchy.labels(K + 1).ravel()])
        assert_array_equal(np.unique(pairs[0]), np.arange(K))
        assert np.unique(pairs, axis=1).shape[1] == K + 1


def test_no_start_has_more_classes_than_there_are_spectra():
    assert sorted(starts_of(image_of(MEANS[TRUTH]), range(5, 9)).owners) == [5, 6]
