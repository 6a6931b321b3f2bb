"""The few features of each spectrum that the mixture is fitted to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixreg.core.arguments import one_of, whole_number
from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.denoising import STEPS_PER_PASS, Singles, denoise, texture
from mixreg.imaging.features.sampling import Neighbours, draw_sample, pixel_mask
from mixreg.imaging.io.cube import Cube, Spectra

REDUCTIONS = ("mnf", "pca", "none")
DENOISING_PASSES = 40
# The first passes remove the noise of single pixels, and the others the texture that is left.
NOISE_PASSES = 2
# This share of each band's variance counts as noise. Without it, faint but smooth artefacts of
# the sensor and the atmosphere would rank beside the contrasts on the ground.
NOISE_FLOOR = 0.01
# A component is kept if its signal-to-noise ratio is at least this share of the first one's.
WEAKEST_SIGNAL = 1 / 15
FEWEST_FEATURES, MOST_FEATURES = 3, 20
# With fewer, some combination of the bands is smooth by chance, and the classes become tiles.
FEWEST_PIXELS_PER_BAND = 5
# Resampling repeats pixels. Where nearly all neighbours are equal, the image has no noise.
NOISELESS_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Features:
    """A map from spectra to features, fitted by `fit_features` and valid for any like cube.

    Attributes
    ----------
    reduction : str
    normalise : bool
        Whether each spectrum is first scaled to unit length.
    n_bands : int
    wavelengths : ndarray or None
    bands : ndarray
        The bands that are used, from 0.
    left_out : dict
        The other bands, under the reasons "bad", "empty" and "constant".
    centre, loadings : ndarray
        Before denoising, the features are (spectrum[bands] - centre) @ loadings. Their scale is
        such that half the mean squared difference between neighbours is 1 for each feature,
        on average.
    noise_tolerance, texture_tolerance : float
        The squared distance within which denoising treats neighbours as alike: in its first two
        passes, and in the others.
    passes : int
        The passes of denoising, or 0.
    is_patternless : bool
        Whether neighbours were no more alike than any two pixels, as far as could be told.
    """

    reduction: str
    normalise: bool
    n_bands: int
    wavelengths: Floats | None
    bands: Ints
    left_out: dict[str, Ints]
    centre: Floats
    loadings: Floats
    noise_tolerance: float
    texture_tolerance: float
    passes: int
    is_patternless: bool

    @property
    def dimension(self) -> int:
        """The number of features."""
        return self.loadings.shape[1]

    def denoised(self, projected: Singles, workers: Workers) -> Singles:
        """Finish what `project` began."""
        return self._remove_texture(self._remove_noise(projected, workers), workers)

    def project(self, cube: Cube, mask: Any = None, workers: Workers | None = None) -> Singles:
        """Return rows × columns × features before denoising, with NaN where there are no data."""
        self.check_bands(cube)
        workers, used = workers or Workers(), pixel_mask(mask, cube)
        workers.expect(1)
        image = np.empty((*cube.shape[:2], self.dimension), dtype=np.float32)
        for rows, window in cube.windows():
            spectra = window.reshape(-1, self.n_bands)
            if len(self.bands) < self.n_bands:
                spectra = spectra.take(self.bands, axis=1)
            centred = _prepared(spectra, self.normalise)
            centred -= self.centre
            image[rows] = (centred @ self.loadings).reshape(*window.shape[:2], -1)
            workers.advance(len(window) / cube.shape[0])
        image[~used | cube.border | ~np.isfinite(image).all(axis=2)] = np.nan
        return image

    def _remove_noise(self, image: Singles, workers: Workers) -> Singles:
        return denoise(image, self.noise_tolerance, min(self.passes, NOISE_PASSES), workers)

    def _remove_texture(self, image: Singles, workers: Workers) -> Singles:
        return denoise(image, self.texture_tolerance, max(self.passes - NOISE_PASSES, 0), workers)

    def check_bands(self, cube: Cube) -> None:
        """Refuse a cube whose bands are not the fit's."""
        if cube.shape[2] != self.n_bands:
            raise MixregError(
                f"This cube has {cube.shape[2]} bands, but the fit has {self.n_bands}."
            )
        if len(spoilt := np.intersect1d(cube.bad_bands, self.bands)):
            raise MixregError(
                f"The fit uses band {spoilt[0] + 1}, which this cube marks as bad. "
                "Fit again with that band set to NaN."
            )
        if cube.wavelengths is None or self.wavelengths is None or self.n_bands == 1:
            return
        spacing = np.median(np.abs(np.diff(self.wavelengths)))
        # One cube may be in nanometres and the other in micrometres.
        gaps = [np.abs(cube.wavelengths * unit - self.wavelengths) for unit in (1, 1e3, 1e-3)]
        if (gap := min(gaps, key=np.max)).max() > spacing:
            band = gap.argmax()
            raise MixregError(
                f"Band {band + 1} is at {cube.wavelengths[band]:g} in this cube, but at "
                f"{self.wavelengths[band]:g} in the fit. Resample it to the fit's wavelengths."
            )


def fit_features(
    cube: Cube,
    mask: Any = None,
    *,
    reduction: str = "mnf",
    dimension: int | None = None,
    normalise: bool = False,
    passes: int = DENOISING_PASSES,
    workers: Workers | None = None,
) -> tuple[Features, Singles]:
    """Choose the features of a cube, and compute them. The cube is read twice.

    Parameters
    ----------
    cube : Cube
    mask : array_like, optional
        Rows × columns that are True at the pixels to use.
    reduction : {"mnf", "pca", "none"}
        The minimum noise fraction, with the noise taken from differences between neighbours;
        principal components; or every band. Where neighbours are no more alike than any two
        pixels, or there are under five pixels for each band, "mnf" has nothing to go on: it
        becomes "pca", and nothing is denoised.
    dimension : int, optional
        By default, the number of components whose signal-to-noise ratio is beyond chance and at
        least 1/15 of the largest, between 3 and 20.
    normalise : bool
        Scale each spectrum to unit length first, which removes shading.
    passes : int
        Passes of edge-preserving denoising, or 0 for none.
    workers : Workers, optional

    Returns
    -------
    features : Features
    image : ndarray
        The cube's features, denoised.
    """
    one_of("reduction", reduction, REDUCTIONS)
    dimension = None if dimension is None else whole_number("dimension", dimension)
    if dimension and reduction == "none":
        raise MixregError("reduction='none' keeps every band, so it takes no dimension.")
    workers, used = workers or Workers(), pixel_mask(mask, cube)
    workers.expect(1 + passes * STEPS_PER_PASS)
    features = _fit_projection(
        cube, draw_sample(cube, used, workers), reduction, dimension, bool(normalise), passes
    )
    quiet = features._remove_noise(features.project(cube, used, workers), workers)
    features = replace(features, texture_tolerance=min(texture(quiet), features.noise_tolerance))
    return features, features._remove_texture(quiet, workers)


def _fit_projection(
    cube: Cube,
    sample: Neighbours,
    reduction: str,
    dimension: int | None,
    normalise: bool,
    passes: int,
) -> Features:
    bands = len(sample.bands)
    if dimension and dimension > bands:
        raise MixregError(f"dimension is {dimension}, but the cube has {bands} usable bands.")
    spectra = _prepared(sample.spectra, normalise)
    centre = spectra.mean(axis=0)
    spectra -= centre
    total = spectra.T @ spectra / len(spectra)
    if normalise and np.trace(total) < 1e-12:
        raise MixregError("The spectra differ in brightness alone, which normalise removes.")
    steps = _steps(sample, normalise)
    directions, signals = _noise_fractions(total, steps, len(spectra))
    is_patternless = not signals
    if is_patternless:
        reduction, passes = "pca" if reduction == "mnf" else reduction, 0
    if reduction == "pca":
        variances, directions = np.linalg.eigh(total)
        directions = directions[:, ::-1]
        signals = signals or int(np.sum(variances > variances.mean()))
    count = dimension or np.clip(signals, FEWEST_FEATURES, MOST_FEATURES)
    loadings = np.eye(bands) if reduction == "none" else _signed(directions[:, :count], total)
    # Without any neighbours, the scale comes from the spread of the pixels.
    distances = np.square((steps if steps.any() else spectra) @ loadings).sum(axis=1)
    unit = distances.mean() / (2 * loadings.shape[1])
    # The lower quartile comes from flat areas, even in an image that is mostly texture.
    tolerance = 2 * np.quantile(distances, 0.25) / unit
    return Features(
        reduction=reduction,
        normalise=normalise,
        n_bands=cube.shape[2],
        wavelengths=cube.wavelengths,
        bands=sample.bands,
        left_out=sample.left_out,
        centre=centre,
        loadings=loadings / np.sqrt(unit),
        noise_tolerance=float(tolerance),
        texture_tolerance=0.0,
        passes=passes,
        is_patternless=is_patternless,
    )


def _prepared(spectra: Spectra, normalise: bool) -> Floats:
    prepared = spectra.astype(np.float64)
    if normalise:
        lengths = np.linalg.norm(prepared, axis=1, keepdims=True)
        prepared /= np.where(lengths == 0, 1, lengths)
    return prepared


def _steps(sample: Neighbours, normalise: bool) -> Floats:
    """Return the differences between neighbouring spectra."""
    own = _prepared(sample.spectra, normalise)
    steps = np.concatenate(
        [_prepared(near, normalise) - own for near in (sample.above, sample.left)]
    )
    known, moved = ~np.isnan(steps).any(axis=1), steps.any(axis=1)
    noiseless = np.count_nonzero(~moved) > NOISELESS_SHARE * np.count_nonzero(known)
    return steps[known if noiseless else known & moved]


def _noise_fractions(total: Floats, steps: Floats, pixels: int) -> tuple[Floats, int]:
    """Return directions by falling signal-to-noise ratio, and how many of them matter."""
    from scipy.linalg import eigh

    bands = len(total)
    if not len(steps) or pixels < FEWEST_PIXELS_PER_BAND * bands:
        return np.eye(bands), 0
    spread = np.sqrt(np.diag(total))
    spread[spread == 0] = 1
    units = np.outer(spread, spread)
    noise = steps.T @ steps / (2 * len(steps))
    ratios, directions = eigh(total / units, noise / units + NOISE_FLOOR * np.eye(bands))
    signal = ratios[::-1] - 1
    # In white noise, the largest autocorrelation of any direction is near √(2 bands / pairs).
    by_chance = (np.sqrt(2 * bands) + 3) / np.sqrt(min(len(steps), 2 * pixels))
    least = max(by_chance / max(1 - by_chance, 0.5), WEAKEST_SIGNAL * signal[0])
    return directions[:, ::-1] / spread[:, None], int(np.count_nonzero(signal > least))


def _signed(directions: Floats, total: Floats) -> Floats:
    """Fix the signs, which LAPACK leaves open: a feature rises with its most correlated band."""
    strengths = total @ directions / np.sqrt(np.diag(total) + np.finfo(float).tiny)[:, None]
    leading = np.take_along_axis(strengths, np.abs(strengths).argmax(axis=0)[None], axis=0)
    return directions * np.where(leading < 0, -1, 1)
