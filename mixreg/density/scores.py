"""Scores of predicted laws against the responses that came."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats
from mixreg.density.average import Average, log_density
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.sample import Sample

# The CRPS is twice the integral of the quantile loss over the levels, here by the midpoint rule.
LEVELS = np.arange(0.025, 1, 0.05)


class Forecasts(NamedTuple):
    """Some `rows`, with each one's log-density, and its law for each response."""

    rows: Sample
    log_densities: Floats
    laws: list[Conditional]

    @classmethod
    def of(cls, average: Average, rows: Sample, shares: Floats | None = None) -> Self:
        """Predict for rows that have their responses."""
        laws = [average.conditional(rows, j, shares) for j in range(len(rows.y))]
        if len(laws) == 1:
            return cls(rows, log_density(laws[0], rows.y[0]), laws)
        return cls(rows, average.logpdf(rows, shares), laws)

    def scores(self, level: float) -> Floats:
        """Return a line per row, under the names that `score_names` gives."""
        crps, covered = [], []
        for law, y in zip(self.laws, self.rows.y, strict=True):
            errors = y[:, None] - np.column_stack([law.quantile(each) for each in LEVELS])
            crps.append(2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(axis=1))
            below = law.cdf(y - law.family.support.is_discrete)
            covered.append((law.cdf(y) >= (1 - level) / 2) & (below < (1 + level) / 2))
        return np.column_stack([-self.log_densities, *crps, *covered])

    def mean_scores(self, level: float) -> Floats:
        """Return the weighted means of the `scores`."""
        return np.average(self.scores(level), axis=0, weights=self.rows.row_weights)

    def coverages(self, levels: Floats, response: int) -> Floats:
        """Return the share of the rows in the central interval of each level.

        A count is spread evenly over its step of the cdf, so a right law gives just the levels.
        """
        law, y = self.laws[response], self.rows.y[response]
        top = law.cdf(y)
        step = (top - law.cdf(y - law.family.support.is_discrete)).clip(1e-9)
        ends = 0.5 + np.array([-0.5, 0.5])[:, None, None] * levels[:, None]
        lower, upper = ((ends - top) / step + 1).clip(0, 1)
        return np.average(upper - lower, axis=1, weights=self.rows.row_weights)


def score_names(responses: list[str]) -> pd.Index:
    """Return the names of the scores. With several responses, all but the first are marginal."""
    marks = [f": {name}" for name in responses] if len(responses) > 1 else [""]
    return pd.Index(["log_loss", *(name + mark for name in ("crps", "coverage") for mark in marks)])
