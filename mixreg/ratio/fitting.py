"""From two samples to a fitted ratio, by any method."""

from dataclasses import dataclass

import numpy as np

from mixreg.core.arguments import number, one_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.grids import Tuning
from mixreg.ratio.kernels import KernelBasis
from mixreg.ratio.methods import METHODS
from mixreg.ratio.models import RatioModel
from mixreg.ratio.overlap import Overlap, check_overlap
from mixreg.ratio.problem import Problem, RatioSettings
from mixreg.ratio.samples import ArraySample, Sample, as_rows, as_samples, draw, map_blocks
from mixreg.ratio.scaling import FeatureScaling, pooled_scaling
from mixreg.ratio.settings import grid, place_centers

PILOT_ROWS = 384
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
    overlap : Overlap
        Whether the training rows cover the test rows.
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
    overlap: Overlap
    notes: tuple[str, ...]

    @property
    def bandwidth(self) -> float:
        """The kernels' standard deviation in scaled units, or NaN if there are none."""
        return self.tuning.best("bandwidth")

    @property
    def penalty(self) -> float:
        """The chosen penalty, or NaN if the method has none."""
        return self.tuning.best("penalty")

    @property
    def gain(self) -> float:
        """The held-out fall in half the mean squared error, against constant weights."""
        return self.tuning.best("gain")

    @property
    def gain_se(self) -> float:
        """The standard error of `gain`."""
        return self.tuning.best("gain_se")

    @property
    def coef(self) -> Floats:
        """The coefficients of the kernels or terms. Empty for KMM and KDE."""
        return getattr(self.model, "coef", np.empty(0))

    @property
    def intercept(self) -> float:
        """The constant beside `coef`."""
        return getattr(self.model, "intercept", 0.0)

    @property
    def centers(self) -> Floats:
        """The centres that `coef` belongs to, in the data's units. Empty if there are none."""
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
    train: Floats | Sample,
    test: Floats | Sample,
    *,
    method: str = "ulsif",
    bandwidth: object = "auto",
    penalty: object = "auto",
    centers: int | Floats = 100,
    clip: str = "values",
    relative: float | None = None,
    criterion: str = "cv",
    scale: bool = True,
    local: bool = False,
    seed: int | np.random.Generator | None = 0,
    workers: Workers | None = None,
) -> RatioFit:
    """Estimate p_test / p_train.

    Parameters
    ----------
    train, test : array or Sample
        Rows of finite numbers, with the same columns.
    method : str
        A key of `METHODS`.
    bandwidth, penalty : float, sequence of float or "auto"
        A value, a grid to choose from, or a grid from the data that grows where its edge wins.
    centers : int or array
        How many rows to centre kernels on, or the centres in the data's units. The rows are test
        rows, except that "logreg" and "auto" draw from both samples.
    clip : {"values", "coefficients", "none"}
        What uLSIF and RuLSIF keep from being negative. The second is the paper's rule, and the
        third is its solution before clipping.
    relative : float, optional
        RuLSIF's share of the test density in the denominator, 0.1 by default.
    criterion : {"cv", "ic"}
        Whether LSIF is tuned by cross-validation or by its information criterion.
    scale : bool
        Whether to divide each column by its standard deviation over both samples.
    local : bool
        Whether to keep an "auto" bandwidth narrow, so that the fit follows the test sample's shape.
    seed : int or Generator
        Fixes the centres, folds and subsamples.
    workers : Workers, optional
        Threads and progress, already entered.

    Returns
    -------
    RatioFit
    """
    settings = _settings(method, bandwidth, penalty, clip, relative, criterion, local)
    train, test = as_samples(train, test)
    rng, workers = np.random.default_rng(seed), workers or Workers()
    workers.expect(_STEPS_IN_HAND)
    pilots = draw(train, PILOT_ROWS, rng), draw(test, PILOT_ROWS, rng)
    scaling = pooled_scaling([train, test], np.vstack(pilots), scale, workers)
    pilots = scaling.apply(pilots[0]), scaling.apply(pilots[1])
    sources = [train, test] if METHODS[method].pools_centers else [test]
    points = place_centers(centers, sources, scaling, rng)
    problem = Problem(
        scaling.view(train), scaling.view(test), pilots, points, settings, rng, workers
    )
    estimate = METHODS[method].fit(problem)

    model, weights = estimate.model, estimate.weights
    if not weights.size and isinstance(train, ArraySample):
        weights = map_blocks(lambda rows: model.evaluate(scaling.apply(rows)), train.rows, workers)
    workers.advance(_STEPS_IN_HAND)
    overlap = check_overlap(*pilots)
    if weights.size and not weights.any() and not overlap.poor and settings.penalty:
        raise MixregError("Every weight is zero at this penalty. Give a smaller one, or 'auto'.")
    return RatioFit(
        method,
        settings,
        problem.sizes,
        scaling,
        model,
        weights,
        estimate.tuning,
        overlap,
        estimate.notes,
    )


def _settings(
    method: str,
    bandwidth: object,
    penalty: object,
    clip: str,
    relative: float | None,
    criterion: str,
    local: bool,
) -> RatioSettings:
    entry = METHODS[one_of("method", method, METHODS)]
    if relative is None:
        relative = _DEFAULT_RELATIVE if "relative" in entry.takes else 0.0
    settings = RatioSettings(
        grid("bandwidth", bandwidth),
        grid("penalty", penalty, zero=entry.zero_penalty),
        one_of("clip", clip, ("values", "coefficients", "none")),
        number("relative", relative, 0.0, 1.0, closed=True),
        one_of("criterion", criterion, ("cv", "ic")),
        local,
    )
    for name in ("penalty", "clip", "relative", "criterion"):
        if name not in entry.takes and getattr(settings, name) != getattr(RatioSettings(), name):
            takers = ", ".join(repr(key) for key, other in METHODS.items() if name in other.takes)
            raise MixregError(f"method={method!r} takes no {name}. It belongs to {takers}.")
    return settings
