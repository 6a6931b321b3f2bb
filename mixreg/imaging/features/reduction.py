"""The choice of a cube's features, from a sample of its spectra."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import NOISE_PASSES, Singles, denoise, passes_for, texture
from mixreg.imaging.features.moments import Moments, lengths
from mixreg.imaging.features.projection import Features, View, divisors, transformed
from mixreg.imaging.features.sampling import Neighbours

REDUCTIONS = ("mnf", "pca", "none")
# This share of each band's variance counts as noise. Without it, faint but smooth artefacts of
# the sensor and the atmosphere would rank beside the contrasts on the ground.
NOISE_FLOOR = 0.003
# The same for residuals, which are meant to show what is faint.
RESIDUAL_FLOOR = 0.001
# A component is kept if its signal-to-noise ratio is at least this share of the first one's.
WEAKEST_SIGNAL = 1 / 15
FEWEST_FEATURES, WIDE_FEATURES, MOST_FEATURES = 3, 16, 20
# With fewer, some combination of the bands is smooth by chance, and the classes become tiles.
FEWEST_PIXELS_PER_BAND = 5


class Recipe(NamedTuple):
    """How to make features.

    Attributes
    ----------
    reduction : {"mnf", "pca", "none"}
        The minimum noise fraction, with the noise taken from differences between neighbours;
        principal components; or every band. Where neighbours are no more alike than any two
        pixels, or there are under five pixels for each band, "mnf" has nothing to go on: it
        becomes "pca", and nothing is denoised unless a number of passes is given.
    dimension : int, optional
        The features of each view. By default, the number of components whose signal-to-noise
        ratio is beyond chance and at least 1/15 of the largest, between 3 and 20.
    transform : {"none", "sqrt", "log"}
    normalise : tuple of bool
        For each view, whether it scales the spectra to unit length, which removes shading.
    passes : int, optional
        Passes of denoising. By default, as many as the image's grain can take.
    is_wide : bool
        Whether the first view by default has 16 features or more, however faint they are.
    """

    reduction: str = "mnf"
    dimension: int | None = None
    transform: str = "none"
    normalise: tuple[bool, ...] = (False,)
    passes: int | None = None
    is_wide: bool = False


def fit_projection(sample: Neighbours, recipe: Recipe, workers: Workers) -> Features:
    """Return the features of a recipe, apart from what `fit_denoising` learns from the image."""
    bands, floor = len(sample.bands), 0.0
    if recipe.dimension and recipe.dimension > bands:
        raise MixregError(
            f"dimension is {recipe.dimension}, but the cube has {bands} usable bands."
        )
    if recipe.transform == "log":
        if np.mean(positive := sample.spectra > 0) < 0.25:
            raise MixregError(
                "Most values are not positive, so they have no logarithm. Try 'sqrt'."
            )
        floor = float(np.quantile(sample.spectra[positive], 0.001)) / 2
    fits = [_fit_view(sample, recipe, floor, normalise, workers) for normalise in recipe.normalise]
    if (first := fits[0]) is None:
        raise MixregError("The spectra differ in brightness alone, which normalise removes.")
    view, total, is_patternless = first
    others = [fit[0] for fit in fits[1:] if fit and not fit[2]]
    return Features(
        sample.n_bands,
        sample.wavelengths,
        sample.bands,
        sample.left_out,
        recipe.transform,
        floor,
        "pca" if is_patternless and recipe.reduction == "mnf" else recipe.reduction,
        (view, *others),
        _residual_whitener(total, view.loadings, len(sample.spectra)),
        0,
        is_patternless,
    )


def fit_denoising(
    features: Features, planes: Singles, passes: int | None, workers: Workers
) -> tuple[Features, Singles]:
    """Set the denoising from the projected image, and return the denoised features too."""
    if passes == 0 or (passes is None and features.is_patternless):
        return features, features.denoised(planes, workers)
    first, views, parts = min(passes or NOISE_PASSES, NOISE_PASSES), [], []
    for view, columns in zip(features.views, features.columns, strict=True):
        quiet = denoise(planes[:, :, columns], view.noise_tolerance, first, workers)
        passes = passes or passes_for(planes[:, :, columns])
        views.append(replace(view, texture_tolerance=min(texture(quiet), view.noise_tolerance)))
        parts.append(denoise(quiet, views[-1].texture_tolerance, passes - first, workers))
    return replace(features, views=tuple(views), passes=passes or 0), np.concatenate(parts, axis=2)


def _fit_view(
    sample: Neighbours, recipe: Recipe, floor: float, normalise: bool, workers: Workers
) -> tuple[View, Floats, bool] | None:
    """Return the view, the covariance of its spectra, and whether they showed no pattern."""

    def prepared(values: np.ndarray) -> Floats:
        spectra = transformed(values, recipe.transform, floor)
        return np.divide(spectra, divisors(spectra, True), out=spectra) if normalise else spectra

    moments = Moments.of(sample, prepared, workers)
    centre, total = moments.centre, moments.total
    if normalise and np.trace(total) < 1e-12:
        return None
    directions, signals = _noise_fractions(moments)
    is_patternless = not signals
    if recipe.reduction == "pca" or is_patternless:
        variances, directions = np.linalg.eigh(total)
        directions = directions[:, ::-1]
        signals = signals or int(np.sum(variances > variances.mean()))
    is_wide = recipe.is_wide and normalise == recipe.normalise[0]
    fewest = WIDE_FEATURES if is_wide else FEWEST_FEATURES
    loadings = directions[:, : recipe.dimension or np.clip(signals, fewest, MOST_FEATURES)]
    loadings = np.eye(len(total)) if recipe.reduction == "none" else _signed(loadings, total)
    radii, distances = lengths(sample, prepared, centre, loadings, workers)
    # Without any neighbours, the scale comes from the spread of the pixels.
    distances = distances if distances.any() else radii
    unit = distances.mean() / (2 * loadings.shape[1])
    # The lower quartile comes from flat areas, even in an image that is mostly texture.
    tolerance = float(2 * np.quantile(distances, 0.25) / unit)
    reach = float(2 * np.sqrt(radii.max() / unit))
    view = View(normalise, centre, loadings / np.sqrt(unit), reach, tolerance)
    return view, total, is_patternless


def _residual_whitener(total: Floats, loadings: Floats, pixels: int) -> Singles:
    spread = np.sqrt(np.diag(total))
    spread[spread == 0] = 1
    total, loadings = total / np.outer(spread, spread), loadings * spread[:, None]
    explained = np.linalg.pinv(loadings.T @ total @ loadings, hermitian=True) @ loadings.T @ total
    leaves = np.eye(len(total)) - loadings @ explained
    left = leaves.T @ total @ leaves
    # With few pixels for each band, some directions seem quiet only by chance.
    left += np.diag(RESIDUAL_FLOOR + np.diag(left) * len(left) / pixels)
    variances, axes = np.linalg.eigh(left)
    return (leaves @ axes / np.sqrt(variances) / spread[:, None]).astype(np.float32)


def _noise_fractions(moments: Moments) -> tuple[Floats, int]:
    """Return directions by falling signal-to-noise ratio, and how many of them matter."""
    from scipy.linalg import eigh

    _, total, noise, pixels, pairs = moments
    bands = len(total)
    if not pairs or pixels < FEWEST_PIXELS_PER_BAND * bands:
        return np.eye(bands), 0
    spread = np.sqrt(np.diag(total))
    spread[spread == 0] = 1
    units = np.outer(spread, spread)
    ratios, directions = eigh(total / units, noise / units + NOISE_FLOOR * np.eye(bands))
    signal = ratios[::-1] - 1
    # In white noise, the largest autocorrelation of any direction is near √(2 bands / pairs).
    by_chance = (np.sqrt(2 * bands) + 3) / np.sqrt(pairs)
    least = max(by_chance / max(1 - by_chance, 0.5), WEAKEST_SIGNAL * signal[0])
    return directions[:, ::-1] / spread[:, None], int(np.count_nonzero(signal > least))


def _signed(directions: Floats, total: Floats) -> Floats:
    """Fix the signs, which LAPACK leaves open: a feature rises with its most correlated band."""
    strengths = total @ directions / np.sqrt(np.diag(total) + np.finfo(float).tiny)[:, None]
    leading = np.take_along_axis(strengths, np.abs(strengths).argmax(axis=0)[None], axis=0)
    return directions * np.where(leading < 0, -1, 1)
