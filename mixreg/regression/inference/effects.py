"""Averages of the mixing weights and of the means over the fitted rows, with their errors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arguments import number, one_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import observed_levels
from mixreg.formula.matrices import columns_of, declared_factors, is_offset, makes_steps
from mixreg.formula.tokens import COLUMN, alias
from mixreg.mixture.families.family import LOGIT
from mixreg.mixture.sample import Sample
from mixreg.regression.data.rows import Data
from mixreg.regression.estimates import Estimates
from mixreg.regression.fitted import Fitted
from mixreg.regression.inference import delta
from mixreg.regression.predictions import BLOCK_ROWS, GATE_ONLY, GROUPS, Predictor
from mixreg.results.coefficients import wald_table

Edit = Callable[[pd.DataFrame], tuple[pd.DataFrame, Any]]
"""Changes the rows, and gives the step by which to divide each one's weights."""

MOST_STEPPED_VALUES = 12


@dataclass(frozen=True, eq=False)
class Outcome:
    """What is averaged: the mixing weights over the units, or a `response`'s mean over the rows."""

    predictor: Predictor
    estimates: Estimates
    response: int | None = None
    by_component: bool = True

    def averages(self, fit: Fitted, edits: Sequence[Edit]) -> Floats:
        """Return for each edit and figure its average over the data, and then its gradient."""
        total = fit.totals.unit_weight if self.response is None else fit.totals.weight
        return np.sum(fit.prepared.over_data(partial(self._totals, edits)), axis=0) / total

    def _totals(self, edits: Sequence[Edit], data: Data) -> list[Floats]:
        return [self._total(edit, data) for edit in edits]

    def _total(self, edit: Edit, data: Data) -> Floats:
        clean, steps = edit(data.rows.clean)
        weights = (np.ones(len(clean)) if data.weights is None else data.weights) / steps
        edited = replace(data, rows=data.rows._replace(clean=clean), weights=weights)
        sample = self.predictor.sample(edited, [GATE_ONLY if self.response is None else GROUPS])
        return np.sum([self._sums(block) for block in sample.split(BLOCK_ROWS)], axis=0)

    def _sums(self, block: Sample) -> Floats:
        mixture, estimates, weights = self.predictor.mixture, self.estimates, block.row_weights
        if self.response is None:
            return delta.weight_sums(mixture, estimates, block)
        if not self.by_component:
            mean, slopes = delta.mean_slopes(mixture, estimates, block, self.response)
            return np.r_[mean @ weights, slopes @ weights][None]
        means, slopes = delta.component_slopes(mixture, estimates, block, self.response)
        is_own = estimates.owners == np.arange(len(means))[:, None]
        return np.c_[means @ weights, is_own * (slopes @ weights)]


def shares(fit: Fitted, level: float) -> pd.DataFrame:
    """Return the mean mixing weights over the units, with their errors and intervals."""
    average = Outcome(fit.predictor, fit.estimates).averages(fit, [_unchanged])[0]
    errors = fit.estimates.errors.of(average[:, 1:])
    figures = delta.with_limits(average[:, 0], errors, number("level", level, high=1), LOGIT)
    return pd.DataFrame(dict(zip(delta.FIGURES, figures, strict=True)), fit.components)


def margins(fit: Fitted, level: float, of: str, by_component: bool) -> pd.DataFrame:
    """Return the average effects on the weights or on the mean, by variable or level."""
    number("level", level, high=1)
    mean, gate = [t for t in fit.variant.mean.terms if not is_offset(t)], fit.variant.gate.terms
    if one_of("of", of, ("weights", "mean")) == "weights":
        if not columns_of(gate):
            raise MixregError(
                "The weights have no covariate. Fit with weights='~ x' for their margins, or pass "
                "of='mean' for effects on the response."
            )
        return _margins(fit, Outcome(fit.predictor, fit.estimates), gate, level)
    spread = fit.variant.spread
    if spread and (fit.variant.bounds or fit.family.name == "lognormal"):
        mean += spread.design.terms  # these means move with sigma
    if not columns_of(terms := mean if by_component else mean + gate):
        raise MixregError("The means have no covariate, so they have no margins.")
    tables = {
        name: _margins(fit, Outcome(fit.predictor, fit.estimates, j, by_component), terms, level)
        for j, name in enumerate(fit.responses)
    }
    return pd.concat(tables, names=["response"]) if len(tables) > 1 else tables.popitem()[1]


def _margins(fit: Fitted, outcome: Outcome, terms: Sequence[str], level: float) -> pd.DataFrame:
    changes, found = list(_changes(fit, list(dict.fromkeys(terms)))), {}
    averages = iter(outcome.averages(fit, [edit for _, edits in changes for edit in edits]))
    for names, _ in changes:
        first = next(averages)
        for name, other in zip(names, averages, strict=False):
            found[name] = effect = other - first
            # Rounding must not tie an effect to an estimate whose error is unknown.
            effect[:, 1:] *= np.abs(effect[:, 1:]) > 1e-10 * np.abs(first[:, 1:])
            if outcome.response is None:
                # A level that a component never has leaves its weight there without an error.
                effect[np.minimum(other[:, 0], first[:, 0]) < delta.NO_WEIGHT, 1:] = np.nan
    if not found:
        raise MixregError("No covariate has two values, so there are no margins.")
    effects, index = np.vstack(list(found.values())), pd.Index(list(found), name="term")
    if outcome.by_component:
        index = pd.MultiIndex.from_product([index, fit.components])
    return wald_table(effects[:, 0], fit.estimates.errors.of(effects[:, 1:]), level).set_axis(index)


def _changes(fit: Fitted, terms: list[str]) -> Iterator[tuple[list[str], list[Edit]]]:
    """Yield the names of each variable's effects, and an edit for its reference and for each."""
    for name in columns_of(terms):
        key = alias(COLUMN, name)
        values = fit.data.rows.clean[key]
        is_factor = values.dtype == "category" or name in declared_factors(terms)
        is_stepped = not is_factor and makes_steps(terms, name)
        if is_stepped and values.nunique() > MOST_STEPPED_VALUES:
            raise MixregError(
                f"The model changes in steps with {name}, which has no derivative. Add the steps "
                "to the data as a factor, or compare predictions at chosen values."
            )
        low, high = (0, 1) if is_factor else (values.min(), values.max())
        if is_factor or is_stepped or ((low, high) == (0, 1) and values.isin([0, 1]).all()):
            levels = observed_levels(values)
            names = [f"{name}[T.{level}]" if is_factor or is_stepped else name for level in levels]
            yield names[1:], [partial(_set, key, level) for level in levels]
        elif low < high:
            yield [name], [partial(_nudge, key, low, high, side) for side in (0, 1)]


def _unchanged(clean: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    return clean, 1.0


def _set(key: str, level: object, clean: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    return clean.assign(**{key: pd.Series(level, clean.index, clean[key].dtype)}), 1.0


def _nudge(
    key: str, low: float, high: float, side: int, clean: pd.DataFrame
) -> tuple[pd.DataFrame, Any]:
    # A variable of one sign may be logged, and then needs a finer step near 0. The ends move
    # inwards only, since a term may not exist beyond the data's range.
    values, span = clean[key].to_numpy(), high - low
    steps = 1e-5 * (np.minimum(span, np.abs(values)) if low * high > 0 else span)
    lower = np.maximum(low, np.minimum(values - steps / 2, high - steps))
    return clean.assign(**{key: np.minimum(lower + side * steps, high)}), steps
