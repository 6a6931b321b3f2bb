"""The blocks of a fit's summary."""

import re

from mixreg.regression.fitted import Fitted
from mixreg.results import numbers
from mixreg.results.coefficients import MOST_ROWS, coefficient_blocks
from mixreg.results.numbers import counted, fixed
from mixreg.results.summary import Block, Facts
from mixreg.selection.summary import sentence

_ERRORS = {"observed": "observed information", "sandwich": "sandwich", "cluster": "cluster-robust"}


def title(fit: Fitted) -> str:
    """Return what kind of model the fit is."""
    family = fit.family.title
    return f"Mixture of {fit.K} {family} regressions" if fit.K > 1 else f"One {family} regression"


def blocks(fit: Fitted) -> list[Block]:
    """Return everything but the title and the notes."""
    return [*_description(fit), *sentence(fit.selection), *_coefficients(fit)]


def _description(fit: Fitted) -> list[Block]:
    variant, found = fit.variant, fit.found
    facts = [variant.formula, f"weights {variant.weights}"]
    if variant.shared:
        facts.append(f"shared: {numbers.listed(variant.shared_names)}")
    if len(fit.responses) > 1 or fit.kind.covariance != "full":
        facts.append(f"covariance {fit.kind.covariance}")
    if fit.family.has_trials and (success := re.fullmatch(r"(.*?)\[(.*)\]", fit.responses[0])):
        facts.append(f"success: {success[1]} = {success[2]}")
    if fit.family.given_tail:
        facts.append(f"df = {fit.family.given_tail:g}")
    facts.append(f"n = {numbers.count(fit.nobs)}")
    if fit.model.grouped:
        facts[-1] += f" in {counted(fit.totals.units, 'group')}"
    if fit.settings.is_importance_weighted:
        facts[-1] += ", importance-weighted"
    if fit.prepared.n_dropped:
        facts.append(f"{counted(fit.prepared.n_dropped, 'row')} with missing values left out")
    figures = [f"log-likelihood {fixed(found.llf, 3)}", counted(found.n_params, "parameter")]
    figures += [f"{name.upper()} {fixed(fit.criteria[name])}" for name in ("aic", "bic")]
    figures.append("not converged" if found.status == "stopped" else "converged")
    return [Facts(facts), Facts(figures)]


def _coefficients(fit: Fitted) -> list[Block]:
    table, variant = fit.estimates.table().reset_index(), fit.variant
    shares = fit.found.sizes / fit.found.sizes.sum()
    is_shared = (table["part"] == "mean") & table["term"].isin(variant.shared_names)
    table["block"] = [f"Component {k} ({_percent(shares[k - 1])})" for k in table["component"]]
    table["rank"] = table["component"]
    table.loc[is_shared, ["block", "rank"]] = "All components", fit.K + 1
    is_gate = table["part"] == "weights"
    table.loc[is_gate, "block"] = [f"Log-odds, {k} vs 1" for k in table["component"][is_gate]]
    table.loc[is_gate, "rank"] += fit.K + 1
    table = table[~is_shared | (table["component"] == 1)].sort_values("rank", kind="stable")
    hidden = ""
    if len(table) > MOST_ROWS and (is_covariance := table["part"] == "covariance").any():
        table, hidden = table[~is_covariance], " The covariances are in tidy()."
    table["block"] = table["block"].mask(table["block"].duplicated(), "")
    if len(fit.responses) > 1:
        response, term = table["response"], table["term"]
        term = term.mask(table["part"] == "covariance", "cov(" + response + ", " + term + ")")
        table["term"] = term.mask(table["part"].isin(["mean", "sigma"]), response + ": " + term)
    footer = f"Standard errors: {_ERRORS[fit.settings.cov_type]}, conditional on K."
    return coefficient_blocks(table, ["block", "term"], footer + hidden)


def _percent(share: float) -> str:
    return "<1%" if share < 0.005 else f"{share:.0%}"
