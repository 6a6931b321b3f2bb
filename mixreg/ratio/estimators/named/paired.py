"""The paper's uLSIF: coefficients clipped at zero, and pairs of rows left out together."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import sum_blocks
from mixreg.ratio.estimators.kernels import Bases, Moments
from mixreg.ratio.estimators.loss import loss_scores, loss_sums
from mixreg.ratio.estimators.ridge import spectrum


def ridge_coefficients(train: Moments, test: Moments, penalty: float, relative: float) -> Floats:
    """Return the coefficients before clipping."""
    values, vectors = _spectrum(train, test, 1 - relative, relative)
    return vectors @ (test.mean @ vectors / (values + penalty))


def _spectrum(
    train: Moments, test: Moments, train_share: float, test_share: float
) -> tuple[Floats, Floats]:
    return spectrum(train_share * train.square + (test_share * test.square if test_share else 0.0))


def paired_leave_one_out(
    moments: list[tuple[Moments, Moments]],
    pairs: Floats,
    bases: Bases,
    penalties: Floats,
    relative: float,
    least: float,
    workers: Workers,
) -> Floats:
    """Return `loss_scores` for each basis and penalty. Coefficients are clipped at `least`.

    `pairs` is pair × sample × column.
    """
    n, m = (sample.size for sample in moments[0])
    c1, c2 = (1 - relative) / (n - 1), relative / (m - 1)
    spectra = workers.map(lambda both: _spectrum(*both, c1 * n, c2 * m), moments)

    def left_out(index: int, phi_train: Floats, phi_test: Floats) -> Floats:
        values, vectors = spectra[index]
        inverse = 1 / (values + penalties[:, None])
        p, q = phi_train @ vectors, phi_test @ vectors
        r = (m * (moments[index][1].mean @ vectors) - q) / (m - 1)
        # Woodbury's identity for the two rows; without `relative` the test row's terms vanish.
        pp, pr = inverse @ (p * p).T, inverse @ (p * r).T
        pq, qq, qr = (inverse @ (q * other).T if relative else 0.0 for other in (p, q, r))
        determinant = np.maximum((1 - c1 * pp) * (1 - c2 * qq) - c1 * c2 * pq * pq, 1e-14)
        along_p = c1 * ((1 - c2 * qq) * pr + c2 * pq * qr) / determinant
        along_q = c2 * ((1 - c1 * pp) * qr + c1 * pq * pr) / determinant
        ratios = np.empty((2, len(penalties), len(p)))
        for k, row in enumerate(inverse):
            side = along_p[k, :, None] * p
            side += r + along_q[k, :, None] * q if relative else r
            coef = (side @ (vectors * row).T).clip(min=least)
            ratios[:, k] = [np.einsum("ij,ij->i", coef, phi) for phi in (phi_train, phi_test)]
        return ratios

    def sums(block: Floats) -> Floats:
        features = zip(bases(block[:, 0]), bases(block[:, 1]), strict=True)
        ratios = np.array([left_out(index, *phis) for index, phis in enumerate(features)])
        return np.dstack([loss_sums(ratios[:, side], side == 1, relative) for side in (0, 1)])

    train_sums, test_sums = np.dsplit(sum_blocks(sums, pairs, workers), [2])
    return loss_scores(train_sums, test_sums, (len(pairs), len(pairs)))
