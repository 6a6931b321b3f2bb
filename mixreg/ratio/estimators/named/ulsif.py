"""uLSIF and RuLSIF: least squares on Gaussian kernels, tuned by exact leave-one-out."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks, draw
from mixreg.ratio.estimators.grids import GridAxis, Tuning, chosen_axis, ladder, search
from mixreg.ratio.estimators.kernels import Bases, KernelBasis, Moments, kernel_bases
from mixreg.ratio.estimators.models import KernelRatio
from mixreg.ratio.estimators.named.paired import paired_leave_one_out, ridge_coefficients
from mixreg.ratio.estimators.problem import Estimate, RatioProblem
from mixreg.ratio.estimators.ridge import (
    RidgeRatio,
    ceiling,
    leave_one_out,
    paired_moments,
    ridge_ratios,
)

CAUTION = 1.0
"""Standard errors added to each score. The wildest fits have the noisiest scores, and among
many candidates one of them would often win by luck."""

HALF_DECADE = 10**0.5

Prepared = TypeVar("Prepared")


def fit_ulsif(problem: RatioProblem) -> Estimate:
    """Fit the ratio, or the relative ratio, with the clipping that the settings name."""
    if problem.settings.clip != "values":
        return _as_in_paper(problem)
    return Estimate(*with_constant(problem)[:2])


def _tune(
    problem: RatioProblem,
    criterion: str,
    prepare: Callable[[Blocks, Blocks, Bases, float, Workers], Iterable[Prepared]],
    score: Callable[[list[Prepared], Bases, Floats], Floats],
    penalties: GridAxis,
    caution: float,
) -> tuple[Tuning, KernelBasis, Prepared]:
    """Search the grids, preparing each bandwidth once however often the penalties grow."""
    known: dict[float, Prepared] = {}

    def scores(widths: Floats, strengths: Floats) -> Floats:
        bases, relative = kernel_bases(problem.centers, widths), problem.settings.relative
        if widths[0] not in known:
            found = prepare(problem.train, problem.test, bases, relative, problem.workers)
            known.update(zip(widths, found, strict=True))
        return score([known[width] for width in widths], bases, strengths)

    axes = problem.bandwidths(), chosen_axis(problem.settings.penalty, penalties)
    # Without caution, a leap to much smaller penalties finds lucky scores, so go step by step.
    stride = 8 if caution else 1
    tuning = search(criterion, scores, *axes, problem.workers, caution=caution, stride=stride)
    bandwidth = tuning.best("bandwidth")
    return tuning, KernelBasis(problem.centers, bandwidth), known[bandwidth]


def with_constant(problem: RatioProblem) -> tuple[KernelRatio, Tuning, RidgeRatio]:
    """Fit the ratio with a free constant, and also return what gives its left-out values."""

    def score(fits: list[RidgeRatio], bases: Bases, penalties: Floats) -> Floats:
        return leave_one_out(fits, problem.train, problem.test, bases, penalties, problem.workers)

    # The best penalty falls as the samples grow. Growing the grid later would cost a pass, so
    # large samples start with its whole range.
    digits = np.log10(min(problem.sizes))
    lowest = max(-20, -round(max(2 * digits + 5, 7 * digits - 14)))
    penalties = ladder(1.0, HALF_DECADE, lowest, 3, reach=(-20, 3))
    tuning, basis, fit = _tune(
        problem, "leave-one-out loss", ridge_ratios, score, penalties, CAUTION
    )
    intercept, coef = fit.whole.solve(tuning.best("penalty"))
    return KernelRatio(basis, coef, intercept, ceiling(fit.relative)), tuning, fit


def _as_in_paper(problem: RatioProblem) -> Estimate:
    settings, count = problem.settings, min(problem.sizes)
    samples = problem.train, problem.test
    least = -np.inf if settings.clip == "none" else 0.0
    if len(settings.bandwidth) == len(settings.penalty) == 1 and count == len(problem.centers):
        # Nothing is chosen and nothing was drawn, so the score can be the paper's, pair for pair.
        pairs = np.stack([sample.take(np.arange(count)) for sample in samples], axis=1)
    else:
        pairs = np.stack([draw(sample, count, problem.rng) for sample in samples], axis=1)

    def score(moments: list[tuple[Moments, Moments]], bases: Bases, penalties: Floats) -> Floats:
        relative, workers = settings.relative, problem.workers
        return paired_leave_one_out(moments, pairs, bases, penalties, relative, least, workers)

    penalties = ladder(1.0, HALF_DECADE, -6, 2, reach=(-14, 4))
    criterion = "paired leave-one-out loss"
    tuning, basis, both = _tune(problem, criterion, paired_moments, score, penalties, 0.0)
    coef = ridge_coefficients(*both, tuning.best("penalty"), settings.relative)
    return Estimate(KernelRatio(basis, coef.clip(min=least), floor=least), tuning)
