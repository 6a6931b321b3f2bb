"""The terms of the oracle inequality, worked out for a fit's collection."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arguments import number, seed_of, whole_number
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.mixture.inference.assumptions import kraft_weights
from mixreg.mixture.inference.divergences import RISKS
from mixreg.regression.analysis import Analysis
from mixreg.regression.fitted import Fitted
from mixreg.regression.theory.oracle_checks import assumption_checks
from mixreg.regression.theory.oracle_result import Oracle
from mixreg.regression.theory.replication import Replicator
from mixreg.regression.theory.truths import Truth, frame_of, read_truth
from mixreg.selection import criteria, slope
from mixreg.selection.selection import Selection

REGULAR_SLOPE = 0.5
# One set of fits has no replicates to average over, so it gets more Monte Carlo draws.
EFFORT_FOR_ONE_SAMPLE = 5


def oracle_of(
    fit: Fitted,
    truth: Any,
    terms: tuple[str | None, str | None],
    replicates: int,
    cv: bool,
    rho: float,
    seed: int,
) -> Oracle:
    """Check the arguments, and work everything out."""
    count, seed = whole_number("replicates", replicates, least=0), seed_of(seed)
    rho, analysis = number("rho", rho, high=1), fit.analysis
    if truth is not None:
        known = read_truth(truth, fit.prepared, fit.kind, frame_of(fit.prepared), *terms)
    elif terms != (None, None):
        raise MixregError("truth_formula and truth_weights need a Mixture as truth=.")
    else:
        known = Truth("", fit.mixture, fit.sample)
    minimal, kappa, notes = _constants(fit)
    if fit.prepared.remote is not None:
        count = 0
        notes.append("Held-out losses and resampling need the data in memory, and are left out.")
    elif cv and len(analysis.models) > 1:
        analysis = analysis.cross_validated()
    table, risk = _terms(fit, analysis, minimal, kappa), None
    with analysis.settings.workers("oracle") as workers:
        rules = [fit.selection.choice.criterion]
        replicator = Replicator(fit.prepared, fit.settings, known, rules, rho, workers)
        tasks = [(seed, at) for at in range(count)]
        if truth is None:
            risks, chosen = _bootstrap(replicator, tasks, analysis.n_units)
            notes += _lost(count - len(chosen), "bootstrap samples")
        else:
            rng, chosen = np.random.default_rng(seed), [fit.selection.index]
            risks = replicator.risks(analysis, rng, EFFORT_FOR_ONE_SAMPLE)[None]
        if count and len(table) > 1:
            kept = [at for at in workers.spread(replicator.subsampled, tasks) if at is not None]
            table["subsample_share"] = _shares(kept, len(table))
            notes += _lost(count - len(kept), "subsamples")
            if truth is None:
                table["bootstrap_share"] = _shares(chosen, len(table))
    if chosen:
        means = {name: pd.DataFrame(risks[..., j]).mean() for j, name in enumerate(RISKS)}
        table, risk = table.assign(**means), _against_oracle(risks, chosen)
    return Oracle(
        criterion=fit.selection.choice.title,
        n=analysis.n_units,
        kappa=kappa,
        slope=minimal,
        C=analysis.settings.control.C,
        table=table,
        kappa_path=_kappa_path(fit.selection),
        checks=assumption_checks(fit, table["kraft_weight"].to_numpy()),
        risk=risk,
        truth=None if truth is None else known.name,
        rho=rho,
        replicates=count,
        notes=notes,
    )


def _constants(fit: Fitted) -> tuple[float, float, list[str]]:
    choice, models = fit.selection.choice, fit.analysis.candidates
    calibrated = (
        choice
        if choice.minimal_slope > 0
        else criteria.choose(replace(models, trial=None), "slope")
    )
    minimal, notes = calibrated.kappa / 2, list(calibrated.notes)
    if np.isnan(calibrated.minimal_slope):
        minimal = REGULAR_SLOPE
        notes = ["There are too few models to calibrate a slope, so a regular model's 1/2 is used."]
    if np.isnan(choice.kappa):
        notes.append(
            f"The choice by {choice.title} has no penalty per parameter, so the bracket uses twice "
            "the slope s."
        )
    if fit.selection.index != choice.index:
        notes.append(f"The selected model is the one you asked for, not that of {choice.title}.")
    return minimal, 2 * minimal if np.isnan(choice.kappa) else choice.kappa, notes


def _terms(fit: Fitted, analysis: Analysis, minimal: float, kappa: float) -> pd.DataFrame:
    table, n = fit.selection.table, analysis.n_units
    table = table[
        [*fit.kind.arguments, "K", "n_params", "llf", "penalised", "selected", "status"]
    ].copy()
    table["kraft_weight"] = kraft_weights(table["K"].to_numpy(), len(analysis.searched))
    table["penalty"] = kappa * table["n_params"] / n
    table["estimation"] = minimal * table["n_params"] / n
    bias = table["estimation"] - table["llf"] / n
    table["bias"] = bias - bias.min()
    table["bracket"] = table["bias"] + table["penalty"]
    table["estimated_risk"] = table["bias"] + table["estimation"]
    if (held_out := analysis.held_out) is not None:
        table["held_out"] = (held_out.loss - held_out.loss[fit.selection.index]) / n
        table["held_out_error"] = held_out.paired_error[fit.selection.index] / n
    return table


def _kappa_path(selection: Selection) -> pd.DataFrame:
    models = selection.candidates
    usable = np.flatnonzero(np.isfinite(models.llf))
    path = slope.selection_path(models.n_params[usable], -models.llf[usable])
    ends = {"kappa_from": path.kappas, "kappa_to": np.r_[path.kappas[1:], np.inf]}
    return pd.DataFrame({"model": usable[path.models]} | ends)


def _bootstrap(
    replicator: Replicator, tasks: list[tuple[int, int]], n: float
) -> tuple[Floats, list[int]]:
    if tasks:
        replicator.check_size(n)
    done = [each for each in replicator.workers.spread(replicator.bootstrapped, tasks) if each]
    return np.array([each.risks for each in done]), [each.choices[0].index for each in done]


def _shares(chosen: list[int], models: int) -> pd.Series:
    counts = pd.Series(np.bincount(np.array(chosen, int), minlength=models))
    return counts / counts.sum()


def _lost(count: int, what: str) -> list[str]:
    return [f"No model could be chosen in {count} of the {what}."] if count else []


def _against_oracle(risks: Floats, chosen: list[int]) -> pd.DataFrame:
    selected = pd.DataFrame(risks[np.arange(len(risks)), chosen], columns=RISKS)
    oracle = pd.Series(np.nanmin(risks, axis=1).mean(axis=0), RISKS)
    table = pd.DataFrame({"selected": selected.mean(), "error": selected.sem(), "oracle": oracle})
    return table.assign(ratio=table["selected"] / table["oracle"]).rename_axis("risk")
