"""How finely a response was recorded, and the least spread that this allows a component.

A recorded value stands for its cell, and no density may give the cell more than all the
probability. A spike narrower than the cell would, so the cell's width δ is a floor on sigma.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.sample import Sample

# In cells. At the first sigma, a normal density sums to 1.0003 at most over a lattice. The second
# is for data that one regression fits more tightly: its peak is then just the cell's probability.
SMOOTH, TIGHT = 2 / 3, 1 / math.sqrt(2 * math.pi)
FEWEST_GAPS, LATTICE_SHARE = 8, 0.75


class Resolution(NamedTuple):
    """One response's least sigma: `everywhere`, and for rows with one of the tied `values`."""

    everywhere: float
    values: Floats
    sigmas: Floats

    @classmethod
    def of(cls, sample: Sample, response: Floats, pooled_sigma: float) -> Self:
        """Measure the cells of a response, given the sigma of one regression on its scale."""

        def least(width: Floats | float) -> Floats:
            return np.clip(0.99 * pooled_sigma, TIGHT * width, SMOOTH * width)

        values, counts = _ties(sample, response)
        step, widths = _lattice_step(np.diff(values)), _cell_widths(values, counts)
        wide = widths > 1.5 * step
        return cls(float(least(step)), values[wide], least(widths[wide]))

    def by_row(self, response: Floats) -> Floats:
        """Return each row's own least sigma. A component's floor is the mean over its rows."""
        at = self.values.searchsorted(response)
        is_tied = np.r_[self.values, np.nan][at] == response
        return np.where(is_tied, np.r_[self.sigmas, 0.0][at], self.everywhere)


def _ties(sample: Sample, response: Floats) -> tuple[Floats, Floats]:
    # The distinct values, and how often each recurs in a way that repeated rows do not explain.
    values, which = np.unique(response, return_inverse=True)
    weights = sample.row_weights
    copies = weights if (weights == weights.round()).all() else np.ones(len(weights))
    totals = np.bincount(which, copies).astype(np.float64)
    if totals.max() < 2 or not np.ptp(sample.design, axis=1).any():
        return values, totals
    signature = np.sqrt(np.arange(2, len(sample.design) + 2)) @ sample.design
    rows, row = np.unique(which + 1j * signature, return_inverse=True)
    usual = np.median(np.bincount(row, copies))
    return values, np.maximum(np.bincount(rows.real.astype(int)), totals // (3 * usual))


def _lattice_step(gaps: Floats) -> float:
    # The largest step of which most gaps are multiples. A few imputed values do not hide it.
    if len(gaps) < FEWEST_GAPS:
        return 0.0
    gaps = np.sort(gaps[:: len(gaps) // 500 + 1])
    differences = np.diff(gaps)
    steps = np.r_[
        gaps[np.arange(8) * len(gaps) // 10], differences[differences > 0.01 * gaps[0]][:8]
    ]
    multiples = gaps / np.maximum(steps, 1e-15 * gaps[-1])[:, None]
    is_whole = (np.abs(multiples - multiples.round()) < 0.005) & (multiples > 0.5)
    return float(steps[is_whole.mean(axis=1) >= LATTICE_SHARE].max(initial=0.0))


def _cell_widths(values: Floats, counts: Floats) -> Floats:
    # A cell reaches to the nearer neighbour. For a value that c rows share, fewer than √c strays
    # before the next tied value are no neighbours. An untied value has no width.
    above, needed, at = counts.cumsum(), np.floor(np.sqrt(counts)), np.arange(1, len(values) + 1)
    padded, is_tied = np.r_[-np.inf, values, np.inf], np.r_[False, counts > 1, False]
    right = 1 + above.searchsorted(above + needed)
    left = (above - counts).searchsorted(above - counts - needed, side="right")
    right, left = np.where(is_tied[right], right, at + 1), np.where(is_tied[left], left, at - 1)
    widths = np.minimum(np.minimum(padded[right] - values, values - padded[left]), np.ptp(values))
    return np.where(counts > 1, widths, 0.0)
