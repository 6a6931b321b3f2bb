"""What every method is given, and what it gives back."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.grids import Axis, Tuning, chosen_axis, ladder
from mixreg.ratio.kernels import Spacing, spacing
from mixreg.ratio.models import RatioModel
from mixreg.ratio.samples import Sample, draw

FOLDS = 5
TUNING_ROWS = 5000
"""Methods that iterate are tuned on this many rows of each sample, then fitted to all."""


@dataclass(frozen=True)
class RatioSettings:
    """The user's checked choices. An empty grid means that it comes from the data."""

    bandwidth: tuple[float, ...] = ()
    penalty: tuple[float, ...] = ()
    clip: str = "values"
    relative: float = 0.0
    criterion: str = "cv"
    local: bool = False


@dataclass(frozen=True)
class Problem:
    """Two scaled samples, a few random rows of each, and the kernel centres."""

    train: Sample
    test: Sample
    pilots: tuple[Floats, Floats]
    centers: Floats
    settings: RatioSettings
    rng: np.random.Generator
    workers: Workers

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of training and of test rows."""
        return self.train.shape[0], self.test.shape[0]

    @cached_property
    def spacing(self) -> Spacing:
        """How far the rows lie from the centres."""
        return spacing(np.vstack([pilot[:64] for pilot in self.pilots]), self.centers)

    @cached_property
    def tuning_rows(self) -> tuple[Floats, Floats]:
        """Shuffled training and test rows, up to `TUNING_ROWS` of each."""
        return draw(self.train, TUNING_ROWS, self.rng), draw(self.test, TUNING_ROWS, self.rng)

    def bandwidths(self) -> Axis:
        """Return the user's bandwidths, or doublings from the centres' spacing to their spread."""
        if self.settings.local:
            middle = math.sqrt(self.spacing.nearest * self.spacing.typical)
            return chosen_axis(self.settings.bandwidth, Axis(middle * np.array([1 / 8, 1 / 4])))
        return chosen_axis(self.settings.bandwidth, bandwidth_ladder(self.spacing))

    def penalties(self, default: Axis) -> Axis:
        """Return the user's penalties, or else the `default`."""
        return chosen_axis(self.settings.penalty, default)


def bandwidth_ladder(spread: Spacing) -> Axis:
    """Return doublings from half the distance to the nearest centre up to twice the typical one."""
    finest = round(math.log2(0.5 * spread.nearest / spread.typical))
    return ladder(spread.typical, 2.0, min(max(finest, -4), -1), 1, reach=(min(finest, -2) - 1, 3))


def folds(*sizes: int) -> list[tuple[slice, ...]]:
    """Return, for each fold, the shuffled rows that it holds out of each sample."""
    count = min(FOLDS, *sizes)
    return [tuple(slice(fold, size, count) for size in sizes) for fold in range(count)]


@dataclass(frozen=True)
class Estimate:
    """A method's answer. `weights` is filled only by a method that has no formula for them."""

    model: RatioModel
    tuning: Tuning
    notes: tuple[str, ...] = ()
    weights: Floats = field(default_factory=lambda: np.empty(0))
