"""Features on a common scale, so that their units do not matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks

_FARTHEST = 1e60
"""Scaled values stop here, so that their fourth powers are finite."""
_GROSS = 10.0
"""A value counts as at most this many times the deviation that nine rows in ten stay within."""


@dataclass(frozen=True)
class FeatureScaling:
    """The map ``(x - origin) / unit``."""

    origin: Floats
    unit: Floats

    def apply(self, rows: Floats) -> Floats:
        """Return the scaled rows."""
        with np.errstate(over="ignore"):
            scaled = (rows - self.origin) / self.unit
        return np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)

    def undo(self, rows: Floats) -> Floats:
        """Return scaled rows in their own units."""
        return rows * self.unit + self.origin

    def view(self, sample: Blocks) -> Blocks:
        """Return the scaled sample, without copying it."""
        return sample.mapped(self.apply, sample.width)


def pooled_scaling(
    samples: Sequence[Blocks], pilot: Floats, scale: bool, workers: Workers
) -> FeatureScaling:
    """Centre each column and, if `scale`, divide it by its standard deviation over all samples.

    A few gross values would inflate that deviation and so hide their column. They are pulled in
    first, to a limit taken from the `pilot` rows.
    """
    if not isinstance(scale, bool | np.bool_):
        raise MixregError(f"scale must be True or False, not {scale!r}.")
    median = np.sort(pilot, axis=0)[len(pilot) // 2]
    if not scale:
        return FeatureScaling(median, np.ones_like(median))
    deviations = np.sort(np.abs(pilot - median), axis=0)
    usual, largest = deviations[len(pilot) * 9 // 10], deviations[-1]
    rough = FeatureScaling(median, np.where(usual > 0, usual, np.where(largest > 0, largest, 1.0)))
    limit = np.where(usual > 0, _GROSS, np.inf)

    def powers(block: Floats) -> Floats:
        pulled = np.clip(rough.apply(block), -limit, limit)
        return np.stack([pulled.sum(axis=0), np.einsum("ij,ij->j", pulled, pulled)])

    count = sum(len(sample) for sample in samples)
    mean, square = np.sum([sample.total(powers, workers) for sample in samples], axis=0) / count
    spread = np.sqrt(np.maximum(square - mean**2, 0.0))
    return FeatureScaling(
        median + mean * rough.unit, np.where(spread > 0, spread * rough.unit, 1.0)
    )
