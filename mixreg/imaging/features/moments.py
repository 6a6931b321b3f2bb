"""How a sample's spectra vary, across the image and from one pixel to the next."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.imaging.features.sampling import Neighbours
from mixreg.imaging.io.cube import Spectra

Preparation = Callable[[Spectra], Floats]

PIECE_VALUES, FEWEST_PIECE_PIXELS = 2**17, 1024
# Resampling repeats pixels. Where nearly all neighbours are equal, the image has no noise.
NOISELESS_SHARE = 0.9


class Moments(NamedTuple):
    """The `centre` and `total` covariance of some `pixels`, and the `noise` of some `pairs`.

    The noise is half the covariance of the steps between neighbours.
    """

    centre: Floats
    total: Floats
    noise: Floats
    pixels: int
    pairs: int

    @classmethod
    def of(cls, sample: Neighbours, prepared: Preparation, workers: Workers) -> Self:
        """Measure the `prepared` spectra of a sample."""
        pixels = len(sample.spectra)
        origin = prepared(sample.spectra[:: pixels // 256 + 1]).mean(axis=0)

        def sums(spectra: Floats, steps: Floats) -> list[Any]:
            spectra -= origin
            moves = steps != 0
            counts = [moves.sum(axis=0), moves.any(axis=1).sum(), len(steps)]
            return [spectra.sum(axis=0), spectra.T @ spectra, steps.T @ steps, *counts]

        parts = zip(*_each_piece(sums, sample, prepared, workers), strict=True)
        first, second, noise, moves, moved, known = (reduce(np.add, part) for part in parts)
        shift, pairs = first / pixels, int(known if _is_noiseless(moved, known) else moved)
        noise = noise / max(2 * pairs, 1)
        # A coarse band that was resampled to a finer grid shows its noise only where it steps.
        noise[np.diag_indices(len(noise))] /= np.maximum(moves / max(pairs, 1), 1 - NOISELESS_SHARE)
        return cls(origin + shift, second / pixels - np.outer(shift, shift), noise, pixels, pairs)


def lengths(
    sample: Neighbours, prepared: Preparation, centre: Floats, loadings: Floats, workers: Workers
) -> tuple[Floats, Floats]:
    """Return squared distances in some features: from the centre, and between neighbours."""

    def squares(spectra: Floats, steps: Floats) -> list[Floats]:
        return [np.square(part @ loadings).sum(axis=1) for part in (spectra - centre, steps)]

    parts = zip(*_each_piece(squares, sample, prepared, workers), strict=True)
    radii, steps = map(np.concatenate, parts)
    return radii, steps if _is_noiseless(int(np.sum(steps > 0)), len(steps)) else steps[steps > 0]


def _is_noiseless(moved: int, known: int) -> bool:
    return known - moved > NOISELESS_SHARE * known


def _each_piece(
    task: Callable[[Floats, Floats], Any],
    sample: Neighbours,
    prepared: Preparation,
    workers: Workers,
) -> list[Any]:
    """Give a task some spectra at a time, with the steps to those neighbours that they have."""
    size = max(PIECE_VALUES // len(sample.bands), FEWEST_PIECE_PIXELS, 2 * len(sample.bands))

    def run(first: int) -> Any:
        some = slice(first, first + size)
        spectra = prepared(sample.spectra[some])
        steps = prepared(np.concatenate([sample.above[some], sample.left[some]]))
        steps[: len(spectra)] -= spectra
        steps[len(spectra) :] -= spectra
        return task(spectra, steps[~np.isnan(steps.sum(axis=1))])

    return workers.map(run, range(0, len(sample.spectra), size))
