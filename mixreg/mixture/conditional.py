"""The distribution of one response given the covariates: tails, quantiles and densest regions."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.roots import solve_rising
from mixreg.mixture.families import Family
from mixreg.mixture.families.family import Marginals
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample

WIDEST_COUNTS = 10**6


class Pieces(NamedTuple):
    """Intervals, each with the row that it belongs to."""

    row: Ints
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Conditional:
    """One univariate mixture for each of n rows. Arguments have one value per row."""

    family: Family
    weights: Floats
    marginals: Marginals

    @classmethod
    def of(cls, mixture: Mixture, sample: Sample, response: int = 0) -> Self:
        """Return the distributions of one response at the rows of a sample."""
        weights = mixture.mixing_weights(sample).T
        return cls(mixture.distribution, weights, mixture.marginals(sample, response))

    def take(self, rows: Ints | slice) -> "Conditional":
        """Return the distributions of these rows."""
        count = self.weights.shape[1]
        parts = (part[..., rows] if part.shape[-1] == count else part for part in self.marginals)
        return Conditional(self.family, self.weights[:, rows], Marginals(*parts))

    def cdf(self, y: Floats, upper: bool = False) -> Floats:
        """Return P(Y ≤ y), or P(Y > y) if `upper`."""
        tails = self.family.cdf(self.marginals, y, upper)
        return np.minimum(np.einsum("kn,kn->n", self.weights, tails), 1.0)

    def density(self, y: Floats) -> Floats:
        """Return the density at y, which may have leading axes of its own."""
        densities = self.family.density(self.marginals, y[..., None, :])
        return np.einsum("kn,...kn->...n", self.weights, densities)

    def normal_scores(self, y: Floats, uniforms: Floats) -> Floats:
        """Return quantile residuals. The `uniforms` spread each count over its step of the cdf."""
        tails = [self.cdf(y, upper) for upper in (False, True)]
        if self.family.support.is_discrete:
            before = [self.cdf(y - 1, upper) for upper in (False, True)]
            tails = [a + uniforms * (b - a) for a, b in zip(before, tails, strict=True)]
        # The smaller tail keeps its digits.
        return np.copysign(special.ndtri(np.minimum(*tails).clip(1e-300)), tails[0] - tails[1])

    def quantile(self, level: float) -> Floats:
        """Return the least y whose cdf reaches a level between 0 and 1."""
        lows, highs = self.family.bracket(self.marginals, np.array(level))
        # A component with no weight to speak of cannot move the quantile.
        matters = self.weights > 1e-13 * min(level, 1 - level)
        low, high = (
            np.where(matters, lows, np.inf).min(axis=0),
            np.where(matters, highs, -np.inf).max(axis=0),
        )
        if self.family.support.is_discrete:
            while (is_open := low < high).any():
                middle = np.floor((low + high) / 2)
                reached = self.cdf(middle) >= level * (1 - 1e-12)
                low, high = (
                    np.where(is_open & ~reached, middle + 1, low),
                    np.where(reached, middle, high),
                )
                if (middle + 1 == middle).any():
                    return high
            return low
        upper, target = level > 0.5, special.ndtri(level)

        def residual(y: Floats, rows: Ints | slice) -> tuple[Floats, Floats]:
            # As a normal score the cdf is straight wherever one Gaussian component rules.
            part = self.take(rows)
            score = special.ndtri(part.cdf(y, upper).clip(1e-300, 1 - 1e-16)) * (-1 if upper else 1)
            return score - target, part.density(y) * math.sqrt(2 * math.pi) * np.exp(score**2 / 2)

        return solve_rising(residual, low, high, self._apart_quantile(level).clip(low, high), 1e-10)

    def _apart_quantile(self, level: float) -> Floats:
        # The quantile if the components did not overlap.
        centres, scale, tail, trials = self.marginals
        below = np.stack([((centres < centre) * self.weights).sum(axis=0) for centre in centres])
        k = np.where(below < level, centres, -np.inf).argmax(axis=0)
        at = k, np.arange(len(k))
        within = ((level - below[at]) / self.weights[at]).clip(0.5 * level, 0.5 + 0.5 * level)
        scale, tail = (np.broadcast_to(part, centres.shape)[at] for part in (scale, tail))
        return self.family.bracket(Marginals(centres[at], scale, tail, trials), within)[0]

    def densest(self, level: float) -> Pieces:
        """Return the smallest set of each row that has probability `level`."""
        if self.family.support.is_discrete:
            return self._densest_counts(level)
        reach = 1 - special.ndtri((1 - level) / (4 * len(self.weights)))
        levels = special.ndtr(np.linspace(-reach, reach, 25)).clip(1e-15, 1 - 1e-15)
        nodes = self.family.bracket(self.marginals, levels[:, None, None])[0]
        nodes = np.sort(nodes.reshape(-1, self.weights.shape[1]), axis=0)
        nodes = np.vstack([2 * nodes[0] - nodes[-1], nodes, 2 * nodes[-1] - nodes[0]])
        nodes = nodes.clip(self.family.support.lower)
        heights = np.log(self.density(nodes) + 1e-300)
        self._move_to_turning_points(nodes, heights)
        heights[[0, -1]] = heights.min(axis=0) - 1

        def shortfall(is_exact: bool, cut: Floats, rows: Ints | slice) -> tuple[Floats, None]:
            part = self.take(rows)
            pieces = part._above(nodes[:, rows], heights[:, rows], cut, is_exact)
            owners = part.take(pieces.row)
            masses = owners.cdf(pieces.upper) - owners.cdf(pieces.lower)
            outside = 1 - np.bincount(pieces.row, masses, minlength=len(cut))
            return np.log(outside.clip(1e-300) / (1 - level)), None

        low, high = heights[1:-1].min(axis=0) - 0.5, heights.max(axis=0)
        start = np.maximum(
            high - special.ndtri((1 - level) / 2) ** 2 / 2, (low + 9 * high) / 10 - 5
        )
        # First with crossings read off the nodes, which costs no density. In a Gaussian tail the
        # mass outside is about proportional to the density, so the slope is near 1.
        rough = solve_rising(partial(shortfall, False), low, high, start.clip(low), 1e-3, 1.1)
        return self._above(
            nodes, heights, solve_rising(partial(shortfall, True), low, high, rough, 1e-8, 1.1)
        )

    def _move_to_turning_points(self, nodes: Floats, heights: Floats) -> None:
        # The density is then monotone between nodes, and no peak or dip hides from a cut.
        rises = np.sign(np.diff(heights, axis=0))
        node, row = np.nonzero(rises[1:] * rises[:-1] < 0)
        left, middle, right = (nodes[node + step, row] for step in range(3))
        owners, sign = self.take(row), rises[node + 1, row]
        nudge = 1e-4 * np.minimum(middle - left, right - middle)

        def slope(y: Floats, which: Ints | slice) -> tuple[Floats, None]:
            before, after = owners.take(which).density(
                np.array([y - nudge[which], y + nudge[which]])
            )
            return sign[which] * (np.log(after + 1e-300) - np.log(before + 1e-300)), None

        turns = solve_rising(slope, (left + middle) / 2, (middle + right) / 2, middle, 1e-8)
        nodes[node + 1, row], heights[node + 1, row] = turns, np.log(owners.density(turns) + 1e-300)

    def _above(self, nodes: Floats, heights: Floats, cut: Floats, is_exact: bool = True) -> Pieces:
        # Where the log-density exceeds the cut. Each crossing lies between two nodes.
        row, node = np.nonzero(np.diff(heights > cut, axis=0).T)
        left, right = nodes[node, row], nodes[node + 1, row]
        gap, rise = cut[row] - heights[node, row], heights[node + 1, row] - heights[node, row]
        owners, sign, target = self.take(row), np.sign(rise), cut[row]

        def residual(y: Floats, which: Ints | slice) -> tuple[Floats, None]:
            height = np.log(owners.take(which).density(y) + 1e-300)
            return sign[which] * (height - target[which]), None

        ends, slopes = left + (right - left) * gap / rise, np.abs(rise) / (right - left)
        if is_exact:
            if (at_edge := left == self.family.support.lower).any():
                # A density that does not fall to 0 at the edge of its support crosses right there.
                at_edge &= residual(left + 1e-30 * (right - left), slice(None))[0] > 0
                ends, right = (np.where(at_edge, left, values) for values in (ends, right))
            ends = solve_rising(residual, left, right, ends, 1e-9, slopes)
        return Pieces(row[::2], ends[::2], ends[1::2])

    def _densest_counts(self, level: float) -> Pieces:
        low, high = (self.quantile(q) for q in ((1 - level) * 1e-4, 1 - (1 - level) * 1e-4))
        width = int((high - low).max()) + 1
        if width > WIDEST_COUNTS:
            raise MixregError(
                f"The counts spread over {width:,} values, too many for hdr(). Use interval()."
            )
        found, step = [], max(1, WIDEST_COUNTS // width)
        for first in range(0, len(low), step):
            rows = slice(first, first + step)
            values = low[rows] + np.arange(width)[:, None]
            masses = self.take(rows).density(np.minimum(values, high[rows])) * (
                values <= high[rows]
            )
            falling = -np.sort(-masses, axis=0)
            cut = falling[
                (falling.cumsum(axis=0) >= level).argmax(axis=0), np.arange(masses.shape[1])
            ]
            row, edge = np.nonzero(np.diff(masses >= cut, axis=0, prepend=False, append=False).T)
            ends = low[rows][row] + edge
            found.append((first + row[::2], ends[::2], ends[1::2] - 1))
        return Pieces(*map(np.concatenate, zip(*found, strict=True)))
