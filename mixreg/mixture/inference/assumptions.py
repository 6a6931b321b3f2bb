"""The figures by which a fit is checked against the assumptions of the oracle inequality."""

from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.fit.scaling import Scaling
from mixreg.mixture.mixture import Mixture


class Extent(NamedTuple):
    """How far a fit lies from the middle of its parameter space, free of the data's units.

    Attributes
    ----------
    means : float
        The largest root-mean-square distance of a component's predictor from least squares.
    log_odds : float
        The largest root-mean-square log-odds between two components.
    least_sigma, most_sigma : float
        The extreme standard deviations along any axis of any component.

    Means and sigmas are in residual standard deviations of least squares, or for counts on the
    scale of the link.
    """

    means: float
    log_odds: float
    least_sigma: float
    most_sigma: float

    @classmethod
    def of(cls, mixture: Mixture, scaling: Scaling) -> "Extent":
        """Measure a mixture that is in the user's units."""
        # The engine's designs are orthonormal, so a norm of coefficients is a root mean square.
        inner = scaling.inner(mixture)
        sigmas = np.linalg.svd(inner.sigma, compute_uv=False)
        return cls(
            float(np.linalg.norm(inner.coef, axis=2).max()),
            float(np.linalg.norm(inner.gate[:, None] - inner.gate, axis=2).max()),
            float(sigmas.min()),
            float(sigmas.max()),
        )


def kraft_weights(Ks: Floats, kinds: int) -> Floats:
    """Return x = K + ln S for S kinds of model at each K. Then Σ exp(-x) is below 1/(e - 1)."""
    return Ks + np.log(kinds)
