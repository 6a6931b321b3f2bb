"""The rules that may overrule a criterion. Each returns a new choice and a sentence, or None."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mixreg.core.arrays import Bools
from mixreg.selection import slope
from mixreg.selection.candidates import Candidates
from mixreg.selection.choice import Choice, penalised

STANDARD_ERRORS = 1.0

Ruling = tuple[Choice, str] | None


def _few_models(choice: Choice, models: Candidates) -> Ruling:
    """Use BIC where there is no slope to calibrate."""
    if not np.isnan(choice.minimal_slope):
        return None
    words = f"The slope heuristic needs {slope.FEWEST_MODELS} models of rising likelihood."
    return penalised(models, models.bic_kappa, "BIC"), words


def _kappa_bounds(choice: Choice, models: Candidates) -> Ruling:
    """Keep κ between AIC's and BIC's."""
    ceiling = max(1.0, models.bic_kappa if models.ceiling is None else models.ceiling)
    kappa = min(max(choice.kappa, 1.0), ceiling)
    if kappa == choice.kappa or np.isnan(choice.minimal_slope):
        return None
    return choice.with_kappa(kappa, models), ""


def _unidentified(choice: Choice, models: Candidates) -> Ruling:
    """Pass over models whose parameters no amount of such data could tell."""
    is_eligible = np.array([model.is_identified for model in models.models])
    return _among(is_eligible, choice, models, "it cannot be identified")


def _flawed(choice: Choice, models: Candidates) -> Ruling:
    """Pass over models with a component that stands for no population."""
    is_eligible = np.array([not model.flaw for model in models.models])
    return _among(is_eligible, choice, models, models.models[choice.index].flaw)


def _held_out(choice: Choice, models: Candidates) -> Ruling:
    """Pass over models that predict new rows no better than one with fewer components.

    Each kind is tried in turn as it takes the lead, up to the K that it leads with.
    """
    is_eligible, count, tried = np.isfinite(choice.values), len(models.Ks), set()
    while models.trial is not None:
        leader = int(np.nanargmin(np.where(is_eligible, choice.values, np.nan)))
        if (first := leader - leader % count) in tried:
            break
        tried.add(first)
        if leader > first:
            losses, errors = models.trial(leader)
            losses = np.where(is_eligible[first : leader + 1], losses, np.nan)
            best = 0 if np.isnan(losses).all() else np.nanargmin(losses)
            suffices = ~(losses - losses[best] > STANDARD_ERRORS * errors[best])
            suffices &= is_eligible[first : leader + 1] & (
                np.isfinite(losses) | np.isnan(losses).all()
            )
            leader = first + int(suffices.argmax())
        is_eligible[leader + 1 : first + count] = False
    return _among(is_eligible, choice, models, "it predicts held-out rows no better")


def _among(is_eligible: Bools, choice: Choice, models: Candidates, reason: str) -> Ruling:
    values, K = np.where(is_eligible, choice.values, np.nan), models.models[choice.index].K
    if is_eligible[choice.index] or np.isnan(values).all():
        return None
    return choice.with_values(values, models), f"K = {K} scores better, but {reason}."


GUARDS: dict[str, Callable[[Choice, Candidates], Ruling]] = {
    "few models": _few_models,
    "kappa bounds": _kappa_bounds,
    "unidentified": _unidentified,
    "flawed": _flawed,
    "held out": _held_out,
}
"""In the order in which they act on the default criterion. Others meet only "unidentified"."""


def guarded(choice: Choice, models: Candidates, criterion: str | float) -> Choice:
    """Apply the guards, and record the criterion and those that acted."""
    for name in GUARDS if criterion == "slope" else ["unidentified"]:
        if ruling := GUARDS[name](choice, models):
            rulings = (*choice.rulings, *filter(None, ruling[1:]))
            choice = replace(ruling[0], guards=(*choice.guards, name), rulings=rulings)
    return replace(choice, criterion=criterion)
