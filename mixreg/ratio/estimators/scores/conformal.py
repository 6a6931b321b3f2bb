"""Outlier scores, with conformal p-values and control of false discoveries."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixreg.core.arguments import number
from mixreg.core.arrays import Bools, Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.fitting import RatioFit, fit_ratio
from mixreg.ratio.estimators.loss import LARGEST_RATIO
from mixreg.ratio.estimators.methods import METHODS
from mixreg.ratio.estimators.scores.neighbours import Neighbours

_LEAST_REFERENCE = 4
_TIE = 1e-4
"""Scores by neighbours this close are equal: a row in single precision is the same row."""


@dataclass(frozen=True)
class OutlierFit:
    """Scores and p-values of the candidates.

    Attributes
    ----------
    scorer : Neighbours or RatioFit
        A ratio is reference over candidates: its "test" sample is part of the reference, and its
        "train" sample is the rest of the reference among the candidates. It keeps no weights.
    scores : array
        Higher is more outlying.
    pvalues : array
        Each is valid if its candidate is exchangeable with the reference rows.
    calibration : array
        The sorted scores of the reference rows that the candidates are ranked among.
    """

    scorer: Neighbours | RatioFit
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


def ranked_pvalues(calibration: Floats, scores: Floats, tolerance: Any = _TIE) -> Floats:
    """Return conformal p-values. Equal rows can differ in their last digits, and must still tie."""
    below = calibration.searchsorted(scores - tolerance)
    return (1 + len(calibration) - below) / (len(calibration) + 1)


def _check_sizes(reference: int, candidates: int, least: int) -> None:
    if reference < _LEAST_REFERENCE:
        raise MixregError(
            f"Outliers need at least {_LEAST_REFERENCE} complete reference rows, not {reference}."
        )
    if candidates < least:
        raise MixregError("A ratio needs candidates. Only the default method can do without.")


def by_neighbours(
    reference: Floats, candidates: Floats, is_factor: Bools, seed: int, workers: Workers
) -> OutlierFit:
    """Score the `candidates` against a clean `reference` of numbers and levels' codes."""
    _check_sizes(len(reference), len(candidates), 0)
    scorer = Neighbours.of(reference, is_factor, seed, workers)
    calibration, scores = np.sort(scorer.own_scores(workers)), scorer.scores(candidates, workers)
    return OutlierFit(scorer, scores, ranked_pvalues(calibration, scores), calibration)


def by_ratio(
    reference: Floats,
    candidates: Floats,
    *,
    method: str = "ulsif",
    calibration: float = 0.5,
    seed: int | np.random.Generator | None = 0,
    workers: Workers | None = None,
    **options: Any,
) -> OutlierFit:
    """Score the `candidates` by minus the log of p_reference / p_candidates.

    The share `calibration` of the reference is shuffled in among the candidates, so that the
    scaling, tuning and fit cannot tell the two apart. `options` go to `fit_ratio`.
    """
    _check_sizes(len(reference), len(candidates), 1)
    share = number("calibration", calibration, 0.0, 1.0)
    held = min(max(round(share * len(reference)), 1), len(reference) - 2)
    rng = np.random.default_rng(seed)
    known, numerator = np.split(rng.permutation(reference), [held])
    order = rng.permutation(held + len(candidates))
    pool = np.vstack([known, candidates])[order]

    entry = METHODS[method]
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
    pvalues = ranked_pvalues(ranked, scores, 1e-12 * (1 + np.abs(scores)))
    return OutlierFit(replace(fit, weights=np.empty(0)), scores, pvalues, ranked)
