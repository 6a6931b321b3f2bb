"""Outlier scores from a ratio, with conformal p-values and control of false discoveries."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixreg.core.arguments import number, one_of
from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.fitting import RatioFit, fit_ratio
from mixreg.ratio.estimators.loss import LARGEST_RATIO
from mixreg.ratio.estimators.methods import METHODS

_LEAST_REFERENCE = 4


@dataclass(frozen=True)
class OutlierFit:
    """Scores and p-values of the candidates.

    Attributes
    ----------
    ratio : RatioFit
        Reference over candidates: its "test" sample is part of the reference, and its "train"
        sample is the rest of the reference among the candidates. It keeps no weights.
    scores : array
        Minus the log of the ratio at each candidate. Higher is more outlying.
    pvalues : array
        Each is valid if its candidate is exchangeable with the reference rows.
    calibration : array
        The sorted scores of the reference rows that the candidates are ranked among.
    """

    ratio: RatioFit
    scores: Floats
    pvalues: Floats
    calibration: Floats

    @property
    def least_pvalue(self) -> float:
        """The smallest p-value that this many reference rows can give."""
        return 1 / (len(self.calibration) + 1)

    def flag(self, fdr: float = 0.1) -> Bools:
        """Return which candidates to call outliers, at this false discovery rate."""
        return benjamini_hochberg(self.pvalues) <= number("fdr", fdr, 0.0, 1.0) * (1 + 1e-12)

    def least_flagged(self, fdr: float = 0.1) -> int:
        """Return the fewest candidates that `flag` can mark, if it marks any."""
        share = self.least_pvalue / number("fdr", fdr, 0.0, 1.0)
        return int(np.ceil(len(self.scores) * share - 1e-9))


def benjamini_hochberg(pvalues: Floats) -> Floats:
    """Return the least false discovery rate at which each p-value is rejected."""
    order = np.argsort(pvalues)
    rates = pvalues[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return adjusted


def fit_outliers(
    reference: Floats,
    candidates: Floats,
    *,
    method: str = "ulsif",
    calibration: float = 0.5,
    seed: int | np.random.Generator | None = 0,
    workers: Workers | None = None,
    **options: Any,
) -> OutlierFit:
    """Score the `candidates` against a clean `reference` sample.

    The share `calibration` of the reference is shuffled in among the candidates, so that the
    scaling, tuning and fit cannot tell the two apart. `options` go to `fit_ratio`.
    """
    if len(reference) < _LEAST_REFERENCE or not len(candidates):
        raise MixregError(
            f"Outliers need at least {_LEAST_REFERENCE} complete reference rows and 1 candidate, "
            f"not {len(reference)} and {len(candidates)}."
        )
    share = number("calibration", calibration, 0.0, 1.0)
    held = min(max(round(share * len(reference)), 1), len(reference) - 2)
    rng = np.random.default_rng(seed)
    known, numerator = np.split(rng.permutation(reference), [held])
    order = rng.permutation(held + len(candidates))
    pool = np.vstack([known, candidates])[order]

    entry = METHODS[one_of("method", method, METHODS)]
    if "clip" in entry.takes:
        # A positive sum of kernels falls away from the reference. One with a constant need not.
        options.setdefault("clip", "coefficients")
    # With few outliers the ratio is nearly flat, and the loss would choose kernels too wide to
    # notice a row between two clusters. Classifiers, which pool their centres, need them wide.
    options.setdefault("local", not entry.pools_centers)
    fit = fit_ratio(pool, numerator, method=method, seed=rng, workers=workers, **options)
    scores = np.empty(len(pool))
    if entry.predicts:
        scores[order] = -fit.predict(pool, workers, log=True)
    else:
        scores[order] = -np.log(np.maximum(fit.weights, 1 / LARGEST_RATIO))
    ranked, scores = np.sort(scores[:held]), scores[held:]
    # Equal rows can differ in their last digits, and must still tie.
    below = ranked.searchsorted(scores - 1e-12 * (1 + np.abs(scores)))
    pvalues = (1 + held - below) / (held + 1)
    return OutlierFit(replace(fit, weights=np.empty(0)), scores, pvalues, ranked)
