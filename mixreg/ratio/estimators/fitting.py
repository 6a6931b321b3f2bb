"""From two samples to a fitted ratio, by any method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixreg.core.arguments import number, one_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks, as_blocks, as_rows, draw, map_blocks
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.kernels import KernelBasis
from mixreg.ratio.estimators.loss import SQUARED_ERROR, ratio_from_log
from mixreg.ratio.estimators.methods import ENTRIES, METHODS, Method, method_name
from mixreg.ratio.estimators.models import LEAST_SQUARES, RatioModel, StackedRatio
from mixreg.ratio.estimators.overlap import share_outside
from mixreg.ratio.estimators.problem import RatioProblem
from mixreg.ratio.estimators.scaling import FeatureLayout, FeatureScaling, bounded, pooled_scaling
from mixreg.ratio.estimators.settings import (
    PILOT_ROWS,
    RatioSettings,
    draw_pilots,
    grid,
    place_centers,
)
from mixreg.ratio.estimators.tilt import Tilt, fit_tilt

CLIPS = ("values", "coefficients", "none")
_OVERLAP_ROWS = 2000
_DEFAULT_RELATIVE = 0.1
_STEPS_IN_HAND = 2
"""Passes announce themselves as they start. These steps keep the bar short of full till the end."""


@dataclass(frozen=True)
class RatioFit:
    """An estimate of p_test / p_train.

    Attributes
    ----------
    method : str
        A key of `ENTRIES`.
    settings : RatioSettings
        The checked arguments.
    sizes : tuple of int
        The numbers of training and of test rows.
    scaling : FeatureScaling
        What is done to rows before the model sees them. Bandwidths are in its units.
    model : RatioModel
        The ratio as a function of scaled rows.
    tilt : Tilt or None
        A factor on it that calibrates the means.
    weights : array
        The ratio at the training rows. Empty if those are in partitions: `predict` each instead.
    tuning : Tuning
        The candidates and their scores.
    gains : dict
        By loss, the held-out gain over constant weights and its error. The last chose the model.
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
    tilt: Tilt | None
    weights: Floats
    tuning: Tuning
    gains: dict[str, tuple[float, float]]
    outside: float
    notes: tuple[str, ...]

    @property
    def entry(self) -> Method:
        """What the method is and does."""
        return ENTRIES[self.method]

    @property
    def tilted(self) -> int:
        """The number of features that the tilt moved."""
        return int(np.sum(np.abs(self.tilt.slopes) > 1e-9)) if self.tilt else 0

    @property
    def tuned_model(self) -> RatioModel:
        """The model that `tuning` chose: of a stack, its uLSIF."""
        return getattr(self.model, "members", {}).get(LEAST_SQUARES, self.model)

    @property
    def centers(self) -> Floats:
        """Its kernels' centres, in the data's units. Empty if there are none."""
        basis = getattr(self.tuned_model, "basis", None)
        if isinstance(basis, KernelBasis):
            return self.scaling.undo(basis.centers)
        return np.empty((0, len(self.scaling.unit)))

    def evaluate(self, rows: Floats, log: bool = False) -> Floats:
        """Return the ratio, or its logarithm, at each scaled row."""
        moved = self.tilt.log_evaluate(rows) if self.tilt else 0.0
        if log:
            return self.model.log_evaluate(rows) + moved
        return self.model.evaluate(rows) * ratio_from_log(np.asarray(moved))

    def predict(self, x: Floats, workers: Workers | None = None, *, log: bool = False) -> Floats:
        """Return the ratio, or its logarithm, at each row of `x`."""
        rows = as_rows("x", x, len(self.scaling.unit), self.entry.is_stack)
        return map_blocks(
            lambda block: self.evaluate(self.scaling.apply(block), log), rows, workers
        )

    def weighed(self, train: Blocks) -> Blocks:
        """Return the scaled training rows, with their masses times the ratio."""
        return self.scaling.view(train).weighed(
            self.weights if self.weights.size else self.evaluate
        )


def fit_ratio(
    train: Floats | Blocks,
    test: Floats | Blocks,
    *,
    method: Any = "ulsif",
    centers: int | Floats = 100,
    layout: FeatureLayout | None = None,
    seed: int | np.random.Generator | None = 0,
    workers: Workers | None = None,
    **options: Any,
) -> RatioFit:
    """Estimate p_test / p_train from rows of numbers, with NaN for a gap if the method keeps gaps.

    The arguments are those of `densratio`, and `options` are fields of `RatioSettings`. Only a
    stack heeds the `layout`.
    """
    entry, settings = ENTRIES[name := method_name(method)], _settings(name, options)
    train, test = samples = as_blocks(train, test)
    if (train.weighted or test.weighted) and (not entry.takes_weights or settings.clip != "values"):
        takers = ", ".join(repr(key) for key, other in METHODS.items() if other.takes_weights)
        raise MixregError(
            f"Survey weights need a classifier or one of the methods {takers}, with clip='values'."
        )
    rng, workers = np.random.default_rng(seed), workers or Workers()
    workers.expect(_STEPS_IN_HAND)
    layout = layout if entry.is_stack and layout else FeatureLayout.plain(train.width)
    # The diagnosis must not hang on the seed, so it has rows of its own.
    pilots, steady = draw_pilots(samples, rng), np.random.default_rng(0)
    fixed = [draw(train, _OVERLAP_ROWS, steady), draw(test, PILOT_ROWS, steady)]
    guide = np.vstack([fixed[0][:PILOT_ROWS], fixed[1]] if entry.is_stack else pilots)
    scaling = pooled_scaling(samples, guide, settings.scale, workers, layout.groups)
    problem = RatioProblem(
        scaling.view(train),
        scaling.view(test),
        (scaling.apply(pilots[0]), scaling.apply(pilots[1])),
        place_centers(centers, samples if entry.pools_centers else [test], scaling, rng),
        replace(settings, classifier=method),
        rng,
        workers,
        layout,
    )
    model, tuning, notes, weights, gains, beyond = entry.fit(problem)
    if not weights.size and isinstance(train.source, np.ndarray):
        rows = train.source[:, : train.width]
        weights = map_blocks(lambda block: model.evaluate(scaling.apply(block)), rows, workers)
    outside = share_outside(*(bounded(scaling.apply(rows), np.inf) for rows in fixed)) or beyond
    if weights.size and not weights.any() and not outside and settings.penalty:
        raise MixregError("Every weight is zero at this penalty. Give a smaller one, or 'auto'.")
    gains = {SQUARED_ERROR: (tuning.best("gain"), tuning.best("gain_se"))} | dict(gains)
    fit = RatioFit(
        name, settings, problem.sizes, scaling, model, None, weights, tuning, gains, outside, notes
    )
    fit = _calibrated(fit, train, problem) if settings.calibrate else fit
    workers.advance(_STEPS_IN_HAND)
    return fit


def _calibrated(fit: RatioFit, train: Blocks, problem: RatioProblem) -> RatioFit:
    if fit.weights.size and not fit.weights.any():
        return fit
    is_flat = isinstance(fit.model, StackedRatio) and not fit.model.powers.any()
    weighed, exact = fit.weighed(train), fit.settings.calibrate == "exact"
    tilt = fit_tilt(weighed, problem, exact, is_flat)
    if not fit.weights.size:
        return replace(fit, tilt=tilt)
    logs = map_blocks(tilt.log_evaluate, weighed.source[:, :-1], problem.workers)
    return replace(fit, tilt=tilt, weights=fit.weights * ratio_from_log(logs))


def _settings(method: str, options: dict[str, Any]) -> RatioSettings:
    entry = ENTRIES[method]
    if (relative := options.get("relative")) is None:
        relative = _DEFAULT_RELATIVE if "relative" in entry.takes else 0.0
    settings = replace(
        RatioSettings(**options),
        bandwidth=grid("bandwidth", options.get("bandwidth")),
        penalty=grid("penalty", options.get("penalty"), zero=entry.zero_penalty),
        relative=number("relative", relative, 0.0, 1.0, closed=True),
    )
    if settings.calibrate is not False:
        one_of("calibrate, unless it is False,", settings.calibrate, ("auto", "exact"))
        if settings.clip == "none":
            raise MixregError(
                "Weights that can be negative cannot be calibrated. Drop clip='none'."
            )
    if entry.is_stack and settings.scale is False:
        raise MixregError("A stack always scales its features. For scale=False, name a method.")
    one_of("clip", settings.clip, CLIPS)
    one_of("criterion", settings.criterion, ("cv", "ic"))
    for name in ("penalty", "clip", "relative", "criterion"):
        if name not in entry.takes and getattr(settings, name) != getattr(RatioSettings(), name):
            takers = ", ".join(repr(key) for key, other in METHODS.items() if name in other.takes)
            raise MixregError(f"method={method!r} takes no {name}. It belongs to {takers}.")
    return settings
