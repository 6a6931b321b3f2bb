"""The criteria. Each adds a penalty to minus the log-likelihood, and the least sum is chosen."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real

import numpy as np

from mixreg.core.arguments import number, one_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.selection import slope
from mixreg.selection.candidates import Candidates
from mixreg.selection.choice import Choice, penalised
from mixreg.selection.guards import guarded

MARGIN = 1.5  # standard errors
FEWEST_FOR_A_FIRM_SLOPE = 10
CLEAR_DOUBT = 2.0  # in log-likelihood


def _slope(models: Candidates) -> Choice:
    """Double the larger of two estimates of the minimal slope."""
    curve, title = models.calibration, "the slope heuristic"
    count = len(slope.frontier(*curve))
    if count < slope.FEWEST_MODELS:
        return Choice(title, -models.llf)
    jump, line = slope.dimension_jump(*curve), slope.upper_slope(*curve)
    # Too small a penalty costs more than too large a one, so the slope gets a margin.
    fitted = line.estimate + MARGIN * line.error
    minimal = max(jump.slope, fitted)
    choice = penalised(models, 2 * minimal, title)
    return replace(choice, minimal_slope=minimal, jump_slope=jump.slope, fitted_slope=fitted)


def _with_doubt(choice: Choice, models: Candidates) -> Choice:
    """Add a note if the lower estimate of the slope would clearly choose another model."""
    lower = max(1.0, 2 * min(choice.jump_slope, choice.fitted_slope))
    if np.isnan(choice.jump_slope) or lower >= choice.kappa:
        return choice
    values = np.where(np.isnan(choice.values), np.nan, lower * models.n_params - models.llf)
    if values[choice.index] - np.nanmin(values) < CLEAR_DOUBT:
        return choice
    K = models.models[np.nanargmin(values)].K
    note = (
        f"The slope's two estimates disagree, and the lower, kappa = {lower:.3g}, would choose "
        f"K = {K}. Compare the two with select(K={K})."
    )
    return replace(choice, notes=(note,))


def _raw_rule(
    title: str, estimate: Callable[[Floats, Floats], float]
) -> Callable[[Candidates], Choice]:
    def rule(models: Candidates) -> Choice:
        dimensions, contrasts = models.calibration
        count = len(np.unique(dimensions))
        minimal = estimate(dimensions, contrasts) if count >= 3 else math.nan
        if math.isnan(minimal):
            raise MixregError(
                f"{title.capitalize()} finds no slope in models of {count} dimensions. "
                "Fit more values of K, or use criterion='slope'."
            )
        notes = []
        if count < FEWEST_FOR_A_FIRM_SLOPE or minimal <= 0:
            notes = [
                f"The calibration of kappa is weak: it rests on {count} models, and has no guard."
            ]
        return replace(
            penalised(models, 2 * minimal, title), minimal_slope=minimal, notes=tuple(notes)
        )

    return rule


def _icl(models: Candidates) -> Choice:
    entropy = [model.entropy for model in models.models]
    return Choice("ICL", models.bic_kappa * models.n_params - models.llf + entropy)


def _cross_validation(models: Candidates) -> Choice:
    assert models.held_out is not None
    losses = np.where(np.isfinite(models.llf), models.held_out[0], np.nan)
    if np.isnan(losses).all():
        raise MixregError("There are too few rows to cross-validate. Use criterion='bic'.")
    return Choice("cross-validation", losses)


def _theorem(models: Candidates) -> Choice:
    kappa, constant = models.theorem
    return penalised(models, kappa * (constant + math.log(models.n)), "the theorem's penalty")


CRITERIA: dict[str, Callable[[Candidates], Choice]] = {
    "slope": _slope,
    "jump": _raw_rule("the dimension jump", lambda *curve: slope.dimension_jump(*curve).slope),
    "ddse": _raw_rule("the data-driven slope", slope.data_driven_slope),
    "bic": lambda models: penalised(models, models.bic_kappa, "BIC"),
    "aic": lambda models: penalised(models, 1.0, "AIC"),
    "icl": _icl,
    "cv": _cross_validation,
    "theorem": _theorem,
}


def checked(criterion: object) -> str | float:
    """Return a criterion's name in lower case, or its κ."""
    if isinstance(criterion, Real):
        return number("criterion", criterion, closed=True)
    return one_of(
        "criterion", criterion.lower() if isinstance(criterion, str) else criterion, CRITERIA
    )


def choose(models: Candidates, criterion: str | float) -> Choice:
    """Apply a criterion that is given by name, or as a penalty per parameter."""
    if isinstance(criterion, str):
        return _with_doubt(guarded(CRITERIA[criterion](models), models, criterion), models)
    return guarded(penalised(models, criterion, "a fixed penalty"), models, criterion)
