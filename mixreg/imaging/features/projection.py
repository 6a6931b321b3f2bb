"""The map from spectra to the few features that the mixture is fitted to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.bands import UNITS
from mixreg.imaging.features.denoising import NOISE_PASSES, Singles, denoise
from mixreg.imaging.io.cube import Cube, Spectra

TRANSFORMS = ("none", "sqrt", "log")


@dataclass(frozen=True, eq=False)
class View:
    """Some of the features: those of the spectra, or with `normalise` those of their shapes.

    Attributes
    ----------
    normalise : bool
        Whether each spectrum is first scaled to unit length.
    centre, loadings : ndarray
        Before denoising, the features are (spectrum - centre) @ loadings. Their scale is such that
        half the mean squared difference between neighbours is 1 for each feature, on average.
    reach : float
        A wild pixel is drawn in to this distance from the centre, lest it drag a class with it.
    noise_tolerance, texture_tolerance : float
        The squared distance within which denoising treats neighbours as alike: in its first two
        passes, and in the others.
    """

    normalise: bool
    centre: Floats
    loadings: Floats
    reach: float
    noise_tolerance: float
    texture_tolerance: float = 0.0

    def project(self, spectra: Floats) -> Floats:
        """Return pixels × features."""
        features = spectra @ self.loadings / divisors(spectra, self.normalise)
        features -= self.centre @ self.loadings
        return features / np.maximum(divisors(features, True) / self.reach, 1)


@dataclass(frozen=True, eq=False)
class Features:
    """A map from spectra to features, valid for any cube with the same bands.

    Attributes
    ----------
    n_bands : int
    wavelengths : ndarray or None
    bands : ndarray
        The bands that are used, from 0.
    left_out : dict
        The other bands, under the reasons "bad", "unchosen", "empty" and "constant".
    transform : str
    floor : float
        The least value of which a logarithm is taken.
    reduction : str
    views : tuple of View
        Their features stand side by side, and each is denoised by itself.
    whitener : ndarray or None
        It takes a centred spectrum to what the first view's features leave of it, with a variance
        of 1 or less in each direction. Its squared length is a pixel's *residual*. A result that
        was saved in format 1 has none.
    passes : int
        The passes of denoising, or 0.
    is_patternless : bool
        Whether neighbours were no more alike than any two pixels, as far as could be told.
    """

    n_bands: int
    wavelengths: Floats | None
    bands: Ints
    left_out: dict[str, Ints]
    transform: str
    floor: float
    reduction: str
    views: tuple[View, ...]
    whitener: Singles | None
    passes: int
    is_patternless: bool

    @property
    def columns(self) -> list[slice]:
        """Where each view's features are."""
        ends = np.cumsum([0, *(view.loadings.shape[1] for view in self.views)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def dimension(self) -> int:
        """The number of features."""
        return self.columns[-1].stop

    def of_spectra(self, values: Spectra) -> Singles:
        """Replace the last axis by the features, not yet denoised, and then the residual."""
        spectra = values.reshape(-1, self.n_bands)
        if len(self.bands) < self.n_bands:
            spectra = spectra.take(self.bands, axis=1)
        spectra, first = transformed(spectra, self.transform, self.floor), self.views[0]
        table = np.zeros((len(spectra), self.dimension + 1), dtype=np.float32)
        for view, columns in zip(self.views, self.columns, strict=True):
            table[:, columns] = view.project(spectra)
        if self.whitener is not None:
            if first.normalise:
                spectra /= divisors(spectra, True)
            with np.errstate(over="ignore", invalid="ignore"):
                left = np.subtract(spectra, first.centre, out=spectra).astype("f4") @ self.whitener
                table[:, -1] = np.fmin(np.einsum("ij,ij->i", left, left), 1e30)
        table[~np.isfinite(table).all(axis=1)] = np.nan
        return table.reshape(*values.shape[:-1], -1)

    def project(self, cube: Cube, used: Bools, workers: Workers) -> Singles:
        """Return `of_spectra` for a cube, with NaN where there are no data."""
        planes = np.empty((*cube.shape[:2], self.dimension + 1), dtype=np.float32)
        for rows, part in cube.visit(lambda rows, window: (rows, self.of_spectra(window)), workers):
            planes[rows] = part
        planes[~used] = np.nan
        return planes

    def denoised(self, planes: Singles, workers: Workers) -> Singles:
        """Return rows × columns × features, given what `project` returns."""
        first, parts = min(self.passes, NOISE_PASSES), []
        for view, columns in zip(self.views, self.columns, strict=True):
            quiet = denoise(planes[:, :, columns], view.noise_tolerance, first, workers)
            parts.append(denoise(quiet, view.texture_tolerance, self.passes - first, workers))
        return np.concatenate(parts, axis=2)

    def check_bands(self, cube: Cube) -> None:
        """Refuse a cube whose bands are not the fit's."""
        if cube.shape[2] != self.n_bands:
            advice = " If its bands are not its last axis, pass read_cube(..., axes=)."
            raise MixregError(
                f"This cube has {cube.shape[2]} bands, but the fit has {self.n_bands}."
                + advice * (self.n_bands in cube.shape[:2])
            )
        if len(spoilt := np.intersect1d(cube.bad_bands, self.bands)):
            raise MixregError(
                f"The fit uses band {spoilt[0] + 1}, which this cube marks as bad. "
                "Fit again without it, through bands=."
            )
        check_wavelengths(cube.wavelengths, self.wavelengths, "this cube", "the fit")


def check_wavelengths(found: Any, expected: Any, name: str, reference: str) -> None:
    """Refuse wavelengths that are further from those expected than the bands are apart."""
    if found is None or expected is None or len(expected) == 1:
        return
    spacing = np.median(np.abs(np.diff(expected)))
    gap = min((np.abs(found * unit - expected) for unit in UNITS), key=np.max)
    if gap.max() > spacing:
        band = gap.argmax()
        raise MixregError(
            f"Band {band + 1} is at {found[band]:g} in {name}, but at {expected[band]:g} in "
            f"{reference}. Resample it to the same wavelengths."
        )


def transformed(spectra: Spectra, transform: str, floor: float) -> Floats:
    """Return a copy of the spectra in double precision, or their roots or logarithms."""
    values = spectra.astype(np.float64)
    if transform == "sqrt":
        return np.copysign(np.sqrt(np.abs(values)), values, out=values)
    if transform == "log":
        return np.log(np.maximum(values, floor, out=values), out=values)
    return values


def divisors(spectra: Floats, normalise: bool) -> Any:
    """Return what scales each row to unit length, or else 1."""
    if not normalise:
        return 1.0
    lengths = np.sqrt(np.einsum("ij,ij->i", spectra, spectra))[:, None]
    return np.where(lengths == 0, 1, lengths)
