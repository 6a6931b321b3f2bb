"""The default outlier score: how far a row is from its neighbours, and from each column's tails.

Every reference row is scored as if it had been left out, of the neighbours, the scales and the
tails alike. So all of them serve to rank a new row, and none is spent on a split.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks, map_blocks
from mixreg.ratio.estimators.scaling import FeatureScaling, bounded, pooled_scaling

NEIGHBOURS = 10
MOST_NEIGHBOURS = 3000
"""A larger reference lends this many random rows as neighbours."""
_MOST_LEVELS = 64
_LEAST_VARIANCE = 0.02
"""A factor that nearly always has one level is not stretched beyond this."""
_CHANGED_CONSTANT = 100.0
_SINGLE_PRECISION = 2e-7
_TAIL_SHARE = 0.003
_FARTHEST = 1e6


@dataclass(frozen=True)
class Neighbours:
    """A reference of numbers and levels' codes, in which NaN is a gap and -1 a new level.

    Attributes
    ----------
    reference : array
    is_factor : array of bool
    lent : array of int
        The rows that are neighbours.
    scaling : FeatureScaling
        Of the columns of numbers.
    """

    reference: Floats
    is_factor: Bools
    lent: Ints
    scaling: FeatureScaling

    @classmethod
    def of(cls, reference: Floats, is_factor: Bools, seed: int, workers: Workers) -> Self:
        """Choose the neighbours and the scales."""
        count, numbers = len(reference), reference[:, ~is_factor]
        lent = np.sort(np.random.default_rng(seed).permutation(count)[:MOST_NEIGHBOURS])
        return cls(
            reference,
            is_factor,
            lent,
            pooled_scaling([Blocks.of(numbers)], numbers[lent], True, workers),
        )

    def scores(self, rows: Floats, workers: Workers | None = None) -> Floats:
        """Return the score of each new row."""
        self._pool  # noqa: B018 (made before the threads ask for it)
        return map_blocks(self._scores, rows, workers)

    def own_scores(self, workers: Workers) -> Floats:
        """Return the score of each reference row, against the others."""
        places = np.full(len(self.reference), -1)
        places[self.lent] = np.arange(len(self._pool))
        packed = np.column_stack([self.reference, places])
        return map_blocks(
            lambda rows: self._scores(rows[:, :-1], rows[:, -1].astype(int)), packed, workers
        )

    def _split(self, rows: Floats) -> tuple[Floats, Ints]:
        """Return the scaled numbers, and codes from 0 for the factors and the numbers' gaps."""
        numbers = self.scaling.apply(rows[:, ~self.is_factor]).clip(-_FARTHEST, _FARTHEST)
        codes = np.nan_to_num(rows[:, self.is_factor], nan=-2) + 2
        return numbers, np.hstack([codes, np.isnan(numbers)]).astype(int)

    @cached_property
    def _columns(self) -> "_Columns":
        return _Columns.of(*self._split(self.reference), self.scaling)

    @cached_property
    def _pool(self) -> Floats:
        numbers, codes = self._split(self.reference[self.lent])
        numbers, (factors, levels) = bounded(numbers, np.inf), self._columns.matched
        return np.hstack([numbers**2, numbers, codes[:, factors] == levels])

    def _scores(self, rows: Floats, places: Ints | None = None) -> Floats:
        known, is_own = self._columns, places is not None
        numbers, codes = self._split(rows)
        spread, changed = known.spreads(numbers, is_own)
        weights, novelty = known.mismatches(codes, is_own)
        precision = np.where(np.isnan(numbers) | np.isinf(spread), 0.0, spread**-2.0)
        values, (factors, levels) = bounded(numbers, np.inf), known.matched
        matches = weights[:, factors] * (codes[:, factors] == levels)
        distances = np.hstack([precision, -2 * precision * values, -matches]) @ self._pool.T
        if places is not None:
            distances[np.flatnonzero(places >= 0), places[places >= 0]] = np.inf
        count = min(NEIGHBOURS, len(self.lent) - 1)
        distances.partition(count - 1, axis=1)
        rest = np.sum(precision * values**2 + changed * _CHANGED_CONSTANT**2, axis=1) + weights.sum(
            axis=1
        )
        nearest = np.sqrt(np.abs(np.sort(distances[:, :count], axis=1) + rest[:, None]))
        shares = 1 / np.arange(1, count + 1)
        gross = known.beyond_tails(numbers, spread, changed, is_own)
        return np.log(0.1 + nearest @ shares / shares.sum()) + gross + novelty


class _Columns(NamedTuple):
    """What the reference says of each column. `tails` is side × rank × column."""

    seen: Floats
    median: Floats
    tails: Floats
    step: Floats
    tolerance: Floats
    counts: Floats
    matched: tuple[Ints, Ints]

    @classmethod
    def of(cls, numbers: Floats, codes: Ints, scaling: FeatureScaling) -> Self:
        seen, at = np.maximum((numbers == numbers).sum(axis=0), 1), np.arange(numbers.shape[1])
        ordered = np.nan_to_num(np.sort(numbers, axis=0))
        median, rank = ordered[seen // 2, at], (seen * _TAIL_SHARE).astype(int)
        ranks = np.minimum([rank, rank + 1, 0 * rank, 0 * rank + 1], seen - 1)
        tails = np.array([median - ordered[ranks, at], ordered[seen - 1 - ranks, at] - median])
        low, high = ordered[0], ordered[seen - 1, at]
        is_flag = ~((numbers > low) & (numbers < high)).any(axis=0)
        rounding = _SINGLE_PRECISION * np.abs(scaling.origin) / scaling.unit
        # The last column counts codes that the reference does not have.
        counts = np.array([np.bincount(each, minlength=codes.max() + 2) for each in codes.T], float)
        commonest = np.argsort(np.argsort(-counts, axis=1, kind="stable"), axis=1) < _MOST_LEVELS
        factors, levels = np.nonzero(commonest & (counts > 0))
        is_constant = is_flag & (high - low <= rounding)
        step, tolerance = is_flag * (high - low), np.where(is_constant, rounding, np.nan)
        return cls(seen, median, tails, step, tolerance, counts, (factors, levels))

    def spreads(self, numbers: Floats, is_own: bool) -> tuple[Floats, Bools]:
        """Return each value's unit, and whether it changes a constant, whose unit is infinite."""
        variance, is_constant = np.ones_like(numbers), ~np.isnan(self.tolerance)
        changed = np.abs(numbers - self.median) > self.tolerance
        if is_own:
            # A value's share of the variance was pulled in if it was gross.
            others, square = np.maximum(self.seen - 1, 1), np.nan_to_num(numbers) ** 2
            left = (self.seen - square * self.seen / others) / others
            changed = (np.abs(left) < 1e-6) & (self.step > 0)
            variance = np.maximum(left, 0.25)
        spread = np.maximum(np.sqrt(variance), self.step * np.sqrt(_LEAST_VARIANCE / 2))
        return np.where(is_constant | changed, np.inf, spread), changed

    def mismatches(self, codes: Ints, is_own: bool) -> tuple[Floats, Floats]:
        """Return the squared distance to another level of each factor, and each row's novelty."""
        counts = self.counts[np.arange(codes.shape[1]), np.minimum(codes, self.counts.shape[1] - 1)]
        squares = np.sum(self.counts**2, axis=1) - is_own * (2 * counts - 1)
        variance = 1 - squares / (self.counts[0].sum() - is_own) ** 2
        # A new level means little in a factor that has many levels of one row.
        lone = np.sum(self.counts == 1, axis=1) - is_own * (counts == 1)
        novelty = np.max((counts == is_own) / (1 + np.maximum(lone, 0)), axis=1)
        return 2 / np.maximum(variance, _LEAST_VARIANCE), novelty

    def beyond_tails(self, numbers: Floats, spread: Floats, changed: Bools, is_own: bool) -> Floats:
        """Return what a row adds to its score for its most extreme value.

        One gross error is a small part of a distance in many columns. It is judged against its own
        side of its column, so that a skewed column's usual extremes do not outrank it.
        """
        sizes = np.nan_to_num(np.abs(numbers - self.median))
        tails = np.where((numbers > self.median)[:, None], self.tails[1], self.tails[0])
        usual, largest = (
            np.where(is_own & (sizes >= tails[:, at]), tails[:, at + 1], tails[:, at])
            for at in (0, 2)
        )
        # Neither value of a flag is extreme, however rare it is.
        unit = np.maximum(spread, self.step / 2)
        sizes = np.where(changed, _CHANGED_CONSTANT, sizes / unit)
        usual, largest = (np.maximum(tail / unit, 2.0) for tail in (usual, largest))
        # The bar for a gross value rises with the column's largest, but more slowly: past it, one
        # value outweighs any distance.
        beyond, gross = (
            np.log((sizes / bar).max(axis=1, initial=1.0)) for bar in (usual, 2 * np.sqrt(largest))
        )
        return 2 * beyond + 8 * gross
