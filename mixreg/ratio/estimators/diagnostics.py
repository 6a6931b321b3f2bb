"""What a fitted ratio says about its samples: weights, balance and divergences."""

from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks, draw
from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.estimators.methods import METHODS

_QUANTILE_ROWS = 100_000
_LIFTS = 10.0 ** np.arange(-6, 2.1, 0.5)


QUANTILE_LEVELS = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)
BALANCE = ["train_mean", "weighted_mean", "test_mean", "before", "after"]
BALANCE += ["variance_ratio_before", "variance_ratio_after"]


class Diagnostics(NamedTuple):
    """The figures that take a pass over the samples. The first three describe the weights."""

    mean: float
    ess: float
    quantiles: Floats
    balance: dict[str, Floats]
    pearson: float
    kl: float


def diagnose(fit: RatioFit, train: Blocks, test: Blocks, workers: Workers) -> Diagnostics:
    """Make those passes. Of training rows in partitions, the quantiles rest on 100,000."""
    weights = fit.weights
    total, square = weights.sum(), float(weights @ weights)
    if not weights.size:
        lazy = _weights_at(fit, train)
        total, square = lazy.total(lambda w: np.array([w.sum(), np.sum(w * w)]), workers)
        weights = draw(lazy, _QUANTILE_ROWS, np.random.default_rng(0))
    return Diagnostics(
        float(total / fit.sizes[0]),
        _effective_size(total, square),
        np.quantile(weights, QUANTILE_LEVELS),
        _balance(fit, train, test, workers),
        *(_divergence(fit, train, test, kind, workers) for kind in ("pearson", "kl")),
    )


def effective_size(weights: Floats) -> float:
    """Return the number of equal weights that would give a mean as precise as these do."""
    return _effective_size(weights.sum(), float(weights @ weights))


def _effective_size(total: float, square: float) -> float:
    return float(total**2 / square) if square > 0 else 0.0


def _weights_at(fit: RatioFit, sample: Blocks) -> Blocks:
    model = fit.model
    return fit.scaling.view(sample).mapped(lambda rows: model.evaluate(rows)[:, None], 1)


def _balance(fit: RatioFit, train: Blocks, test: Blocks, workers: Workers) -> dict[str, Floats]:
    scaling, model = fit.scaling, fit.model

    def powers(rows: Floats, weights: Floats) -> Floats:
        return np.array([weights @ term for term in (np.ones_like(rows), rows, rows * rows)])

    def spread(sums: Floats) -> tuple[Floats, Floats]:
        mean = _quotient(sums[1], sums[0])
        return mean, np.maximum(_quotient(sums[2], sums[0]) - mean**2, 0.0)

    first, second = scaling.view(train), scaling.view(test)
    if METHODS[fit.method].predicts:
        weighted = first.total(lambda rows: powers(rows, model.evaluate(rows)), workers)
    else:
        weighted = powers(first.take(np.arange(fit.sizes[0])), fit.weights)
    (plain, plain_variance), (target, target_variance) = (
        spread(sample.total(lambda rows: powers(rows, np.ones(len(rows))), workers))
        for sample in (first, second)
    )
    moved, moved_variance = spread(weighted)
    unit = np.sqrt((plain_variance + target_variance) / 2)
    unit[(unit == 0) & (plain == target)] = 1.0
    columns = (
        *(scaling.undo(mean) for mean in (plain, moved, target)),
        *(_quotient(target - mean, unit) for mean in (plain, moved)),
        *(_quotient(target_variance, variance) for variance in (plain_variance, moved_variance)),
    )
    return dict(zip(BALANCE, columns, strict=True))


def _quotient(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.full_like(top, np.nan), where=bottom > 0)


def _divergence(fit: RatioFit, train: Blocks, test: Blocks, kind: str, workers: Workers) -> float:
    """Estimate the divergence of the test law from the training law, on the samples of `fit`.

    "pearson" is half the training mean of (w - 1)², and "kl" is the test mean of log w. For
    RuLSIF, its mixture of the two laws takes the place of the training law.

    Both come from variational formulas, so they are finite, never negative, and low when the fit
    is poor. The least-squares methods report their held-out gain as the Pearson divergence, since
    on the fitted rows it is too high. KMM, with no ratio at the test rows, plugs its weights in.
    """
    method = METHODS[fit.method]
    if not method.predicts:
        weights = fit.weights / fit.weights.mean()
        logs = np.log(weights, out=np.zeros_like(weights), where=weights > 0)
        terms = (weights - 1) ** 2 / 2 if kind == "pearson" else weights * logs
        return max(float(terms.mean()), 0.0)
    held_out = max(fit.tuning.best("gain"), 0.0) if method.least_squares else np.inf
    if kind == "pearson" and method.least_squares:
        return held_out

    def sums(ratios: Floats) -> Floats:
        logs = np.log(ratios.clip(min=0.0) + _LIFTS).sum(axis=0) if kind == "kl" else []
        return np.concatenate([[ratios.sum(), np.sum(ratios * ratios)], logs])

    share = fit.settings.relative
    of_train, of_test = (
        _weights_at(fit, sample).total(sums, workers) / len(sample) for sample in (train, test)
    )
    mean, square = (1 - share) * of_train[:2] + share * of_test[:2]
    if kind == "kl":
        # Any positive function gives a lower bound, so a ratio clipped at zero is lifted.
        bound = np.max(of_test[2:] - np.log(max(mean, 0.0) + _LIFTS))
        return float(np.clip(bound, 0.0, np.log1p(2 * held_out)))  # Jensen's inequality
    # The best blend of the ratio with a constant.
    lead, variance = max(of_test[0] - mean, 0.0), max(square - mean**2, 0.0)
    blend = lead / variance if lead < variance else 1.0
    return float(blend * lead - blend**2 * variance / 2)
