"""The ratio of two kernel density estimates, each with its own bandwidth."""

from dataclasses import dataclass

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.ratio.estimators.blocks import map_blocks
from mixreg.ratio.estimators.grids import Tuning, ladder
from mixreg.ratio.estimators.kernels import KernelBasis, log_kernel_sums, spacing, squared_distances
from mixreg.ratio.estimators.loss import checked_gain, ratio_from_log
from mixreg.ratio.estimators.models import RatioModel
from mixreg.ratio.estimators.problem import Estimate, RatioProblem

_SCORED_ROWS = 1000


class Density(KernelBasis):
    """A Gaussian kernel density estimate."""

    def log_density(self, rows: Floats) -> Floats:
        """Return the log density at each row."""
        distances = squared_distances(rows, self.centers)
        return _log_density(distances, self.bandwidth, len(self.centers), rows.shape[1])

    def lifted(self, logs: Floats) -> Floats:
        """Raise log densities to that of a lone point, which is the least at any of the points.

        Dividing by less, at a new row, would give it an enormous ratio.
        """
        count, columns = self.centers.shape
        return np.maximum(logs, _log_density(np.zeros((1, 1)), self.bandwidth, count, columns))


def _log_density(distances: Floats, bandwidth: float, count: Floats | int, columns: int) -> Floats:
    sums = log_kernel_sums(distances, bandwidth, np.ones(distances.shape[1]))
    return sums - np.log(count) - columns * np.log(np.sqrt(2 * np.pi) * bandwidth)


@dataclass(frozen=True)
class DensityQuotient(RatioModel):
    """The test density over the training density."""

    train: Density
    test: Density

    def log_evaluate(self, rows: Floats) -> Floats:
        """Return the log of the ratio at each scaled row."""
        return self.test.log_density(rows) - self.train.lifted(self.train.log_density(rows))


def fit_kde(problem: RatioProblem) -> Estimate:
    """Estimate each density from `RatioProblem.tuning_rows`, by leave-one-out likelihood."""
    rows = problem.tuning_rows
    (of_train, own_train), (of_test, own_test) = (_tune(points, problem) for points in rows)
    train, test = (
        Density(points, tuning.best("bandwidth"))
        for points, tuning in zip(rows, (of_train, of_test), strict=True)
    )
    other_train, other_test = (
        map_blocks(density.log_density, points[:_SCORED_ROWS], problem.workers)
        for density, points in zip((test, train), rows, strict=True)
    )
    at_train, at_test = other_train - train.lifted(own_train), own_test - train.lifted(other_test)
    gain, error = checked_gain(ratio_from_log(at_train), ratio_from_log(at_test))

    counts = len(of_train.table["score"]), len(of_test.table["score"])
    table = {"sample": np.repeat(["train", "test"], counts)}
    for name in ("bandwidth", "score"):
        table[name] = np.concatenate([of_train.table[name], of_test.table[name]])
    chosen = counts[0] + of_test.chosen
    winners = np.isin(np.arange(sum(counts)), [of_train.chosen, chosen])
    table |= {"gain": np.where(winners, gain, np.nan), "gain_se": np.where(winners, error, np.nan)}
    notes = [f"The bandwidth is {test.bandwidth:.3g} for test and {train.bandwidth:.3g} for train."]
    if tuple(map(len, rows)) != problem.sizes:
        notes.append(f"Each density rests on at most {max(map(len, rows)):,} random rows.")
    tuning = Tuning(of_test.criterion, table, chosen)
    return Estimate(DensityQuotient(train, test), tuning, tuple(notes))


def _tune(points: Floats, problem: RatioProblem) -> tuple[Tuning, Floats]:
    """Choose a bandwidth, and return the leave-one-out log density of the first rows with it."""
    scored, columns = points[:_SCORED_ROWS], points.shape[1]
    distances = squared_distances(scored, points)
    # A row's repeats leave with it, or tied data would drive the bandwidth to zero.
    left_out = distances <= 1e-12 * np.einsum("ij,ij->i", scored, scored)[:, None]
    if left_out.all(axis=1).any():
        left_out = np.eye(*distances.shape, dtype=bool)
    distances[left_out] = 1e200
    counts = len(points) - left_out.sum(axis=1)

    def held_out(bandwidth: float) -> Floats:
        return _log_density(distances, bandwidth, counts, columns)

    def at_bandwidth(bandwidth: float, _: Floats) -> Floats:
        return np.array([[-held_out(bandwidth).mean()]])

    spread = spacing(scored[:128], points[:128]).typical / np.sqrt(2 * columns)
    rule_of_thumb = spread * len(points) ** (-1 / (columns + 4))
    widths = ladder(rule_of_thumb, 2**0.25, -2, 2, reach=(-24, 16))
    criterion = "leave-one-out negative log-likelihood"
    tuning = problem.tune(criterion, at_bandwidth, bandwidths=widths, columns=("score",))
    return tuning, held_out(tuning.best("bandwidth"))
