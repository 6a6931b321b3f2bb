"""The paper's model under covariate shift: importance-weighted ridge regression on kernels."""

from dataclasses import dataclass

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import as_blocks, as_rows, draw, map_blocks, sum_blocks
from mixreg.ratio.estimators.grids import Tuning, chosen_axis, ladder, search
from mixreg.ratio.estimators.kernels import KernelBasis, spacing
from mixreg.ratio.estimators.problem import TUNING_ROWS, bandwidth_ladder
from mixreg.ratio.estimators.regression.flattening import (
    Flattening,
    checked_powers,
    checked_weights,
    flattened,
    scoring_weights,
)
from mixreg.ratio.estimators.ridge import spectrum
from mixreg.ratio.estimators.scaling import FeatureScaling, pooled_scaling
from mixreg.ratio.estimators.settings import draw_pilots, grid, place_centers


@dataclass(frozen=True)
class KernelRegression:
    """``intercept + kernels @ coef``, with one column, or one for each class.

    Attributes
    ----------
    scaling : FeatureScaling
        What is done to rows before the kernels see them.
    basis : KernelBasis
        The centres and the bandwidth, in scaled units.
    coef, intercept : array
        Kernel × column, and one value per column.
    """

    scaling: FeatureScaling
    basis: KernelBasis
    coef: Floats
    intercept: Floats

    def predict(self, x: Floats, workers: Workers | None = None) -> Floats:
        """Return the mean at each row or, for a classifier, row × class probabilities."""

        def evaluate(block: Floats) -> Floats:
            return self.intercept + self.basis.features(self.scaling.apply(block)) @ self.coef

        values = map_blocks(evaluate, as_rows("x", x, len(self.scaling.unit)), workers)
        return values[:, 0] if len(self.intercept) == 1 else _probabilities(values)


def _probabilities(values: Floats) -> Floats:
    # Least-squares fits of the classes' indicators add up to 1, so some are positive.
    positive = np.maximum(values, 0.0)
    return positive / positive.sum(axis=-1, keepdims=True)


class _WeightedRidge:
    """The fits at one bandwidth and power, on rows of [importance, weight, targets, features]."""

    def __init__(self, rows: Floats, outputs: int, basis: KernelBasis, workers: Workers):
        self._rows, self._outputs, self._basis, self._workers = rows, outputs, basis, workers
        sums = sum_blocks(self._moments, rows, workers) / len(rows)
        mean = sums[0, 1:]
        covariance = sums[1:, 1:] - np.outer(mean, mean)
        self._level, self._center = mean[:outputs], mean[outputs:]
        self._values, self._vectors = spectrum(covariance[outputs:, outputs:])
        self._target = self._vectors.T @ covariance[outputs:, :outputs]

    def _split(self, block: Floats) -> tuple[Floats, Floats]:
        targets, x = np.hsplit(block[:, 2:], [self._outputs])
        return targets, self._basis.features(x)

    def _moments(self, block: Floats) -> Floats:
        rooted = np.column_stack([np.ones(len(block)), *self._split(block)]) * block[:, 1:2] ** 0.5
        return rooted.T @ rooted

    def solve(self, penalty: float) -> tuple[Floats, Floats]:
        coef = self._vectors @ (self._target / (self._values + penalty)[:, None])
        return coef, self._level - self._center @ coef

    def extra_variance(self, test: Floats, penalties: Floats) -> Floats:
        """Return how much more predictions vary at `test` rows than at fitted ones, per unit noise.

        Leaving out training rows cannot show a fit that swings wildly where there are none.
        """

        def squares(block: Floats) -> Floats:
            return np.sum(((self._basis.features(block) - self._center) @ self._vectors) ** 2, 0)

        excess = sum_blocks(squares, test, self._workers) / len(test) - self._values
        gains = self._values[:, None] / (self._values[:, None] + penalties) ** 2
        return np.maximum(excess @ gains, 0.0) / len(self._rows)

    def leave_one_out(self, penalties: Floats) -> Floats:
        inverse, count = 1 / (self._values[:, None] + penalties), len(self._rows)
        coefs = (inverse[:, :, None] * self._target[:, None]).reshape(len(inverse), -1)

        def sums(block: Floats) -> Floats:
            targets, features = self._split(block)
            rotated, targets = (features - self._center) @ self._vectors, targets[:, None]
            fitted = self._level + (rotated @ coefs).reshape(len(block), len(penalties), -1)
            leverage = block[:, 1:2] * (1 + rotated**2 @ inverse) / count
            errors = (targets - fitted) / np.maximum(1 - leverage, 1e-9)[:, :, None]
            if self._outputs > 1:
                errors = targets - _probabilities(targets - errors)
            return block[:, 0] @ np.sum(errors**2, axis=2)

        return sum_blocks(sums, self._rows, self._workers) / count


def fit_kernel_regression(
    x: Floats,
    y: Floats,
    weights: Floats,
    test: Floats,
    *,
    classify: bool = False,
    flatten: object = "auto",
    bandwidth: object = "auto",
    penalty: object = "auto",
    centers: int | Floats = 50,
    seed: int | np.random.Generator | None = 0,
    workers: Workers | None = None,
) -> tuple[KernelRegression, Flattening]:
    """Regress `y` on kernels centred on `test` rows, with importance `weights` on the rows of `x`.

    The bandwidth, the penalty and the power that flattens the weights minimise the
    importance-weighted leave-one-out squared error, plus the variance of extrapolating to the
    test rows. With `classify`, `y` holds the classes as 0, 1, 2, ..., and the error is that of
    their probabilities.
    """
    powers, rng, crew = checked_powers(flatten), np.random.default_rng(seed), workers or Workers()
    given = grid("bandwidth", bandwidth), grid("penalty", penalty)
    samples = as_blocks(x, test)
    weights = checked_weights(weights)
    level = 0.0 if classify else y.mean()
    targets = np.eye(int(y.max()) + 1)[y.astype(int)] if classify else y[:, None] - level
    pilots = draw_pilots(samples, rng)
    scaling = pooled_scaling(samples, np.vstack(pilots), True, crew)
    points = place_centers(centers, samples[1:], scaling, rng)
    spread = spacing(scaling.apply(np.vstack([pilot[:64] for pilot in pilots])), points)
    bandwidths = chosen_axis(given[0], bandwidth_ladder(spread))
    penalties = chosen_axis(given[1], ladder(1.0, 10**0.5, -16, 2, (-20, 2)))
    scaled, scoring = scaling.apply(as_rows("x", x)), scoring_weights(weights)
    probes = scaling.apply(draw(samples[1], TUNING_ROWS, rng))

    def tune(power: float) -> tuple[Tuning, Floats, Floats]:
        rows = np.column_stack([scoring, flattened(weights, power), targets, scaled])
        fits: dict[float, _WeightedRidge] = {}

        def at_bandwidth(width: float, strengths: Floats) -> Floats:
            if width not in fits:
                fits[width] = _WeightedRidge(
                    rows, targets.shape[1], KernelBasis(points, width), crew
                )
            errors = fits[width].leave_one_out(strengths)
            return np.column_stack([errors, errors * fits[width].extra_variance(probes, strengths)])

        tuning = search(
            "importance-weighted leave-one-out squared error",
            lambda widths, strengths: np.array([at_bandwidth(each, strengths) for each in widths]),
            bandwidths,
            penalties,
            crew,
            caution=1.0,
            columns=("score", "extrapolation"),
        )
        return tuning, *fits[tuning.best("bandwidth")].solve(tuning.best("penalty"))

    found = [tune(power) for power in powers]
    tunings = [tuning for tuning, _, _ in found]
    best = int(np.argmin([each.best("score") + each.best("extrapolation") for each in tunings]))
    winner, coef, intercept = found[best]
    counts = [len(tuning.table["score"]) for tuning in tunings]
    table = {"flatten": np.repeat(powers, counts)}
    table |= {name: np.concatenate([each.table[name] for each in tunings]) for name in winner.table}
    tuning = Tuning(winner.criterion, table, sum(counts[:best]) + winner.chosen)
    flattening = Flattening(powers[best], flattened(weights, powers[best]), tuning)
    basis = KernelBasis(points, winner.best("bandwidth"))
    return KernelRegression(scaling, basis, coef, intercept + level), flattening
