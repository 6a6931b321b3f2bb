"""Rows as the members of a stack see them: bounded, and with their gaps filled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.ratio.estimators.labelled import Labelled
from mixreg.ratio.estimators.ridge import spectrum
from mixreg.ratio.estimators.scaling import FeatureLayout, bounded

_DONORS = 5
_SIDES: tuple[Any, ...] = ("left", "right")


def filled(packed: Sequence[Floats], layout: FeatureLayout, rng: np.random.Generator) -> Labelled:
    """Join two samples of scaled and packed rows.

    A gap that has an indicator is set to the mean. Without one, that would make a heap which only
    the test sample has, and draw the weights to it. Such a gap takes the value of a row that is
    predicted alike from the other columns, in its own sample if it can.
    """
    data = Labelled.of(*packed)
    gaps, rows = np.isnan(data.rows), bounded(data.rows)
    for group in np.unique(layout.groups[layout.unmarked]):
        own = layout.groups == group
        lacking = gaps[:, own.argmax()]
        for label in 0, 1:
            takers = np.flatnonzero(lacking & (data.labels == label))
            donors = np.flatnonzero(~lacking & (data.labels == label))
            donors = donors if len(donors) >= _DONORS else np.flatnonzero(~lacking)
            if takers.size and donors.size:
                guess = _predicted(rows[:, ~own], rows[:, own], donors)
                donors = donors[np.argsort(guess[donors], kind="stable")]
                # Ties, as when nothing predicts the column, must not all go to one donor.
                low, high = (guess[donors].searchsorted(guess[takers], side) for side in _SIDES)
                picks = rng.integers(
                    np.maximum(low - _DONORS, 0), np.minimum(high + _DONORS, len(donors))
                )
                rows[np.ix_(takers, own)] = rows[np.ix_(donors[picks], own)]
    return replace(data, rows=rows)


def _predicted(others: Floats, own: Floats, known: Ints) -> Floats:
    """Return a ridge's prediction of the most predictable direction of the `own` columns."""
    x = others[known] - others[known].mean(axis=0)
    coef = np.linalg.solve(x.T @ x + x.shape[1] * np.eye(x.shape[1]), x.T @ own[known])
    return others @ (coef @ spectrum((x @ coef).T @ (x @ coef))[1][:, -1])
