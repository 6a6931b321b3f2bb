"""Fitted ratios as functions of scaled rows."""

from dataclasses import dataclass

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.ratio.estimators.kernels import KernelBasis, log_kernel_sums, squared_distances
from mixreg.ratio.estimators.loss import LARGEST_RATIO, ratio_from_log
from mixreg.ratio.estimators.polynomial import PolynomialBasis

Basis = KernelBasis | PolynomialBasis


class RatioModel:
    """A ratio. A subclass defines `evaluate` or `log_evaluate`, whichever is natural, or both."""

    def evaluate(self, rows: Floats) -> Floats:
        """Return the ratio at each scaled row."""
        return ratio_from_log(self.log_evaluate(rows))

    def log_evaluate(self, rows: Floats) -> Floats:
        """Return the log of the ratio at each scaled row. It is finite."""
        return np.log(np.maximum(self.evaluate(rows), 1 / LARGEST_RATIO))


@dataclass(frozen=True)
class WeightsOnly(RatioModel):
    """Stands for the formula that KMM does not have."""

    def evaluate(self, rows: Floats) -> Floats:
        """Refuse."""
        raise MixregError(
            "KMM gives weights at the training rows only, so it cannot predict. "
            "Use its weights, or another method such as 'ulsif'."
        )


@dataclass(frozen=True)
class LogisticRatio(RatioModel):
    """``exp(intercept + features @ coef)``, up to `ceiling`."""

    basis: Basis
    coef: Floats
    intercept: float
    ceiling: float

    def log_evaluate(self, rows: Floats) -> Floats:
        """Return the log of the ratio at each scaled row."""
        logs = self.intercept + self.basis.features(rows) @ self.coef
        return np.minimum(logs, np.log(self.ceiling))


@dataclass(frozen=True)
class KernelRatio(RatioModel):
    """``intercept + kernels @ coef``, kept between `floor` and `ceiling`."""

    basis: KernelBasis
    coef: Floats
    intercept: float = 0.0
    ceiling: float = LARGEST_RATIO
    floor: float = 0.0

    def evaluate(self, rows: Floats) -> Floats:
        """Return the ratio at each scaled row."""
        ratios = self.intercept + self.basis.features(rows) @ self.coef
        return np.clip(ratios, self.floor, self.ceiling)

    def log_evaluate(self, rows: Floats) -> Floats:
        """Return the log of the ratio. For a positive sum of kernels it falls without limit."""
        used = self.coef > 0
        if self.intercept or (self.coef < 0).any() or not used.any():
            return super().log_evaluate(rows)
        distances = squared_distances(rows, self.basis.centers[used])
        logs = log_kernel_sums(distances, self.basis.bandwidth, self.coef[used])
        return np.minimum(logs, np.log(self.ceiling))
