"""What every method is given, and what it gives back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks, draw
from mixreg.ratio.estimators.grids import GridAxis, Tuning, chosen_axis, ladder, search
from mixreg.ratio.estimators.kernels import Spacing, spacing
from mixreg.ratio.estimators.labelled import FOLDS, Labelled
from mixreg.ratio.estimators.models import RatioModel
from mixreg.ratio.estimators.scaling import FeatureLayout
from mixreg.ratio.estimators.settings import RatioSettings

ABSENT = GridAxis(np.array([np.nan]))
TUNING_ROWS = 5000
"""Methods that iterate are tuned on this many rows of each sample, then fitted to all."""


@dataclass(frozen=True)
class RatioProblem:
    """Two scaled samples, a few random rows of each, and the kernel centres."""

    train: Blocks
    test: Blocks
    pilots: tuple[Floats, Floats]
    centers: Floats
    settings: RatioSettings
    rng: np.random.Generator
    workers: Workers
    layout: FeatureLayout

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of training and of test rows."""
        return len(self.train), len(self.test)

    @cached_property
    def spacing(self) -> Spacing:
        """How far the rows lie from the centres."""
        return spacing(np.vstack([pilot[:64] for pilot in self.pilots]), self.centers)

    @cached_property
    def labelled(self) -> Labelled:
        """Shuffled training and test rows, up to `TUNING_ROWS` of each."""
        return Labelled.of(
            *(draw(s.packed(), TUNING_ROWS, self.rng) for s in (self.train, self.test))
        )

    @property
    def tuning_rows(self) -> list[Floats]:
        """The same rows, as two samples."""
        return self.labelled.split(self.labelled.rows)

    def bandwidths(self) -> GridAxis:
        """Return the user's bandwidths, or doublings from the centres' spacing to their spread."""
        if self.settings.local:
            middle = math.sqrt(self.spacing.nearest * self.spacing.typical)
            return chosen_axis(self.settings.bandwidth, GridAxis(middle * np.array([1 / 8, 1 / 4])))
        return chosen_axis(self.settings.bandwidth, bandwidth_ladder(self.spacing))

    def tune(
        self,
        criterion: str,
        score: Callable[[float, Floats], Floats],
        penalties: GridAxis = ABSENT,
        bandwidths: GridAxis | None = None,
        **options: Any,
    ) -> Tuning:
        """Search these grids, or the user's. `score` takes one bandwidth and several penalties."""

        def scores(widths: Floats, strengths: Floats) -> Floats:
            return np.array(self.workers.map(lambda width: score(width, strengths), widths))

        given = () if bandwidths is ABSENT else self.settings.bandwidth
        widths = chosen_axis(given, bandwidths or self.bandwidths())
        strengths = chosen_axis(self.settings.penalty, penalties)
        return search(criterion, scores, widths, strengths, self.workers, **options)


def bandwidth_ladder(spread: Spacing) -> GridAxis:
    """Return doublings from half the distance to the nearest centre up to twice the typical one."""
    finest = round(math.log2(0.5 * spread.nearest / spread.typical))
    return ladder(spread.typical, 2.0, min(max(finest, -4), -1), 1, reach=(min(finest, -2) - 1, 3))


def cross_validated(solve: Callable[..., Floats], train: Floats, test: Floats) -> list[Floats]:
    """Return both samples' held-out ratios. `solve` gives coefficients for shuffled features."""
    count, found = min(FOLDS, len(train), len(test)), []
    for fold in range(count):
        out = slice(fold, None, count)
        coef = solve(np.delete(train, out, 0), np.delete(test, out, 0))
        found.append((coef @ train[out].T, coef @ test[out].T))
    return [np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True)]


class Estimate(NamedTuple):
    """A method's answer. `weights` is filled only if they are not the model's own values.

    `gains` are held-out gains with their errors, by loss, beyond the one in `tuning`. `outside` is
    the share of test rows that the model finds no training row for.
    """

    model: RatioModel
    tuning: Tuning
    notes: tuple[str, ...] = ()
    weights: Floats = np.empty(0)
    gains: Mapping[str, tuple[float, float]] = {}
    outside: float = 0.0
