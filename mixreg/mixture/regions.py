"""Highest-density regions: where the density exceeds a cut that leaves the wanted mass."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.roots import solve_rising
from mixreg.mixture.conditional import Conditional

WIDEST_COUNTS = 10**6
# Nodes in each component, and the floats of a block of their densities, which stays in the cache.
NODES, BLOCK_FLOATS = 9, 2**16


class Pieces(NamedTuple):
    """Intervals, each with the row that it belongs to."""

    row: Ints
    lower: Floats
    upper: Floats


def densest(law: Conditional, level: float) -> Pieces:
    """Return the smallest set of each row that has probability `level`."""
    if law.family.support.is_discrete:
        return _densest_counts(law, level)
    if law.bounds is not None:
        row, lower, upper = densest(replace(law, bounds=None), level)
        return _merged(row, lower.clip(*law.bounds[:, row]), upper.clip(*law.bounds[:, row]))
    if (point := law.fixed.point) is None:
        return _Profile.of(law, level).densest(np.full(law.weights.shape[1], level))
    # A point mass is denser than all else, which has to make up the rest.
    weights = np.delete(law.weights, len(law.marginals.predictor), axis=0) + 1e-300
    rest = weights.sum(axis=0)
    others = replace(law, weights=weights / rest, fixed=law.fixed._replace(point=None))
    found = [(np.arange(len(rest)), *np.full((2, len(rest)), point))]
    if len(short := np.flatnonzero(rest > 1 - level + 1e-9)):
        profile = _Profile.of(others.take(short), level)
        row, lower, upper = profile.densest(1 - (1 - level) / rest[short])
        found.append((short[row], lower, upper))
    return _merged(*map(np.concatenate, zip(*found, strict=True)))


def _height(law: Conditional, y: Floats) -> Floats:
    return np.log(law.density(y) + 1e-300)


class _Profile(NamedTuple):
    """Each row's log-density at rising nodes, (n, nodes), between which it is monotone."""

    law: Conditional
    nodes: Floats
    heights: Floats

    @classmethod
    def of(cls, law: Conditional, level: float) -> "_Profile":
        count, n = law.weights.shape
        reach = 0.5 - special.ndtri((1 - level) / (4 * count))
        steps = np.linspace(-1, 1, NODES if law.family.is_scaled else 2 * NODES + 1)
        levels = special.ndtr(reach * steps * (1 + np.abs(steps)) / 2).clip(1e-15, 1 - 1e-15)
        nodes = law.family.bracket(law.marginals, levels[:, None, None])[0].reshape(-1, n)
        edges = law.fixed.ends().ravel()
        edges = np.r_[edges, np.nextafter(edges, [-np.inf, np.inf][: len(edges)])]
        low, high = nodes.min(axis=0), nodes.max(axis=0)
        ends = np.array([2 * low - high, 2 * high - low]).clip(law.family.support.lower)
        nodes = np.sort(np.vstack([nodes, ends, edges[:, None] + np.zeros(n)]).T.copy())
        blocks = np.array_split(
            nodes.T.copy(), min(nodes.shape[1], 1 + nodes.size * count // BLOCK_FLOATS)
        )
        profile = cls(law, nodes, np.vstack([_height(law, block) for block in blocks]).T.copy())
        profile._move_to_turning_points()
        profile.heights[:, [0, -1]] = profile.heights.min(axis=1, keepdims=True) - 1
        return profile

    def _move_to_turning_points(self) -> None:
        # No peak or dip then hides from a cut. Parabolas through the best three points find each.
        rises = np.diff(self.heights) > 0
        row, node = np.nonzero(rises[:, 1:] != rises[:, :-1])
        around, owners = (row, node + np.arange(3)[:, None]), self.law.take(row)
        x, sign = self.nodes[around], np.where(rises[row, node], 1, -1)
        h = self.heights[around] * sign
        for _ in range(3):
            slope, bend = _parabola(x, h)
            with np.errstate(all="ignore"):
                top = x[1] - slope / (2 * bend)
            top = np.where((x[0] < top) & (top < x[2]), top, x[1])
            found = sign * _height(owners, top)
            # The better of the two is the middle, and the other replaces the end on its side.
            is_better, at = found > h[1], np.arange(len(row))
            side = 2 * ((top < x[1]) == is_better)
            for line, new in ((x, top), (h, found)):
                line[side, at], line[1] = (
                    np.where(is_better, line[1], new),
                    np.where(is_better, new, line[1]),
                )
        middle = x[1].clip(
            *((self.nodes[row, node + 1] + self.nodes[row, node + step]) / 2 for step in (0, 2))
        )
        moved = np.flatnonzero((middle == x[1]) | ~_is_crowded(row, node))
        self.nodes[row[moved], node[moved] + 1] = x[1, moved]
        self.heights[row[moved], node[moved] + 1] = (sign * h[1])[moved]

    def densest(self, level: Floats) -> Pieces:
        """Return the regions, given a level for each row."""

        def shortfall(cut: Floats, rows: Ints | slice) -> tuple[Floats, Floats]:
            row, ends, slopes, owners = self._crossings(cut, rows, 1e-3)
            signs = np.sign(slopes)
            outside = (1 + np.bincount(row, signs * owners.cdf(ends), len(cut))).clip(1e-300)
            growth = np.exp(cut) * np.bincount(row, 1 / np.abs(slopes), len(cut))
            return np.log(outside / (1 - level[rows])), growth / outside

        low, high = self.heights[:, 1:-1].min(axis=1) - 0.5, self.heights.max(axis=1)
        start = self._rough_cut(level).clip(low, high)
        cut = solve_rising(shortfall, low, high, start, 2e-4, last_step=True, narrowest=1e-4)
        row, ends, _, _ = self._crossings(cut, slice(None), 1e-5)
        return Pieces(row[::2], ends[::2], ends[1::2])

    def _rough_cut(self, level: Floats) -> Floats:
        # That of a Gaussian with the same entropy, as the nodes give it.
        densities = np.exp(self.heights[:, 1:-1])
        masses = densities * (self.nodes[:, 2:] - self.nodes[:, :-2])
        masses[:, [0, -1]] = 0
        typical = (masses * self.heights[:, 1:-1]).sum(axis=1) / (masses.sum(axis=1) + 1e-300)
        return (
            np.minimum(typical + 0.5, self.heights.max(axis=1))
            - special.ndtri((1 - level) / 2) ** 2 / 2
        )

    def _crossings(
        self, cut: Floats, rows: Ints | slice, tolerance: float
    ) -> tuple[Ints, Floats, Floats, Conditional]:
        # Where the log-density of these rows meets the cut, with its slope there and their laws.
        above = self.heights[rows] > cut[:, None]
        at, node = np.divmod(np.flatnonzero(above[:, 1:] != above[:, :-1]), above.shape[1] - 1)
        row, is_rising = at if isinstance(rows, slice) else rows[at], ~above[at, node]
        # The node below the cut, that above it, and the next one on that side if there is one.
        inward = np.where(is_rising, 1, -1)
        around = (
            row,
            (node + ~is_rising + inward * np.arange(3)[:, None]).clip(0, above.shape[1] - 1),
        )
        x, h, owners = self.nodes[around], self.heights[around] - cut[at], self.law.take(row)
        slope, bend = _parabola(x, h)
        left, right = np.minimum(x[0], x[1]), np.maximum(x[0], x[1])
        with np.errstate(all="ignore"):
            steep = np.sqrt(slope**2 - 4 * bend * h[1])
            ends = x[1] - 2 * h[1] / (slope + inward * steep)
            chord = (h[1] - h[0]) / (right - left)
            is_sound = (left <= ends) & (ends <= right) & (steep > 0)
            ends = np.where(is_sound, ends, x[1] - inward * h[1] / chord)
        steep = np.where(is_sound, steep, chord)

        def residual(y: Floats, which: Ints | slice) -> tuple[Floats, None]:
            return inward[which] * (_height(owners.take(which), y) - cut[at[which]]), None

        if (at_edge := left == self.law.family.support.lower).any():
            # A density that does not fall to 0 at the edge of its support crosses right there.
            at_edge &= residual(left + 1e-30 * (right - left), slice(None))[0] > 0
            ends, right = (np.where(at_edge, left, values) for values in (ends, right))
            steep[at_edge] = np.inf
        ends = solve_rising(residual, left, right, ends, tolerance, steep, last_step=True)
        return at, ends, inward * steep, owners


def _parabola(x: Floats, h: Floats) -> tuple[Floats, Floats]:
    # The slope at the middle of three points, and half the curvature.
    with np.errstate(all="ignore"):
        before, after = np.diff(h, axis=0) / np.diff(x, axis=0)
        bend = (after - before) / (x[2] - x[0])
        return before + bend * (x[1] - x[0]), bend


def _is_crowded(row: Ints, node: Ints) -> np.ndarray:
    # Two turning points at neighbouring nodes must not pass each other.
    adjacent = (np.diff(row) == 0) & (np.diff(node) == 1)
    return np.r_[adjacent, False][: len(row)] | np.r_[False, adjacent][: len(row)]


def _densest_counts(law: Conditional, level: float) -> Pieces:
    low, high = (law.quantile(q) for q in ((1 - level) * 1e-4, 1 - (1 - level) * 1e-4))
    width = int((high - low).max()) + 1
    if width > WIDEST_COUNTS:
        raise MixregError(
            f"The counts spread over {width:,} values, too many for hdr(). Use interval()."
        )
    found, step = [], max(1, WIDEST_COUNTS // width)
    for first in range(0, len(low), step):
        rows = slice(first, first + step)
        values = low[rows] + np.arange(width)[:, None]
        masses = law.take(rows).density(np.minimum(values, high[rows])) * (values <= high[rows])
        falling = -np.sort(-masses, axis=0)
        cut = falling[(falling.cumsum(axis=0) >= level).argmax(axis=0), np.arange(masses.shape[1])]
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
