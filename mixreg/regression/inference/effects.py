"""Averages of the mixing weights over the fitted rows, with their gradients in the gate."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import observed_levels
from mixreg.formula.matrices import declared_factors, makes_steps
from mixreg.formula.tokens import COLUMN, alias
from mixreg.mixture.sample import Sample
from mixreg.regression.data.rows import Data
from mixreg.regression.fitted import Fitted
from mixreg.regression.predictions import Predictor
from mixreg.results.coefficients import wald_table

Average = tuple[Floats, Floats]
Edit = Callable[[pd.DataFrame], tuple[pd.DataFrame, Any]]
"""Changes the rows, and gives the step by which to divide each one's weights."""

MOST_STEPPED_VALUES = 12
EMPTY_CELL = 1e-4


def shares(fit: Fitted, level: float) -> pd.DataFrame:
    """Return the mean mixing weights over the units, with their errors and intervals."""
    values, gradient = _average(fit, _unchanged)
    errors = fit.estimates.gate_errors(gradient)
    # On the logit scale, the interval stays between 0 and 1.
    with np.errstate(all="ignore"):
        logits = wald_table(special.logit(values), errors / (values * (1 - values)), level)
    table = {"estimate": values, "std_error": errors}
    table |= {end: special.expit(logits[end].to_numpy()) for end in ("conf_low", "conf_high")}
    return pd.DataFrame(table, pd.RangeIndex(1, fit.K + 1, name="component"))


def margins(fit: Fitted, level: float) -> pd.DataFrame:
    """Return the average effects on the weights, by variable or level."""
    found = _marginal_effects(fit)
    if not found:
        raise MixregError("The weights have no covariate. Fit with weights='~ x' for margins.")
    values, gradients = (np.concatenate(parts) for parts in zip(*found.values(), strict=True))
    index = pd.MultiIndex.from_product(
        [list(found), range(1, fit.K + 1)], names=["term", "component"]
    )
    return wald_table(values, fit.estimates.gate_errors(gradients), level).set_axis(index)


def _marginal_effects(fit: Fitted) -> dict[str, Average]:
    gate = fit.variant.gate
    found: dict[str, Average] = {}
    for name in gate.columns:
        key = alias(COLUMN, name)
        values = fit.data.rows.clean[key]
        is_factor = values.dtype == "category" or name in declared_factors([gate.source])
        is_stepped = not is_factor and makes_steps(gate.terms, name)
        if is_stepped and values.nunique() > MOST_STEPPED_VALUES:
            raise MixregError(
                f"The weights change in steps with {name}, which has no derivative. Add the "
                "steps to the data as a factor, or compare mixing_weights() at chosen values."
            )
        if is_factor or is_stepped or values.isin([0, 1]).all():
            levels = observed_levels(values)
            edits = [partial(_set, key, level) for level in levels]
            names = [
                f"{name}[T.{level}]" if is_factor or is_stepped else name for level in levels[1:]
            ]
        else:
            edits = [partial(_nudge, key, values.min(), values.max(), side) for side in (0, 1)]
            names = [name]
        first, *others = (_average(fit, edit) for edit in edits)
        for label, other in zip(names, others, strict=True):
            # A level that a component never has leaves its weight there without an error.
            is_empty = np.minimum(np.abs(other[0]), np.abs(first[0])) < EMPTY_CELL
            gradient = np.where(is_empty[:, None, None], np.nan, other[1] - first[1])
            found[label] = other[0] - first[0], gradient
    return found


def _unchanged(clean: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    return clean, 1.0


def _set(key: str, level: object, clean: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    return clean.assign(**{key: pd.Series(level, clean.index, clean[key].dtype)}), 1.0


def _nudge(
    key: str, low: float, high: float, side: int, clean: pd.DataFrame
) -> tuple[pd.DataFrame, Any]:
    # A variable of one sign may be logged, and then needs a finer step near 0. The ends move
    # inwards only, since a term may not exist beyond the data's range.
    values, span = clean[key].to_numpy(), high - low or 1.0
    steps = 1e-5 * (np.minimum(span, np.abs(values)) if low * high > 0 else span)
    lower = np.maximum(low, np.minimum(values - steps / 2, high - steps))
    return clean.assign(**{key: np.minimum(lower + side * steps, high)}), steps


def _average(fit: Fitted, edit: Edit) -> Average:
    values, gradients = zip(
        *fit.prepared.over_data(partial(_sums, fit.predictor, edit)), strict=True
    )
    total = fit.totals.unit_weight
    return np.sum(values, axis=0) / total, np.sum(gradients, axis=0) / total


def _sums(predictor: Predictor, edit: Edit, data: Data) -> Average:
    mixture, (clean, steps) = predictor.mixture, edit(data.rows.clean)
    matrix = predictor.variant.gate.matrix(data.rows._replace(clean=clean))
    weights = (np.ones(len(clean)) if data.weights is None else data.weights) / steps
    values, gradients = np.zeros(mixture.K), np.zeros((mixture.K, *mixture.gate.shape))
    for block in replace(data, weights=weights).arranged(Sample(matrix[:0], matrix)).split(16_384):
        priors = mixture.mixing_weights(block).T
        weighted = priors * block.unit_weights
        values += weighted.sum(axis=1)
        for k, is_own in enumerate(np.eye(mixture.K)):
            gradients[k] += (is_own[:, None] - priors) * weighted[k] @ block.gate_design.T
    return values, gradients
