"""What a result keeps of the cube itself: a false-colour picture, and each class's spectrum."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.imaging.features.projection import Features
from mixreg.imaging.fit.pixels import Labels
from mixreg.imaging.fit.search import ImageFit
from mixreg.imaging.io.cube import Cube, Spectra
from mixreg.imaging.io.mosaic import Tile

# Near infrared, red and green, in nanometres: the colour infrared of aerial surveys.
INFRARED_RED_GREEN = (850, 650, 550)


@dataclass(frozen=True, eq=False)
class Overview:
    """A cube without its values.

    Attributes
    ----------
    picture : ndarray
        Rows × columns × RGBA, of the three `shown_bands` (from 0).
    tiles : tuple of Tile
        Where each cube lies in the picture, and on the ground.
    files : tuple of str
        The cube's files, which `write` will not replace.
    """

    picture: NDArray[np.uint8]
    shown_bands: Ints
    wavelength_units: str
    tiles: tuple[Tile, ...]
    files: tuple[str, ...]


def survey(
    cube: Cube, tiles: tuple[Tile, ...], features: Features, fits: list[ImageFit], workers: Workers
) -> tuple[Overview, list[ImageFit]]:
    """Read the cube once, for its overview and for the `spectra` of each fit."""
    from scipy.sparse import csc_array

    maps = [(fit.labels, fit.candidate.K) for fit in fits if fit.labels is not None]
    if not maps:
        first = fits[0].candidate
        raise MixregError(f"K = {first.K} cannot be fitted: {first.reason}. Try a smaller K.")
    firsts = np.cumsum([0, *(K + 1 for _, K in maps)])
    shown, channels = _shown_bands(features), np.empty((*cube.shape[:2], 3), dtype=np.float32)

    def add_up(rows: slice, window: Spectra) -> Floats:
        channels[rows] = window[:, :, shown]
        spectra = window.reshape(-1, cube.shape[2])
        classes = (np.stack([labels[rows].ravel() for labels, _ in maps], 1) + firsts[:-1]).ravel()
        members = csc_array(
            (np.ones(len(classes)), classes, np.arange(len(spectra) + 1) * len(maps)),
            shape=(firsts[-1], len(spectra)),
        )
        counts = np.bincount(classes, minlength=firsts[-1])[:, None]
        if (gaps := np.isnan(spectra)).any():
            spectra[gaps] = 0
            counts = counts - members @ gaps
        return np.array(np.broadcast_arrays(members @ spectra, counts))

    sums, counts = functools.reduce(np.add, cube.visit(add_up, workers))
    means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
    picture = _stretched(channels, maps[0][0])
    overview = Overview(picture, shown, cube.wavelength_units, tiles, cube.files)
    parts = iter(np.split(means, firsts[1:-1]))
    return overview, [replace(fit, spectra=next(parts)[1:]) if fit.mixture else fit for fit in fits]


def _shown_bands(features: Features) -> Ints:
    bands = features.bands
    if features.wavelengths is not None:
        for unit in (1, 1e3):
            gaps = np.abs(np.subtract.outer(INFRARED_RED_GREEN, features.wavelengths[bands] * unit))
            if gaps.min(axis=1).max() < 60:
                return bands[gaps.argmin(axis=1)]
    if len(bands) == 3:
        return bands
    return bands[(len(bands) * np.array([0.6, 0.35, 0.1])).astype(int)]


def _stretched(channels: NDArray[np.float32], labels: Labels) -> NDArray[np.uint8]:
    present = labels > 0
    values = channels[present]
    low, high = np.quantile(values, [0.02, 0.98], axis=0).astype(np.float32)
    picture = np.zeros((*labels.shape, 4), dtype=np.uint8)
    picture[present, :3] = 255 * np.clip((values - low) / np.where(high > low, high - low, 1), 0, 1)
    picture[present, 3] = 255
    return picture
