"""How far uLSIF's clipped coefficients lie from LSIF's path, exactly and by the paper's bounds."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import Blocks, as_blocks
from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.estimators.kernels import Moments
from mixreg.ratio.estimators.models import KernelRatio
from mixreg.ratio.estimators.named.paired import ridge_coefficients
from mixreg.ratio.estimators.quadratic import LsifPath, nonnegative_minimum, steadied, track_path
from mixreg.ratio.estimators.ridge import paired_moments
from mixreg.ratio.estimators.scaling import bounded
from mixreg.ratio.estimators.settings import grid

_COLUMNS = ("penalty", "distance", "norm_bound", "bridge_bound", "prior_bound")


def has_path(fit: RatioFit) -> bool:
    """Say whether the fit has the kernels of LSIF or uLSIF."""
    return fit.method in ("auto", "ulsif", "lsif") and isinstance(fit.tuned_model, KernelRatio)


def _moments(
    fit: RatioFit, train: Floats | Blocks, test: Floats | Blocks, workers: Workers | None
) -> tuple[Moments, Moments]:
    if not has_path(fit):
        raise MixregError("The path and the bounds belong to method='auto', 'lsif' and 'ulsif'.")
    first, second = map(fit.scaling.view, as_blocks(train, test))
    if fit.entry.is_stack:
        first, second = (sample.mapped(bounded, sample.width) for sample in (first, second))
    bases = fit.tuned_model.basis.bases  # type: ignore[attr-defined]
    return next(paired_moments(first, second, bases, 0.0, workers or Workers()))


def lsif_path(
    fit: RatioFit, train: Floats | Blocks, test: Floats | Blocks, workers: Workers | None = None
) -> LsifPath:
    """Return LSIF's whole regularisation path, for the kernels and samples of `fit`."""
    of_train, of_test = _moments(fit, train, test, workers)
    return track_path(of_train.square, of_test.mean)


def ulsif_bounds(
    fit: RatioFit,
    train: Floats | Blocks,
    test: Floats | Blocks,
    penalty: object = "auto",
    workers: Workers | None = None,
) -> dict[str, Floats]:
    """Return the bounds for the paper's clipped solution with the kernels and samples of `fit`.

    `penalty` is a number or a grid. It defaults to the penalty of the fit. Distances are relative
    to the sum of the weights.
    """
    of_train, of_test = _moments(fit, train, test, workers)
    square, mean = of_train.square, of_test.mean
    path = track_path(square, mean)
    penalties = grid("penalty", penalty) or grid("penalty", fit.tuning.best("penalty"))

    def norm(vectors: Floats) -> Floats:
        return np.sqrt(np.maximum(np.sum(vectors @ square * vectors, axis=-1), 0.0))

    starts, spans = path.coef[:-1], np.diff(path.coef, axis=0)
    lengths, rows = np.maximum(norm(spans) ** 2, 1e-300), []
    for strength in penalties:
        clipped = ridge_coefficients(of_train, of_test, strength, 0.0).clip(min=0.0)
        along = np.clip(np.sum(spans @ square * (clipped - starts), axis=1), 0, lengths) / lengths
        distance = norm(starts + along[:, None] * spans - clipped).min()
        # LSIFq keeps the constraint and takes uLSIF's penalty, so it bridges the two.
        bridge = nonnegative_minimum(steadied(square) + strength * np.eye(len(mean)), mean)
        gap = np.sqrt(strength * bridge @ (bridge.max() - bridge)) + norm(bridge - clipped)
        total = of_train.size * of_train.mean @ clipped
        least = of_train.size * of_train.mean.min() * mean.min()
        prior = len(mean) ** 2 * (1 + len(mean) / strength) / least
        rows.append([strength, distance / total, norm(clipped) / total, gap / total, prior])
    return dict(zip(_COLUMNS, np.array(rows).T, strict=True))
