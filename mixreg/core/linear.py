"""QR factorisations that find aliased columns, as R does."""

import numpy as np

from mixreg.core.arrays import Bools, Floats


def triangle(matrix: Floats) -> Floats:
    """Return the R of a QR factorisation: square, and unique by having no negative pivot."""
    factor = np.zeros((matrix.shape[1],) * 2)
    factor[: len(matrix)] = np.linalg.qr(matrix, mode="r")
    return factor * np.where(factor.diagonal() < 0, -1.0, 1.0)[:, None]


def lower_root(roots: Floats) -> Floats:
    """Return the lower-triangular L with L Lᵀ = A Aᵀ, for a stack of A that may be singular."""
    return np.asarray(np.linalg.qr(roots.mT, mode="r")).mT


def whitening(factor: Floats) -> Floats:
    """Return the map (rank, columns) that makes columns orthonormal, given their `triangle`.

    It is 0 on aliased columns: those that the earlier ones explain to 7 digits.
    """
    # The first column is usually the intercept. It is left out so that a far origin does no harm.
    least = np.maximum(
        1e-7 * np.linalg.norm(factor[1:], axis=0), 1e-13 * np.linalg.norm(factor, axis=0)
    )
    kept = np.flatnonzero(least > 0)
    while True:
        reduced = triangle(factor[:, kept])
        aliased = reduced.diagonal() <= least[kept]
        if not aliased.any():
            break
        kept = np.delete(kept, aliased.argmax())
    whitener = np.zeros((len(kept), factor.shape[1]))
    whitener[:, kept] = np.triu(np.linalg.inv(reduced)).T
    return whitener


def kept_columns(whitener: Floats) -> Bools:
    """Return which columns are not aliased."""
    return np.count_nonzero(whitener, axis=0) > 0
