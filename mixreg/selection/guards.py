"""The rules that may overrule a criterion. Each returns a new choice and a note, or None."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mixreg.core.arrays import Bools
from mixreg.selection import slope
from mixreg.selection.candidates import Candidates
from mixreg.selection.choice import Choice, penalised

VALUES_PER_PARAMETER = 4

Ruling = tuple[Choice, str] | None


def _few_models(choice: Choice, models: Candidates) -> Ruling:
    """Use BIC where there is no slope to calibrate."""
    if not np.isnan(choice.minimal_slope):
        return None
    note = (
        f"The slope heuristic needs {slope.FEWEST_MODELS} models of rising likelihood and "
        f"has {len(slope.frontier(*models.calibration))}, so BIC chose."
    )
    return penalised(models, models.bic_kappa, "BIC"), note * int(np.isfinite(models.llf).sum() > 1)


def _kappa_bounds(choice: Choice, models: Candidates) -> Ruling:
    """Keep κ between AIC's and BIC's."""
    ceiling = max(1.0, models.bic_kappa if models.ceiling is None else models.ceiling)
    kappa = min(max(choice.kappa, 1.0), ceiling)
    if kappa == choice.kappa or np.isnan(choice.minimal_slope):
        return None
    upper = "BIC's" if models.ceiling is None else "its ceiling,"
    bound = "raised to AIC's" if kappa > choice.kappa else f"lowered to {upper}"
    note = f"A guard acted: the calibrated kappa, {choice.kappa:.3g}, was {bound} {kappa:.3g}."
    return choice.with_kappa(kappa, models), note


def _crowded(choice: Choice, models: Candidates) -> Ruling:
    """Pass over models with few observations per parameter, unless they survive AICc's correction.

    There, chance alone gains more per parameter than BIC charges.
    """
    dimensions, count = models.n_params, models.observations
    if VALUES_PER_PARAMETER * dimensions[choice.index] <= count:
        return None
    inflation = count / np.maximum(count - dimensions - 1, 0.5)
    corrected = choice.kappa * dimensions * inflation - models.llf
    is_eligible = (VALUES_PER_PARAMETER * dimensions <= count) | (corrected == np.nanmin(corrected))
    return _among(is_eligible, choice, models, "has too many parameters for so few rows")


def _small_component(choice: Choice, models: Candidates) -> Ruling:
    """Pass over models with a component that only holds outliers."""
    shares, Ks = np.array([(model.smallest_share, model.K) for model in models.models]).T
    reason = (
        f"has a component with {shares[choice.index]:.1%} of the data, and heavy-tailed "
        "components treat so few rows as outliers"
    )
    return _among(shares >= np.minimum(models.least_share, 0.25 / Ks), choice, models, reason)


def _among(is_eligible: Bools, choice: Choice, models: Candidates, reason: str) -> Ruling:
    values, K = np.where(is_eligible, choice.values, np.nan), models.models[choice.index].K
    if is_eligible[choice.index] or np.isnan(values).all():
        return None
    note = f"K = {K} scores better, but was passed over: it {reason}. select(K={K}) returns it."
    return choice.with_values(values, models), note


GUARDS: dict[str, Callable[[Choice, Candidates], Ruling]] = {
    "few models": _few_models,
    "kappa bounds": _kappa_bounds,
    "crowded": _crowded,
    "small component": _small_component,
}
"""In the order in which they act on the slope heuristic. The last acts on every criterion."""


def guarded(choice: Choice, models: Candidates, criterion: str | float) -> Choice:
    """Apply the guards, and record the criterion and those that acted."""
    for name in GUARDS if criterion == "slope" else ["small component"]:
        if ruling := GUARDS[name](choice, models):
            notes = (*choice.notes, *filter(None, ruling[1:]))
            choice = replace(ruling[0], guards=(*choice.guards, name), notes=notes)
    return replace(choice, criterion=criterion)
