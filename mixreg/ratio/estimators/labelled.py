"""Both samples as one classification problem, whose log-odds are the log of the ratio."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.logistic import (
    Optimum,
    expansion,
    left_out_odds,
    log_loss,
    minimise,
    spared,
    with_intercept,
)
from mixreg.ratio.estimators.loss import SQUARED_ERROR, checked_gain, ratio_from_log

FOLDS = 5


@dataclass(frozen=True)
class Labelled:
    """Shuffled training rows and then test rows, which have label 1.

    A sample's masses add up to its effective size, so that log-likelihoods keep their meaning.
    """

    rows: Floats
    labels: Floats
    mass: Floats

    @classmethod
    def of(cls, train: Floats, test: Floats) -> Self:
        """Join two samples of packed rows."""
        masses = [rows[:, -1] for rows in (train, test)]
        mass = np.concatenate([each * (each.sum() / (each @ each)) for each in masses])
        labels = np.repeat([0.0, 1.0], [len(train), len(test)])
        return cls(np.vstack([train[:, :-1], test[:, :-1]]), labels, mass)

    def split(self, values: Floats) -> list[Floats]:
        """Return the training part and the test part of a value for each row."""
        return np.split(values, [self.labels.argmax()])

    @cached_property
    def sizes(self) -> Floats:
        """The effective sizes of the samples."""
        return np.array([mass.sum() for mass in self.split(self.mass)])

    @property
    def prior(self) -> float:
        """The log-odds where the ratio is 1."""
        return float(np.log(self.sizes[1] / self.sizes[0]))

    @cached_property
    def unit_masses(self) -> list[Any]:
        """Each sample's masses with mean 1, or the number 1 if they are all alike."""
        return [mass / mass.mean() if np.ptp(mass) else 1.0 for mass in self.split(self.mass)]

    def folds(self, count: int = FOLDS) -> Ints:
        """Return each row's fold. Every fold has its share of both samples."""
        lengths = [len(part) for part in self.split(self.labels)]
        return np.concatenate([np.arange(length) % min(count, *lengths) for length in lengths])

    def loss(self, logs: Floats) -> Any:
        """Return the total log-loss of log ratios, which lie along the last axis."""
        return log_loss(logs + self.prior, self.labels) @ self.mass

    def gains(self, logs: Floats, price: float = 0.0) -> dict[str, tuple[float, float]]:
        """Return the gains of held-out log ratios over constant ones, each with its error.

        `price` is the log-likelihood that they owe for having been chosen on these rows.
        """
        at_train, at_test = self.split(ratio_from_log(logs))
        gain, error = checked_gain(at_train, at_test, self.unit_masses)
        constant = log_loss(np.full_like(logs, self.prior), self.labels)
        saved = self.mass * (constant - log_loss(logs + self.prior, self.labels))
        spread = sum(len(part) * part.var() for part in self.split(saved)) ** 0.5
        total = self.mass.sum()
        return {
            SQUARED_ERROR: (gain, error),
            "log-loss": ((saved.sum() - price) / total, spread / total),
        }

    def ridge_path(
        self, features: Floats, penalties: Floats, tolerance: float, workers: Workers
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield the coefficients and the leave-one-out log ratios, at each penalty in turn."""
        design, labels, mass = with_intercept(features), self.labels, self.mass
        # The samples' sizes are fixed by design, so a row's leaving must not move the prior odds.
        moved = (1 - 2 * labels) * mass / np.maximum(self.sizes[labels.astype(int)] - mass, 1.0)
        fit: Floats | Optimum = np.append(self.prior, np.zeros(features.shape[1]))
        for penalty in penalties:
            ridge = spared(penalty, features.shape[1])
            expand = partial(expansion, design, labels, weights=mass)
            fit = minimise(expand, fit, ridge, workers, tolerance)
            yield fit.coef, left_out_odds(design, labels, fit, ridge, mass) - self.prior - moved
