"""Terms for the log of a ratio: products of two simple functions, each of one column."""

from dataclasses import dataclass

import numpy as np

from mixreg.core.arrays import Floats

LINE, SQUARE, STEP, LOG = range(4)
ONE = (0, LINE, 1.0, 1.0, 0.0)
"""The piece that is 1 everywhere."""


def piece_values(values: Floats, pieces: Floats) -> Floats:
    """Apply pieces to the `values` of their columns, which lie along the last axis.

    A piece is (column, shape, low, high, knot). It holds a value between low and high, takes the
    knot away, and applies the shape. So a hinge is a line whose low or high is its knot. The
    shapes are sized to vary about as much as a standardised column.
    """
    _, shape, low, high, knot = pieces.T
    made = np.clip(values, low, high) - knot
    made[..., shape == SQUARE] = 0.7 * made[..., shape == SQUARE] ** 2
    made[..., shape == STEP] = 2.0 * (made[..., shape == STEP] > 0)
    made[..., shape == LOG] = np.log(np.abs(made[..., shape == LOG]))
    return made


def line(column: int) -> tuple[float, ...]:
    """Return the piece that is a column as it stands."""
    return column, LINE, -np.inf, np.inf, 0.0


def logarithm(column: int, ordered: Floats) -> list[tuple[float, ...]]:
    """Return the log of the distance from the short end of a skewed column, or else nothing."""
    centred = ordered - ordered.mean()
    square = centred * centred
    skew = np.mean(square * centred) / max(square.mean() ** 1.5, 1e-100)
    outwards = ordered if skew > 0 else ordered[::-1]
    end = outwards[len(outwards) // 100]
    beyond = outwards[(outwards - end) * skew > 1e-9]
    if abs(skew) < 1 or not len(beyond) or beyond[0] == beyond[-1]:
        return []
    low, high = (end, np.inf) if skew > 0 else (-np.inf, end)
    return [(column, LOG, low, high, 2 * end - beyond[len(beyond) // 10])]


@dataclass(frozen=True)
class TermBasis:
    """Products of two pieces, as term × 2 × 5."""

    terms: Floats

    def features(self, rows: Floats) -> Floats:
        """Return each term's value at each row."""
        first, second = (
            piece_values(rows[:, pieces[:, 0].astype(int)], pieces)
            for pieces in self.terms.transpose(1, 0, 2)
        )
        return first * second


def cut_points(ordered: Floats, bins: int) -> Floats:
    """Return points that cut sorted values into even bins, each halfway between two values."""
    breaks = np.flatnonzero(np.diff(ordered) > 0) + 1
    if len(breaks) >= bins:
        wanted = np.arange(1, bins) * len(ordered) / bins
        after = np.minimum(breaks.searchsorted(wanted), len(breaks) - 1)
        before = np.maximum(after - 1, 0)
        is_nearer = wanted - breaks[before] < breaks[after] - wanted
        breaks = np.unique(breaks[np.where(is_nearer, before, after)])
    return ordered[breaks - 1] / 2 + ordered[breaks] / 2
