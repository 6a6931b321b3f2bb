"""A classifier of the user's as the one member of a stack."""

import copy
import inspect
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.ratio.estimators.blocks import draw
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.models import RatioModel
from mixreg.ratio.estimators.overlap import share_beyond
from mixreg.ratio.estimators.problem import Estimate, RatioProblem
from mixreg.ratio.estimators.stack.blend import blend
from mixreg.ratio.estimators.stack.gaps import filled
from mixreg.ratio.estimators.stack.members import Member

_LEAST_CHANCE = 1e-3
_MOST_TEST_ROWS = 1_000_000


@dataclass(frozen=True)
class ClassifierRatio(RatioModel):
    """The mean log-odds of fitted classifiers, less their `prior`."""

    classifiers: list[Any]
    prior: float

    def log_evaluate(self, rows: Floats) -> Floats:
        """Return the log of the ratio at each bounded row."""
        if not len(rows):
            return np.empty(0)
        chances = np.array(
            [np.asarray(each.predict_proba(rows))[:, 1] for each in self.classifiers], float
        )
        # Trees give chances of exactly 0 and 1.
        least = _LEAST_CHANCE * np.exp(-abs(self.prior))
        return special.logit(chances.clip(least, 1 - least)).mean(axis=0) - self.prior


def is_classifier(method: object) -> bool:
    """Say whether this can be fitted, and can then give the chance of each class."""
    return (
        hasattr(method, "fit") and hasattr(method, "predict_proba") and not isinstance(method, type)
    )


def _seeded(classifier: Any, seed: int) -> Any:
    """Return a copy in which each `random_state` that was left open is this seed."""
    seeded = copy.deepcopy(classifier)
    if hasattr(seeded, "get_params") and hasattr(seeded, "set_params"):
        unset = (name for name, value in seeded.get_params().items() if value is None)
        seeded.set_params(**{name: seed for name in unset if name.endswith("random_state")})
    return seeded


def fit_classifier(problem: RatioProblem) -> Estimate:
    """Fit a copy without each fold. A training row's weight comes from the copy that lacks it."""
    train, test = problem.train.packed(), problem.test.packed()
    order = problem.rng.permutation(len(train))
    template = _seeded(problem.settings.classifier, int(problem.rng.integers(2**31)))
    rows = train.take(np.arange(len(train)))[order]
    data = filled([rows, draw(test, _MOST_TEST_ROWS, problem.rng)], problem.layout, problem.rng)
    is_weighted = problem.train.weighted or problem.test.weighted
    if is_weighted and "sample_weight" not in inspect.signature(template.fit).parameters:
        raise MixregError("With survey weights, the classifier's fit must take sample_weight.")
    folds, held, fitted = data.folds(), np.empty(len(data.labels)), []
    for fold in range(folds.max() + 1):
        kept, classifier = folds != fold, copy.deepcopy(template)
        options = {"sample_weight": data.mass[kept]} if is_weighted else {}
        classifier.fit(data.rows[kept], data.labels[kept].astype(int), **options)
        held[~kept] = ClassifierRatio([classifier], data.prior).log_evaluate(data.rows[~kept])
        fitted.append(classifier)
    member = Member(ClassifierRatio(fitted, data.prior), held)
    stack, logs, price = blend(data, {type(template).__name__: member}, len(train), problem.workers)
    weights = np.exp(stack.finished(stack.powers[0] * held[: len(train)]))
    mean = np.average(weights, weights=rows[:, -1])
    score = np.array([data.loss(logs) / data.mass.sum()])
    return Estimate(
        replace(stack, intercept=-float(np.log(mean))),
        Tuning("cross-validated log-loss", {"score": score}, 0),
        weights=weights[np.argsort(order)] / mean,
        gains=data.gains(logs, price),
        outside=share_beyond(*data.split(logs)),
    )
