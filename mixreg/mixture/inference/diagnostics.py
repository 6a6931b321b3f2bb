"""Things in a fitted sample that its user should hear about."""

import math

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample


def outlying_rows(mixture: Mixture, sizes: Floats, sample: Sample) -> Ints:
    """Return the rows far from every Gaussian component of any substance, the farthest first.

    A component of a few rows does not count, since it may exist only to hold the outliers.
    """
    _, p, q = mixture.coef.shape
    substantial = (sizes >= min(q + p + 3, sizes.max())) | (sample.groups is not None)
    limit = math.sqrt(2 * math.log(p * len(sample))) + 2.5

    def distances(piece: Sample) -> Floats:
        farthest = np.zeros((mixture.K, len(piece)))
        for response, y in enumerate(piece.y):
            centres, scales, *_ = mixture.marginals(piece, response)
            np.maximum(farthest, np.abs(y - centres) / scales, out=farthest)
        return farthest[substantial].min(axis=0)

    nearest = np.concatenate([distances(piece) for piece in sample.split(16_384)])
    rows = np.flatnonzero(nearest > limit)
    return rows[np.argsort(-nearest[rows])]


def tied_value(mixture: Mixture, k: int, sample: Sample) -> tuple[int, float] | None:
    """Return a response, and one value of it, that most of component k's rows share."""
    members = np.concatenate(
        [mixture.posterior(piece)[:, k] > 0.5 for piece in sample.split(2**16)]
    )
    for response, y in enumerate(sample.y[:, members]):
        values, counts = np.unique(y, return_counts=True)
        if len(y) > 2 and counts.max() > len(y) / 2:
            return response, float(values[counts.argmax()])
    return None
