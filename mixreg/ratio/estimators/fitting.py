"""From two samples to a fitted ratio, by any method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixreg.core.arguments import number, one_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks, as_blocks, as_rows, map_blocks
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.kernels import KernelBasis
from mixreg.ratio.estimators.methods import METHODS
from mixreg.ratio.estimators.models import RatioModel
from mixreg.ratio.estimators.overlap import share_outside
from mixreg.ratio.estimators.problem import RatioProblem
from mixreg.ratio.estimators.scaling import FeatureScaling
from mixreg.ratio.estimators.settings import RatioSettings, grid, place_kernels

CLIPS = ("values", "coefficients", "none")
_DEFAULT_RELATIVE = 0.1
_STEPS_IN_HAND = 2
"""Passes announce themselves as they start. These steps keep the bar short of full till the end."""


@dataclass(frozen=True)
class RatioFit:
    """An estimate of p_test / p_train.

    Attributes
    ----------
    method : str
        A key of `METHODS`.
    settings : RatioSettings
        The checked arguments.
    sizes : tuple of int
        The numbers of training and of test rows.
    scaling : FeatureScaling
        What is done to rows before the model sees them. Bandwidths are in its units.
    model : RatioModel
        The ratio as a function of scaled rows.
    weights : array
        The ratio at the training rows. Empty if those are in partitions: `predict` each instead.
    tuning : Tuning
        The candidates and their scores.
    outside : float
        The share of test rows that no training row can stand in for, if it is a worry. Else 0.
    notes : tuple of str
        What a summary should say besides.
    """

    method: str
    settings: RatioSettings
    sizes: tuple[int, int]
    scaling: FeatureScaling
    model: RatioModel
    weights: Floats
    tuning: Tuning
    outside: float
    notes: tuple[str, ...]

    @property
    def centers(self) -> Floats:
        """The kernels' centres, in the data's units. Empty if there are none."""
        basis = getattr(self.model, "basis", None)
        if isinstance(basis, KernelBasis):
            return self.scaling.undo(basis.centers)
        return np.empty((0, len(self.scaling.unit)))

    def predict(self, x: Floats, workers: Workers | None = None, *, log: bool = False) -> Floats:
        """Return the ratio, or its logarithm, at each row of `x`."""
        evaluate = self.model.log_evaluate if log else self.model.evaluate
        rows = as_rows("x", x, len(self.scaling.unit))
        return map_blocks(lambda block: evaluate(self.scaling.apply(block)), rows, workers)


def fit_ratio(
    train: Floats | Blocks,
    test: Floats | Blocks,
    *,
    method: str = "ulsif",
    centers: int | Floats = 100,
    seed: int | np.random.Generator | None = 0,
    workers: Workers | None = None,
    **options: Any,
) -> RatioFit:
    """Estimate p_test / p_train from rows of finite numbers.

    The arguments are those of `densratio`, and `options` are fields of `RatioSettings`.
    """
    settings, entry = _settings(method, options), METHODS[method]
    train, test = samples = as_blocks(train, test)
    rng, workers = np.random.default_rng(seed), workers or Workers()
    workers.expect(_STEPS_IN_HAND)
    scaling, pilots, points = place_kernels(
        samples, centers, entry.pools_centers, settings.scale, rng, workers
    )
    problem = RatioProblem(
        scaling.view(train), scaling.view(test), pilots, points, settings, rng, workers
    )
    model, tuning, notes, weights = entry.fit(problem)
    if not weights.size and isinstance(train.source, np.ndarray):
        weights = map_blocks(
            lambda rows: model.evaluate(scaling.apply(rows)), train.source, workers
        )
    workers.advance(_STEPS_IN_HAND)
    outside = share_outside(*pilots)
    if weights.size and not weights.any() and not outside and settings.penalty:
        raise MixregError("Every weight is zero at this penalty. Give a smaller one, or 'auto'.")
    return RatioFit(
        method, settings, problem.sizes, scaling, model, weights, tuning, outside, notes
    )


def _settings(method: str, options: dict[str, Any]) -> RatioSettings:
    entry = METHODS[one_of("method", method, METHODS)]
    if (relative := options.get("relative")) is None:
        relative = _DEFAULT_RELATIVE if "relative" in entry.takes else 0.0
    settings = replace(
        RatioSettings(**options),
        bandwidth=grid("bandwidth", options.get("bandwidth")),
        penalty=grid("penalty", options.get("penalty"), zero=entry.zero_penalty),
        relative=number("relative", relative, 0.0, 1.0, closed=True),
    )
    one_of("clip", settings.clip, CLIPS)
    one_of("criterion", settings.criterion, ("cv", "ic"))
    for name in ("penalty", "clip", "relative", "criterion"):
        if name not in entry.takes and getattr(settings, name) != getattr(RatioSettings(), name):
            takers = ", ".join(repr(key) for key, other in METHODS.items() if name in other.takes)
            raise MixregError(f"method={method!r} takes no {name}. It belongs to {takers}.")
    return settings
