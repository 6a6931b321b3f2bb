"""The shares in which several predictions make the likeliest average."""

import numpy as np

from mixreg.core.arrays import Floats

ITERATIONS = 60
# The rows that each prediction is granted beforehand, so that none is ruled out by chance.
PRIOR_ROWS = 0.2


def stacked(log_densities: Floats, weights: Floats) -> tuple[Floats, float]:
    """Return the shares of predictions (count, n), by EM, and their average's mean log-loss."""
    peaks = log_densities.max(axis=0).clip(-1e6)
    densities = np.exp(log_densities - peaks) + 1e-100
    shares = np.full(len(densities), 1 / len(densities))
    for _ in range(ITERATIONS):
        shares = shares * (densities @ (weights / (shares @ densities))) + PRIOR_ROWS
        shares /= shares.sum()
    return shares, -float(np.average(np.log(shares @ densities) + peaks, weights=weights))
