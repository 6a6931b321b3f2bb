"""Kernel mean matching: weights that give the training rows the test sample's kernel mean."""

from collections.abc import Iterator

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.ratio.estimators.grids import GridAxis, Tuning, ladder
from mixreg.ratio.estimators.kernels import KernelBasis, distinct, kernel_bases, moments
from mixreg.ratio.estimators.models import WeightsOnly
from mixreg.ratio.estimators.named.ulsif import CAUTION, HALF_DECADE
from mixreg.ratio.estimators.problem import Estimate, RatioProblem
from mixreg.ratio.estimators.quadratic import constrained_minimum
from mixreg.ratio.estimators.ridge import leave_one_out, ridge_ratios, spectrum

KMM_MOST_ROWS = 2000
"""The most training rows that KMM takes. Its time grows with their cube."""
_LARGEST_WEIGHT = 1000.0
_LEAST_PENALTY = 1e-9


def fit_kmm(problem: RatioProblem) -> Estimate:
    """Solve the quadratic programme, with a ridge that pulls the weights towards 1."""
    count = problem.sizes[0]
    if count > KMM_MOST_ROWS:
        raise MixregError(
            f"method='kmm' takes at most {KMM_MOST_ROWS:,} training rows, not {count:,}: its time "
            "grows with their cube. Use method='ulsif', which is linear, or a subsample."
        )
    tuning = _tune(problem)
    rows, bandwidth = problem.train.take(np.arange(count)), tuning.best("bandwidth")
    (test,) = moments(problem.test, kernel_bases(rows, [bandwidth]), problem.workers, squares=False)
    ridge = count * max(tuning.best("penalty"), _LEAST_PENALTY)
    square = KernelBasis(rows, bandwidth).features(rows) + ridge * np.eye(count)
    slack = 1 - count**-0.5
    upper = np.append(np.full(count, _LARGEST_WEIGHT), 1 + slack)
    lower = np.append(np.zeros(count), 1 - slack)
    mean = np.full((1, count), 1 / count)
    weights = constrained_minimum(square, count * test.mean + ridge, lower, upper, mean)
    return Estimate(WeightsOnly(), tuning, weights=np.clip(weights, 0.0, _LARGEST_WEIGHT))


def _tune(problem: RatioProblem) -> Tuning:
    # Without its constraints, KMM with a ridge is the least-squares ratio in the kernel's own
    # Hilbert space. That has a leave-one-out score, here on the span of a few rows.
    train, test, workers = problem.train, problem.test, problem.workers
    landmarks = distinct(np.vstack([problem.centers, problem.pilots[0][: len(problem.centers)]]))

    def at_bandwidth(bandwidth: float, penalties: Floats) -> Floats:
        basis = KernelBasis(landmarks, bandwidth)
        values, vectors = spectrum(basis.features(landmarks))
        kept = values > 1e-10 * values[-1]
        whitening = vectors[:, kept] / np.sqrt(values[kept])

        def bases(block: Floats) -> Iterator[Floats]:
            yield basis.features(block) @ whitening

        fits = ridge_ratios(train, test, bases, 0.0, workers)
        penalties = np.maximum(penalties, _LEAST_PENALTY)
        return leave_one_out(fits, train, test, bases, penalties, workers)[0]

    # Narrow kernels need more landmarks than these to be scored well, so the grid stays wide.
    widths = GridAxis(problem.spacing.typical * 2.0 ** np.arange(-2, 2))
    penalties = ladder(1.0, HALF_DECADE, -9, 2, reach=(-12, 2))
    criterion = "leave-one-out loss without the constraints"
    return problem.tune(criterion, at_bandwidth, penalties, widths, caution=CAUTION)
