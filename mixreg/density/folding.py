"""Rounds of cross-validation, each with its own folds, and the rows that judge the members."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.fit.validation import folds_of
from mixreg.mixture.sample import Sample

FOLDS = 5
MOST_JUDGES, MOST_FITTED = 10_000, 30_000


@dataclass(frozen=True, eq=False)
class Folding:
    """The rows that are held out for scoring, and those that each fold is fitted to.

    Attributes
    ----------
    judges : ndarray of int
        The rows that are scored: all, or a random part of many. They are in a random order.
    held : ndarray, (folds, judges)
        The part of each one's weight that a fold holds out. It sums to 1 over a round's folds.
    rounds : ndarray of int, (folds,)
    rests : list of tuple
        Each fold's training rows in a random order, with their weights.
    """

    judges: Ints
    held: Floats
    rounds: Ints
    rests: Sequence[tuple[Ints, Floats]]

    @classmethod
    def of(cls, sample: Sample, rounds: int, are_counts: bool, rng: np.random.Generator) -> Self:
        """Deal the units in about the order of their response, so that the folds are alike."""
        unit, weights = np.cumsum(sample.starts_unit) - 1, sample.row_weights
        means = np.bincount(unit, sample.y[0]) / np.bincount(unit)
        places, nothing = means.argsort(kind="stable").argsort(), np.empty((0, len(means)))
        # A row that stands for several may be shared between folds, but a group never is.
        copies = weights if are_counts and sample.groups is None else np.ones(len(means))
        judges = rng.permutation(len(sample))[:MOST_JUDGES]
        held, numbers, rests = [], [], []
        for number in range(rounds):
            shaken = places + rng.uniform(0, 4 * FOLDS, len(means))
            for fold in folds_of(Sample(nothing, nothing, shaken[None], weights=copies), FOLDS):
                parts = (fold.weights / copies)[unit]
                rest = np.flatnonzero(parts < 1)
                rest = rng.choice(rest, min(len(rest), MOST_FITTED), replace=False)
                held.append(parts[judges])
                numbers.append(number)
                rests.append((rest, weights[rest] * (1 - parts[rest])))
        return cls(judges, np.array(held), np.array(numbers), rests)

    def rest(self, sample: Sample, fold: int) -> Sample:
        """Return the rows that a fold is fitted to."""
        rows, weights = self.rests[fold]
        return replace(sample.take(rows), weights=weights, groups=None)
