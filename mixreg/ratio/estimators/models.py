"""Fitted ratios as functions of scaled rows."""

from dataclasses import dataclass

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.ratio.estimators.kernels import KernelBasis, log_kernel_sums, squared_distances
from mixreg.ratio.estimators.loss import LARGEST_RATIO, ratio_from_log
from mixreg.ratio.estimators.pieces import TermBasis
from mixreg.ratio.estimators.scaling import bounded

LEAST_SQUARES = "uLSIF"
"""The name of the member that every default stack has."""

Basis = KernelBasis | TermBasis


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
    """Stands for the formula that KMM does not have, or a classifier that a file cannot keep."""

    def evaluate(self, rows: Floats) -> Floats:
        """Refuse."""
        raise MixregError(
            "This result has weights at the training rows only, so it cannot predict: KMM has no "
            "formula, and a file holds no classifier. Use its weights, or the default method."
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


@dataclass(frozen=True)
class StackedRatio(RatioModel):
    """A product of powers of the `members`, which see `bounded` rows.

    The product is bent over at each of the `caps` on its log, and the results are averaged with the
    `cap_shares`. `member_gains` are the members' own held-out gains in log-loss.
    """

    members: dict[str, RatioModel]
    powers: Floats
    member_gains: Floats
    caps: Floats
    cap_shares: Floats
    intercept: float
    ceiling: float

    def log_evaluate(self, rows: Floats) -> Floats:
        """Return the log of the ratio at each scaled row."""
        rows, logs = bounded(rows), np.zeros(len(rows))
        for member, power in zip(self.members.values(), self.powers, strict=True):
            if power:
                logs += power * member.log_evaluate(rows)
        return self.finished(logs)

    def finished(self, logs: Floats) -> Floats:
        """Return the log of the ratio, given that of the product."""
        logs = self.intercept + self.cap_shares @ capped(logs, self.caps)
        return np.minimum(logs, np.log(self.ceiling))


def capped(logs: Floats, caps: Floats) -> Floats:
    """Return a smooth minimum of the logs and each cap, as cap × row."""
    gaps = np.minimum(np.abs(logs - caps[:, None]), 15.0)
    return np.minimum(logs, caps[:, None]) - np.log1p(np.exp(-3 * gaps)) / 3
