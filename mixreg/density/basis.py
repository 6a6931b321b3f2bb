"""The covariates as the members see them: standardised, as ranks, and in functions of the ranks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.sample import Sample

KNOTS = 33
ROWS_PER_PRODUCT, MOST_PRODUCTS = 60, 45
# Half-periods over a column's ranks, and the most columns that get such waves.
FREQUENCIES, MOST_WAVY = np.arange(3, 9), 12


@dataclass(frozen=True, eq=False)
class Basis:
    """Turns a formula's design into the members' two designs.

    The gate's design is 1 and each column's rank. The means' is 1, the standardised columns,
    products of two ranks, and cosines of one. Only the straight part extends beyond the data.

    Attributes
    ----------
    columns : ndarray of int, (d,)
        The columns of the formula's design that vary.
    centres, scales : ndarray, (d,)
    knots : ndarray, (d, KNOTS)
        Evenly spaced quantiles, from the least value to the greatest.
    products : ndarray of int, (2, count)
        The pairs of columns whose ranks are multiplied.
    waves : ndarray of int, (2, count)
        The column and the frequency of each cosine.
    """

    columns: Ints
    centres: Floats
    scales: Floats
    knots: Floats
    products: Ints
    waves: Ints

    @classmethod
    def of(cls, design: Floats, weights: Floats) -> Self:
        """Learn from some rows. Each column with more than two values gets its square."""
        columns = np.flatnonzero(np.ptp(design, axis=1) > 1e-13 * np.abs(design).max(axis=1))
        lines, levels = design[columns], np.linspace(0, 1, KNOTS)
        knots = np.quantile(lines, levels, axis=1, weights=weights, method="inverted_cdf").T
        centres, spans = np.average(lines, axis=1, weights=weights), knots[:, -1] - knots[:, 0]
        relative = (lines - centres[:, None]) / spans[:, None]
        scales = spans * np.sqrt(np.average(relative**2, axis=1, weights=weights))
        is_graded = ((lines > knots[:, :1]) & (lines < knots[:, -1:])).any(axis=1)
        # A rare level's effect is no larger for being rare.
        scales = np.where(is_graded, scales, spans / 2)
        squares = np.tile(np.flatnonzero(is_graded), (2, 1))
        return cls(columns, centres, scales, knots, squares, squares[:, :0])

    def enriched(self, ranks: Floats, residuals: Floats, rows: float) -> Self:
        """Add the products and waves that best explain weighted `residuals`, if `rows` allow."""
        first, second = np.triu_indices(len(ranks), 1)
        sizes = ranks**2 @ ranks.T**2
        scores = sum((ranks * line @ ranks.T) ** 2 for line in residuals) / (sizes + 1e-9)
        count = min(MOST_PRODUCTS, int(rows / ROWS_PER_PRODUCT))
        best = np.sort(np.argsort(-scores[first, second], kind="stable")[:count])
        products = np.hstack([self.products, [first[best], second[best]]])

        distinct = np.array([len(values) for values, _ in self._rank_scales])
        column, at = np.nonzero(distinct[:, None] > FREQUENCIES)
        waves = np.array([column, FREQUENCIES[at]])
        scores = np.bincount(column, ((_cosines(ranks, waves) @ residuals.T) ** 2).sum(axis=1))
        wavy = np.argsort(-scores, kind="stable")[:MOST_WAVY]
        return replace(self, products=products, waves=waves[:, np.isin(column, wavy)])

    @property
    def straight(self) -> int:
        """The columns of the gate's design, and the leading ones of the means' that are linear."""
        return 1 + len(self.columns)

    @property
    def size(self) -> int:
        """The columns of the means' design."""
        return len(self.blocks)

    @cached_property
    def blocks(self) -> Ints:
        """For each column of the means' design: 0 if straight, 1 if a product, 2 if a wave."""
        return np.repeat([0, 1, 2], [self.straight, self.products.shape[1], self.waves.shape[1]])

    def expanded(self, sample: Sample) -> Sample:
        """Return the rows with the members' designs in place of the formula's."""
        lines, ones = sample.design[self.columns], np.ones((1, len(sample)))
        ranks = np.empty_like(lines)
        for rank, line, scale in zip(ranks, lines, self._rank_scales, strict=True):
            rank[:] = np.interp(line, *scale)
        first, second = self.products
        products = ranks[first] * ranks[second] - (first == second)[:, None]
        with np.errstate(over="ignore"):
            standard = ((lines - self.centres[:, None]) / self.scales[:, None]).clip(-1e6, 1e6)
        design = np.vstack([ones, standard, products, _cosines(ranks, self.waves)])
        return replace(sample, design=design, gate_design=np.vstack([ones, ranks]))

    def novelty(self, expanded: Sample) -> Floats:
        """Return how far each row lies outside the ranges of the fitted ones, in those ranges."""
        low, high = (self.knots[:, [0, -1]].T - self.centres)[..., None] / self.scales[:, None]
        lines = expanded.design[1 : self.straight]
        return np.linalg.norm((lines - lines.clip(low, high)) / (high - low), axis=0)

    @cached_property
    def _rank_scales(self) -> list[tuple[Floats, Floats]]:
        # Tied knots share their mean rank. An untied column's ranks have a variance of 1.
        scales = []
        for knots in self.knots:
            values, which, counts = np.unique(knots, return_inverse=True, return_counts=True)
            scales.append((values, np.bincount(which, np.linspace(-1, 1, KNOTS) * 3**0.5) / counts))
        return scales


def _cosines(ranks: Floats, waves: Ints) -> Floats:
    # Faster waves are fainter, so that one prior on their coefficients prefers smooth curves.
    frequencies = waves[1][:, None]
    return (
        np.cos(np.pi * frequencies * (0.5 + ranks[waves[0]] / 12**0.5)) * (3 / frequencies) ** 1.5
    )
