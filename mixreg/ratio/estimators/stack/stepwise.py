"""A forward search for a few terms: lines, squares, logs, steps, hinges, and their products.

Each column is cut into bins, so that one sparse product scores every candidate at once. The best
few are then scored exactly. A term enters if it gains more log-likelihood than the luckiest of its
kind would by chance.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.labelled import Labelled
from mixreg.ratio.estimators.logistic import chance_of, expansion, minimise, spared
from mixreg.ratio.estimators.pieces import (
    LINE,
    ONE,
    SQUARE,
    STEP,
    cut_points,
    line,
    logarithm,
    piece_values,
)

_MOST_TERMS = 30
_MOST_PARENTS = 6
_MOST_PAIRED = 60
_SHORTLIST = 8
_PENALTY = 0.5
_PRICE = 1.0

Piece = tuple[float, ...]


class Dictionary(NamedTuple):
    """The candidates, as column × candidate, with their `values` at the mean of each bin."""

    pieces: Floats
    prices: Floats
    values: Floats
    squares: Floats
    membership: Any

    @classmethod
    def of(cls, rows: Floats, guide: Floats, prices: dict[int, float]) -> Self:
        """Cut the columns at the quantiles of the `guide` rows. `prices` are for picking each."""
        count = 32 if len(prices) <= 300 else 8
        pieces = np.tile(ONE, (len(prices), 3 * count, 1))
        costs = np.full((len(prices), 3 * count), np.inf)
        values = np.zeros((len(prices), 3 * count, count))
        places = np.empty((len(rows), len(prices)), np.int32)
        for at, (column, price) in enumerate(prices.items()):
            ordered, own = np.sort(guide[:, column]), rows[:, column].copy()
            knots = cut_points(ordered, count)
            bins = knots.searchsorted(own)
            places[:, at] = at * count + bins
            smooth = [
                line(column),
                (column, SQUARE, -np.inf, np.inf, 0.0),
                *logarithm(column, ordered),
            ]
            found = dict(zip(range(3), smooth[: 3 if len(knots) > 1 else 1], strict=False))
            costs[at, : len(found)] = price + np.array([0.0, 0.5, 0.5])[: len(found)]
            if len(knots) > 1:
                bent = [(column, STEP, -np.inf, np.inf, knot) for knot in knots]
                bent += [(column, LINE, knot, np.inf, knot) for knot in knots]
                bent += [(column, LINE, -np.inf, knot, knot) for knot in knots]
                found |= dict(enumerate(bent, 3))
                # Neighbouring knots are nearly one candidate, so they do not count in full.
                extra = 0.5 * np.log(len(knots)) + np.repeat([0.0, 0.5, 0.5], len(knots))
                costs[at, 3 : 3 + len(bent)] = price + extra
            pieces[at, list(found)] = list(found.values())
            means = np.bincount(bins, own, count) / np.maximum(
                np.bincount(bins, minlength=count), 1
            )
            values[at] = piece_values(means[:, None], pieces[at]).T
        starts = np.arange(0, places.size + 1, len(prices))
        shape = len(prices) * count, len(rows)
        membership = csc_array((np.ones(places.size), places.ravel(), starts), shape)
        return cls(pieces, costs + _PRICE, values, values * values, membership)

    def smooth(self) -> "Dictionary":
        """Return the candidates without the steps and hinges."""
        return Dictionary(*(part[:, :3] for part in self[:4]), self.membership)  # type: ignore[call-arg]

    def shortlist(
        self, parents: Floats, slopes: Floats, curvatures: Floats
    ) -> list[tuple[int, Piece, float]]:
        """Return the most promising (parent, piece, price), given each row's derivatives."""
        sums = self.membership @ np.vstack([parents * slopes, parents * parents * curvatures]).T
        slope, curvature = np.dsplit(sums.reshape(len(self.values), -1, 2 * len(parents)), 2)
        total = curvature[0].sum(axis=0) + 1e-9
        slope = slope - curvature * (slope[0].sum(axis=0) / total)
        spread = self.squares @ curvature - (self.values @ curvature) ** 2 / total
        gains = 0.5 * (self.values @ slope) ** 2 / (spread + 3 * _PENALTY)
        prices = self.prices[:, :, None] + np.log(
            np.append(1, [len(parents) - 1] * (len(parents) - 1))
        )
        profits = gains - prices
        # A line or curve is not crowded out by the many hinges that resemble it.
        picks = np.stack([profits[:, :3].argmax(axis=1), profits.argmax(axis=1)], axis=1)
        best = np.take_along_axis(profits, picks, axis=1)
        best[:, 1][picks[:, 0] == picks[:, 1]] = -np.inf
        top = np.argsort(-best.round(6), axis=None, kind="stable")[:_SHORTLIST]
        found = []
        for at, side, parent in zip(*np.unravel_index(top, best.shape), strict=True):
            if np.isfinite(best[at, side, parent]):
                pick = picks[at, side, parent]
                found.append((parent, tuple(self.pieces[at, pick]), prices[at, pick, parent]))
        return found


def forward_search(
    data: Labelled, mass: Floats, dictionary: Dictionary, workers: Workers
) -> tuple[Floats, Floats]:
    """Return the terms and, after the intercept, their coefficients, for rows of this `mass`."""
    columns, labels = data.rows.T, data.labels
    seen = dictionary.pieces[:, 0, 0].astype(int)
    paired = columns[seen] if 1 < len(seen) <= _MOST_PAIRED else None
    parents: dict[Piece, Floats] = {ONE: np.ones(len(labels))}
    design, coef = np.ones((1, len(labels))), np.array([data.prior])
    terms: list[tuple[Piece, Piece]] = []

    def evaluated(pieces: Sequence[Piece]) -> Floats:
        table = np.array(pieces)
        return piece_values(columns[table[:, 0].astype(int)].T, table).T

    while True:
        ridge = spared(_PENALTY, len(terms))
        fit = minimise(
            partial(expansion, design.T, labels, weights=mass), coef, ridge, workers, 0.02
        )
        if len(terms) == _MOST_TERMS:
            break
        chance = chance_of(fit.coef @ design)
        slopes, curvatures = mass * (labels - chance), mass * chance * (1 - chance)
        keys, known = list(parents), np.array(list(parents.values()))
        places, pieces, prices = map(
            list, zip(*dictionary.shortlist(known, slopes, curvatures), strict=True)
        )
        offers = [(keys[place], piece) for place, piece in zip(places, pieces, strict=True)]
        features = known[places] * evaluated(pieces)
        if paired is not None:
            # A change in a correlation shows in neither column alone, so it has no parent.
            i, j = _best_pair(paired, slopes, curvatures)
            offers.append((line(seen[i]), line(seen[j])))
            prices.append(dictionary.prices[[i, j], 0].sum() - _PRICE - 1.0)
            features = np.vstack([features, paired[i] * paired[j]])
        weighed = features * curvatures
        shared = design @ weighed.T
        explained = np.sum(shared * np.linalg.solve(fit.hessian(ridge), shared), axis=0)
        information = np.einsum("ij,ij->i", weighed, features) - explained + 2 * _PENALTY
        profits = 0.5 * (features @ slopes) ** 2 / information - prices
        if profits[best := profits.round(6).argmax()] <= 0:
            break
        terms.append(offers[best])
        design, coef = np.vstack([design, features[best]]), np.append(fit.coef, 0.0)
        for piece in offers[best]:
            if piece[1] != SQUARE and piece not in parents and len(parents) <= _MOST_PARENTS:
                parents[piece] = evaluated([piece])[0]
    return np.reshape(terms, (-1, 2, 5)), fit.coef


def _best_pair(columns: Floats, slopes: Floats, curvatures: Floats) -> tuple[int, int]:
    squares = columns * columns
    scores = ((columns * slopes) @ columns.T) ** 2 / ((squares * curvatures) @ squares.T + 1)
    return divmod(int((np.triu(scores + 1, 1).round(6)).argmax()), len(columns))
