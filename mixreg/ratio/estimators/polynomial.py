"""Linear and quadratic terms for the log of a ratio, and a forward search among them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.logistic import chance_of, expansion, minimise, spared, with_intercept

_MOST_CHOSEN = 30


@dataclass(frozen=True)
class PolynomialBasis:
    """Products of two columns, numbered from 1, where column 0 is the constant.

    Columns are held between `low` and `high`, so that the ratio does not explode beyond the data.
    """

    terms: Ints
    low: Floats
    high: Floats

    def features(self, rows: Floats) -> Floats:
        """Return each term's value at each row."""
        columns = with_intercept(np.clip(rows, self.low, self.high))
        first, second = self.terms.T
        # A square of a standard normal column has twice the variance of any other term.
        return columns[:, first] * columns[:, second] * np.where(first == second, 0.5**0.5, 1.0)


def polynomial_terms(columns: int, squares: bool = False, products: bool = False) -> Ints:
    """Return the linear terms, and the squares and cross products if they are asked for."""
    numbers = np.arange(1, columns + 1)
    parts = [np.column_stack([np.zeros_like(numbers), numbers])]
    if squares:
        parts.append(np.column_stack([numbers, numbers]))
    if products:
        parts.append(np.column_stack(np.triu_indices(columns, 1)) + 1)
    return np.vstack(parts)


def forward_search(features: Floats, labels: Floats, prices: Floats, workers: Workers) -> list[int]:
    """Add the feature with the best score test while it gains more log-likelihood than it costs."""
    chosen: list[int] = []
    coef = np.array([np.log(labels.sum() / (1 - labels).sum())])
    while len(chosen) < min(_MOST_CHOSEN, features.shape[1]):
        design = with_intercept(features[:, chosen])
        ridge = spared(0.1, len(chosen))
        fit = minimise(partial(expansion, design, labels), coef, ridge, workers, 1e-3)
        chance = chance_of(design @ fit.coef)
        weights = chance * (1 - chance)
        shared = (design.T * weights) @ features
        explained = np.sum(shared * np.linalg.solve(fit.hessian(ridge), shared), axis=0)
        information = np.einsum("i,ij,ij->j", weights, features, features) - explained
        profit = 0.5 * ((labels - chance) @ features) ** 2 / (information + 0.2) - prices
        profit[chosen] = -np.inf
        if profit.max() <= 0:
            break
        chosen.append(int(profit.argmax()))
        coef = np.append(fit.coef, 0.0)
    return chosen
