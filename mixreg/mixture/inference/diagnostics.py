"""Things in a fitted sample that its user should hear about."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample

# A misfit is named when it is so many standard errors from what the model implies.
CLEAR = 4.0
# Rival maxima are close within the first log-likelihood, and distinct beyond the second sum of
# squared differences in the rows' log-densities.
CLOSE_RIVAL, DISTINCT_RIVAL = 2.0, 10.0


class Heap(NamedTuple):
    """A value of one response that many rows have."""

    response: int
    value: float
    share: float


def _is_uncensored(sample: Sample) -> Bools:
    return np.ones(len(sample), bool) if (sides := sample.censoring) is None else sides == 0


def _is_plain(mixture: Mixture, sample: Sample) -> Bools:
    # Which rows have a residual: those that are not censored, and that a regression holds.
    is_seen = _is_uncensored(sample)
    if mixture.fixed.names:
        is_seen &= mixture.posterior(sample).argmax(axis=1) < mixture.K
    return is_seen


def outlying_rows(mixture: Mixture, sizes: Floats, sample: Sample) -> Ints:
    """Return the rows far from every Gaussian component of any substance, the farthest first.

    A component of a few rows does not count, since it may exist only to hold the outliers.
    """
    _, p, q = mixture.coef.shape
    sizes = sizes[: mixture.K]
    substantial = (sizes >= min(q + p + 3, sizes.max())) | (sample.groups is not None)
    limit = math.sqrt(2 * math.log(p * len(sample))) + 2.5

    def distances(piece: Sample) -> Floats:
        farthest = np.zeros((mixture.K, len(piece)))
        for response, y in enumerate(piece.y):
            centres, scales, *_ = mixture.marginals(piece, response)
            np.maximum(farthest, np.abs(y - centres) / scales, out=farthest)
        return farthest[substantial].min(axis=0) * _is_plain(mixture, piece)

    nearest = np.concatenate([distances(piece) for piece in sample.split(16_384)])
    rows = np.flatnonzero(nearest > limit)
    return rows[np.argsort(-nearest[rows])]


def heap_of(mixture: Mixture, sample: Sample) -> Heap | None:
    """Return a value that is far commoner than any other, or for counts than the model allows."""
    family, weights = mixture.distribution, sample.row_weights
    for response, y in enumerate(sample.y):
        values, which = np.unique(y, return_inverse=True)
        is_explained = (y == mixture.fixed.point) | ~_is_uncensored(sample)
        counts = np.bincount(which, weights * ~is_explained)
        top, rival = counts.argmax(), np.sort(np.r_[0, counts])[-2]
        if family.support.is_discrete:
            at_top = np.full(len(y), values[top])
            expected = Conditional.of(mixture, sample).density(at_top) @ weights
            is_heaped = counts[top] > max(1.2 * expected, expected + CLEAR * math.sqrt(expected))
        else:
            is_heaped = counts[top] > max(CLEAR * rival, 10)
        if is_heaped and (share := counts[top] / weights.sum()) > 0.05:
            return Heap(response, float(values[top]), share)
    return None


def spikes(mixture: Mixture, sample: Sample) -> dict[int, Heap]:
    """Return the components of a density that mostly hold one value of a response."""
    if mixture.K == 1 or mixture.distribution.support.is_discrete:
        return {}
    labels, found = mixture.posterior(sample).argmax(axis=1), {}
    labels[~_is_uncensored(sample)] = -1
    for k in range(mixture.K):
        for response, y in enumerate(sample.y[:, labels == k]):
            # A value that most rows have is their median.
            if len(y) > 2 and (share := np.mean(y == (value := np.sort(y)[len(y) // 2]))) > 0.5:
                found[k] = Heap(response, float(value), share)
    return found


class Moments(NamedTuple):
    """Of each row's residual in its own component, as ratios to what the model implies.

    A ratio that chance could explain is given as 1.

    Attributes
    ----------
    variance, kurtosis : float
    group_variance : float
        The variance of a group's sum, which grows when its residuals are alike.
    """

    variance: float
    kurtosis: float
    group_variance: float

    @classmethod
    def of(cls, mixture: Mixture, sample: Sample) -> "Moments":
        """Measure the first response."""
        if sample.censoring is not None or mixture.effects is not None:
            return cls(1.0, 1.0, 1.0)  # these residuals do not have the moments of the law
        family, marginals = mixture.distribution, mixture.marginals(sample)
        spreads = np.sqrt(family.variance(marginals)) + 1e-50
        residuals = (sample.y[0] - family.mean(marginals)) / spreads
        held, starts = mixture.posterior(sample).T[: mixture.K], sample.unit_starts
        residuals = np.where(held > 1e-12, residuals, 0.0)
        sums = np.add.reduceat(residuals, starts, axis=1)
        squares = np.add.reduceat(residuals**2, starts, axis=1)

        def ratio(values: Floats, expected: Floats | float, variance: float, rows: Any) -> float:
            weights = sample.row_weights[rows]
            found, implied = ((held[:, rows] * v).sum(axis=0) @ weights for v in (values, expected))
            units = min(weights.sum(), weights.sum() ** 2 / (weights**2).sum())
            is_clear = found > implied * (1 + CLEAR * math.sqrt(variance / units))
            return float(found / implied) if is_clear else 1.0

        return cls(
            ratio(residuals**2, 1.0, 3.0, slice(None)),
            ratio(residuals**4, 3.0, 24 / 9, slice(None)),
            ratio(sums**2, squares, 0.25, starts),  # groups are few, so less proof is asked
        )


def close_rival(mixture: Mixture, rivals: Iterable[Mixture], sample: Sample) -> float | None:
    """Return how far below the fit another maximum lies, if it is close and yet distinct."""
    starts, gaps = sample.unit_starts, []
    own, weights = mixture.logpdf(sample)[starts], sample.row_weights[starts]
    for rival in rivals:
        differences = own - rival.logpdf(sample)[starts]
        if differences**2 @ weights > DISTINCT_RIVAL and abs(differences @ weights) < CLOSE_RIVAL:
            gaps.append(abs(float(differences @ weights)))
    return min(gaps, default=None)
