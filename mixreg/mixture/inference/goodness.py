"""Summaries of many rows for the diagnostic plots, each of a size that does not grow with n."""

from typing import NamedTuple

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats, Ints

QQ_POINTS, TAIL_POINTS = 400, 60
MOST_BINS, FEWEST_IN_A_BIN = 25, 20
ROOTOGRAM_BINS, NEGLIGIBLE_POSTERIOR = 20, 1e-4


class NormalQQ(NamedTuple):
    """Order statistics against their normal medians, with a pointwise 95% band."""

    expected: Floats
    observed: Floats
    lower: Floats
    upper: Floats


def normal_qq(scores: Floats) -> NormalQQ:
    """Return every order statistic of the far tails, and evenly spaced ones between."""
    n = len(scores)
    reach = special.ndtri(1 - 0.5 / n)
    ends = np.arange(min(n, TAIL_POINTS))
    between = (n * special.ndtr(np.linspace(-reach, reach, QQ_POINTS))).astype(int).clip(0, n - 1)
    ranks = np.arange(n) if n <= QQ_POINTS else np.unique(np.r_[ends, between, n - 1 - ends])
    expected, lower, upper = (
        special.ndtri(special.betaincinv(ranks + 1, n - ranks, level))
        for level in (0.5, 0.025, 0.975)
    )
    return NormalQQ(expected, np.sort(scores)[ranks], lower, upper)


def bins_along(x: Floats, is_levels: bool = False) -> list[Ints]:
    """Return the rows of bins of about equal counts in rising order of x. Ties stay together."""
    order = np.argsort(x)
    rising, count = x[order], int(np.clip(np.sqrt(len(x) / 4), 1, MOST_BINS))
    count = max(1, min(count, len(x) // FEWEST_IN_A_BIN))
    values = np.unique(rising) if is_levels else rising[np.arange(count) * len(x) // count]
    return np.split(order, np.unique(rising.searchsorted(values))[1:])


def binned_means(x: Floats, lines: Floats, is_levels: bool = False) -> tuple[Floats, Floats]:
    """Return the middle of each bin along x, and the mean of each of the lines (K, n) in it."""
    bins = bins_along(x, is_levels)
    means = np.column_stack([lines[:, rows].mean(axis=1) for rows in bins])
    return np.array([x[rows].mean() for rows in bins]), means


def binned_quantiles(x: Floats, y: Floats, levels: list[float]) -> tuple[Floats, Floats]:
    """Return the middle of each bin along x, and a line of y's quantiles for each level."""
    bins = bins_along(x)
    quantiles = np.column_stack([np.quantile(y[rows], levels) for rows in bins])
    return np.array([np.median(x[rows]) for rows in bins]), quantiles


def posterior_counts(posteriors: Floats) -> Floats:
    """Return each component's histogram on [0, 1], without the units that it has no claim on."""
    return np.array(
        [
            np.histogram(line[line > NEGLIGIBLE_POSTERIOR].clip(0, 1), ROOTOGRAM_BINS, (0, 1))[0]
            for line in posteriors
        ]
    )
