"""The distribution of one response given the covariates: tails, quantiles and densest regions."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.roots import solve_rising
from mixreg.mixture.families import Family
from mixreg.mixture.families.family import Marginals
from mixreg.mixture.fixed import NO_FIXED, Fixed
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
    """One univariate mixture for each of n rows. Arguments have one value per row.

    The `weights` of any `fixed` components, which are those of this response alone, come last. The
    whole law is censored at any `bounds`.
    """

    family: Family
    weights: Floats
    marginals: Marginals
    fixed: Fixed = NO_FIXED
    bounds: Floats | None = None

    @classmethod
    def of(cls, mixture: Mixture, sample: Sample, response: int = 0) -> Self:
        """Return the distributions of one response at the rows of a sample."""
        weights, marginals = mixture.mixing_weights(sample).T, mixture.marginals(sample, response)
        return cls(
            mixture.distribution, weights, marginals, mixture.fixed.of(response), sample.bounds
        )

    def take(self, rows: Ints | slice) -> "Conditional":
        """Return the distributions of these rows."""
        count, bounds = self.weights.shape[1], None if self.bounds is None else self.bounds[:, rows]
        parts = (part[..., rows] if part.shape[-1] == count else part for part in self.marginals)
        return Conditional(
            self.family, self.weights[:, rows], Marginals(*parts), self.fixed, bounds
        )

    def cdf(self, y: Floats, upper: bool = False) -> Floats:
        """Return P(Y ≤ y), or P(Y > y) if `upper`."""
        tails = self.family.cdf(self.marginals, y, upper)
        if self.fixed.names:
            below = self.fixed.cdf(y, self.family.support.is_discrete)
            tails = np.vstack([tails, 1 - below if upper else below])
        total = np.minimum(np.einsum("kn,kn->n", self.weights, tails), 1.0)
        if self.bounds is None:
            return total
        return np.where(y < self.bounds[0], upper, np.where(y >= self.bounds[1], not upper, total))

    def densities(self, y: Floats) -> Floats:
        """Return each component's density at y, (..., components, n). A jump has none."""
        densities = self.family.density(self.marginals, y := y[..., None, :])
        if self.fixed.names:
            fixed = self.fixed.density(y, self.family.support.is_discrete)
            fixed = np.broadcast_to(fixed, (*fixed.shape[:-1], densities.shape[-1]))
            densities = np.concatenate([densities, fixed], axis=-2)
        if self.bounds is None:
            return densities
        return densities * ((self.bounds[0] <= y) & (y <= self.bounds[1]))

    def density(self, y: Floats) -> Floats:
        """Return the density at y, which may have leading axes of its own."""
        return np.einsum("kn,...kn->...n", self.weights, self.densities(y))

    def normal_scores(self, y: Floats, uniforms: Floats, sides: Floats | None = None) -> Floats:
        """Return quantile residuals. The `uniforms` spread a value over any jump of the cdf there.

        A value with a side of 1 is spread over all that lies above it.
        """
        y = y if self.bounds is None else y.clip(*self.bounds)
        tails = [self.cdf(y, upper) for upper in (False, True)]
        is_discrete = self.family.support.is_discrete
        if is_discrete or self.fixed.names or self.bounds is not None or sides is not None:
            other = y - 1 if is_discrete else np.nextafter(y, -np.inf)
            other = other if sides is None else np.where(sides > 0, np.inf, other)
            ends = [self.cdf(other, upper) for upper in (False, True)]
            tails = [a + uniforms * (b - a) for a, b in zip(ends, tails, strict=True)]
        # The smaller tail keeps its digits.
        return np.copysign(special.ndtri(np.minimum(*tails).clip(1e-300)), tails[0] - tails[1])

    def quantile(self, level: float) -> Floats:
        """Return the least y whose cdf reaches a level between 0 and 1."""
        if self.bounds is not None:
            return replace(self, bounds=None).quantile(level).clip(*self.bounds)
        lows, highs = self.family.bracket(self.marginals, np.array(level))
        if self.fixed.names:
            ends = self.fixed.ends() + np.zeros(self.weights.shape[1])
            lows, highs = np.vstack([lows, ends[0]]), np.vstack([highs, ends[1]])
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
        if (point := self.fixed.point) is not None:
            # The search stays on one side of the jump, or at it.
            above = self.cdf(np.full(len(low), point))
            below = above - self.weights[len(self.marginals.predictor)]
            low = np.where(level > below, np.maximum(low, point), low)
            high = np.where(level <= above, np.minimum(high, point), high)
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
        weights = self.weights[: len(centres)] + 1e-300
        below = np.stack([((centres < centre) * weights).sum(axis=0) for centre in centres])
        k = np.where(below < level, centres, -np.inf).argmax(axis=0)
        at = k, np.arange(len(k))
        within = ((level - below[at]) / weights[at]).clip(0.5 * level, 0.5 + 0.5 * level)
        scale, tail = (np.broadcast_to(part, centres.shape)[at] for part in (scale, tail))
        return self.family.bracket(Marginals(centres[at], scale, tail, trials), within)[0]

    def densest(self, level: float) -> Pieces:
        """Return the smallest set of each row that has probability `level`."""
        if self.family.support.is_discrete:
            return self._densest_counts(level)
        if self.bounds is not None:
            row, lower, upper = replace(self, bounds=None).densest(level)
            return _merged(row, lower.clip(*self.bounds[:, row]), upper.clip(*self.bounds[:, row]))
        if (point := self.fixed.point) is None:
            return self._densest(np.full(self.weights.shape[1], level))
        # A point mass is denser than all else, which has to make up the rest.
        weights = np.delete(self.weights, len(self.marginals.predictor), axis=0) + 1e-300
        rest = weights.sum(axis=0)
        others = replace(self, weights=weights / rest, fixed=self.fixed._replace(point=None))
        short = np.flatnonzero(rest > 1 - level + 1e-9)
        found = [(np.arange(len(rest)), *np.full((2, len(rest)), point))]
        if len(short):
            row, lower, upper = others.take(short)._densest(1 - (1 - level) / rest[short])
            found.append((short[row], lower, upper))
        return _merged(*map(np.concatenate, zip(*found, strict=True)))

    def _densest(self, level: Floats) -> Pieces:
        reach = 1 - special.ndtri((1 - level.max()) / (4 * len(self.weights)))
        levels = special.ndtr(np.linspace(-reach, reach, 25)).clip(1e-15, 1 - 1e-15)
        nodes = self.family.bracket(self.marginals, levels[:, None, None])[0]
        edges = self.fixed.ends().ravel()
        edges = np.r_[edges, np.nextafter(edges, [-np.inf, np.inf][: len(edges)])]
        nodes = np.vstack([nodes.reshape(-1, len(level)), edges[:, None] + np.zeros(len(level))])
        nodes.sort(axis=0)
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
            return np.log(outside.clip(1e-300) / (1 - level[rows])), None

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

        ends, slopes = left + (right - left) * gap / rise, np.abs(rise) / (right - left + 1e-300)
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


def _merged(row: Ints, lower: Floats, upper: Floats) -> Pieces:
    # Joins the pieces of a row that touch. Only a point ever lies within another piece.
    order = np.lexsort([-upper, lower, row])
    row, lower, upper = row[order], lower[order], upper[order]
    firsts = np.flatnonzero(np.r_[True, (row[1:] > row[:-1]) | (lower[1:] > upper[:-1])])
    return Pieces(row[firsts], lower[firsts], np.maximum.reduceat(upper, firsts))
