"""Limits for a component whose regression runs wild away from its own rows.

The likelihood does not care what a component predicts for rows that it does not hold, but the
conditional mean and the tails do.
"""

from dataclasses import replace

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample

# So many sigmas beyond the responses, and so much more on the scale of a link, a component gives
# the fitted rows no density. The limits therefore leave the likelihood as it is.
SIGMAS, LINKED = 6.0, 1.0
MOST_DRAG = 0.1  # of the response's range


def limited(mixture: Mixture, sample: Sample, extremes: Floats) -> Mixture:
    """Stop a component just beyond the responses' `extremes`, if it drags a mean past them."""
    family = mixture.distribution
    # Where the spread varies or rows are censored, no limit is sure to leave the likelihood alone.
    is_plain = sample.sides is None and sample.spread_design is None
    if mixture.K == 1 or family.has_trials or not is_plain:
        return mixture
    sigmas = np.linalg.norm(mixture.sigma, axis=2) * (family.spread is not None)
    margins = SIGMAS * sigmas + LINKED * (not family.is_scaled)
    limits, weights = np.full((2, *mixture.coef.shape[:2]), np.inf), None
    limits[0] *= -1
    predictors = mixture.coef @ sample.design
    for side, sign in enumerate((-1, 1)):
        limit = np.broadcast_to(extremes[side] + sign * margins, limits[side].shape)
        allowed = MOST_DRAG * np.ptp(family.link.inverse(extremes), axis=0)
        if (sign * (predictors - limit[..., None])).max() > 0:
            if weights is None:
                weights = mixture.mixing_weights(replace(sample, groups=None)).T[: mixture.K, None]
            with np.errstate(over="ignore"):
                excess = sign * (
                    family.link.inverse(predictors) - family.link.inverse(limit)[..., None]
                )
            limits[side] = np.where((weights * excess).max(axis=2) > allowed, limit, limits[side])
    return (
        replace(mixture, limits=np.moveaxis(limits, 0, 2)) if np.isfinite(limits).any() else mixture
    )
