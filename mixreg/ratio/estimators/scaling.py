"""Features on a common scale, so that their units do not matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks, Task

_FARTHEST = 1e60
"""Scaled values stop here, so that their fourth powers are finite."""
_BOUND = 3.5
GROSS = 10.0
"""A value counts as at most this many times the deviation that nine rows in ten stay within."""


class FeatureLayout(NamedTuple):
    """For each feature, a number that a factor's indicators share, and how its gaps are read.

    Gaps are `unmarked` if no feature indicates them, as too few training rows have one.
    """

    groups: Ints
    unmarked: Bools

    @classmethod
    def plain(cls, width: int) -> Self:
        """Return the layout of columns that each stand alone."""
        return cls(np.arange(width), np.zeros(width, bool))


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
    samples: Sequence[Blocks],
    pilot: Floats,
    scale: bool,
    workers: Workers,
    groups: Ints | None = None,
) -> FeatureScaling:
    """Centre each column and, if `scale`, divide it by its standard deviation over all samples.

    A few gross values would inflate that deviation and so hide their column. They are pulled in
    first, to a limit taken from the `pilot` rows. Gaps are passed over. Columns with the same
    number in `groups`, the indicators of a factor, share a variance of 1.
    """
    if not isinstance(scale, bool | np.bool_):
        raise MixregError(f"scale must be True or False, not {scale!r}.")
    seen, columns = np.maximum((pilot == pilot).sum(axis=0), 1), np.arange(pilot.shape[1])

    def ranked(values: Floats, ranks: Ints) -> Floats:
        return np.nan_to_num(np.sort(values, axis=0)[ranks, columns])

    median = ranked(pilot, seen // 2)
    if not scale:
        return FeatureScaling(median, np.ones_like(median))
    usual, largest = ranked(np.abs(pilot - median), np.array([seen * 9 // 10, seen - 1]))
    rough = FeatureScaling(median, np.where(usual > 0, usual, np.where(largest > 0, largest, 1.0)))
    limit = np.where(usual > 0, GROSS, np.inf)

    def powers(block: Floats) -> Floats:
        pulled = np.clip(rough.apply(block), -limit, limit)
        counts = np.full(len(limit), len(block))
        if (gaps := np.isnan(pulled)).any():
            pulled[gaps], counts = 0.0, counts - gaps.sum(axis=0)
        return np.stack([counts, pulled.sum(axis=0), np.einsum("ij,ij->j", pulled, pulled)])

    sums = np.sum([sample.total(powers, workers) for sample in samples], axis=0)
    mean, square = sums[1:] / np.maximum(sums[0], 1)
    spread = np.sqrt(np.maximum(square - mean**2, 0.0)) * rough.unit
    if groups is not None:
        shared = np.bincount(groups)[groups] > 1
        variances = np.bincount(groups, np.where(shared, spread, 0.0) ** 2)
        spread[shared] = np.sqrt(variances)[groups[shared]]
    return FeatureScaling(median + mean * rough.unit, np.where(spread > 0, spread, 1.0))


def bounded(rows: Floats, reach: float = _BOUND) -> Floats:
    """Return scaled rows with their tails pulled in, and their gaps at the mean."""
    pulled = np.clip(rows, -reach, reach)
    pulled[np.isnan(pulled)] = 0.0
    return pulled


class ColumnMoments(NamedTuple):
    """The rows' total mass and effective number, and each column's moments where it has no gap."""

    mass: float
    ess: float
    share: Floats
    mean: Floats
    variance: Floats


def column_moments(sample: Blocks, workers: Workers, factors: Task | None = None) -> ColumnMoments:
    """Return the weighted moments, with the masses times any `factors` of the rows."""

    def sums(rows: Floats, mass: Floats) -> Floats:
        mass = mass * factors(rows) if factors else mass
        known = np.where(seen := rows == rows, rows, 0.0)
        return np.concatenate(
            [[mass.sum(), mass @ mass], mass @ seen, mass @ known, mass @ known**2]
        )

    (mass, square), rest = np.split(sample.weighted_total(sums, workers), [2])
    seen, first, second = rest.reshape(3, -1)
    mean = quotient(first, seen)
    variance = np.maximum(quotient(second, seen) - mean**2, 0.0)
    return ColumnMoments(
        mass, mass * (mass / square) if square else 0.0, seen / (mass or 1), mean, variance
    )


def quotient(top: Floats, bottom: Floats) -> Floats:
    """Divide, with NaN where the bottom is not positive."""
    return np.divide(top, bottom, out=np.full_like(top, np.nan), where=bottom > 0)
