"""The blocks of a fit's summary."""

import numpy as np

from mixreg.regression import tables
from mixreg.regression.fitted import Fitted
from mixreg.regression.inference import classes
from mixreg.results import numbers
from mixreg.results.coefficients import MOST_ROWS, coefficient_blocks
from mixreg.results.numbers import counted, fixed
from mixreg.results.summary import Block, Facts, Paragraph
from mixreg.selection.summary import sentence


def title(fit: Fitted) -> str:
    """Return what kind of model the fit is."""
    fixed_parts, kind = fit.mixture.fixed, fit.family.title
    kind = "censored " * fit.model.censored + kind
    extras = ["random effects"] * fit.model.family.is_mixed
    if fixed_parts.point is not None:
        if not fit.family.support.is_discrete:
            extras.append(f"a point mass at {fixed_parts.point:g} (a two-part model)")
        else:
            extras.append("zero inflation" if fixed_parts.point == 0 else "a point mass")
    extras += ["uniform noise"] * (fixed_parts.box is not None)
    name = f"Mixture of {fit.K} {kind} regressions" if fit.K > 1 else f"One {kind} regression"
    return f"{name} with {numbers.listed(extras)}" if extras else name


def blocks(fit: Fitted, wide: bool = False) -> list[Block]:
    """Return everything but the title and the notes."""
    estimates = _side_by_side(fit) if wide else _coefficients(fit)
    return [
        *_description(fit),
        *_classes(fit),
        *sentence(fit.selection),
        *estimates,
        *_smooths(fit),
    ]


def _description(fit: Fitted) -> list[Block]:
    facts, found = tables.specification(fit), fit.found
    facts.append(f"n = {numbers.count(fit.nobs)}")
    if fit.model.grouped:
        facts[-1] += f" in {counted(fit.totals.units, 'group')}"
    if fit.model.censored and fit.prepared.remote is None:
        share = np.average(fit.sample.censoring != 0, weights=fit.sample.row_weights)
        facts[-1] += f", {_percent(share)} censored"
    if fit.settings.is_importance_weighted:
        facts[-1] += ", importance-weighted"
    if fit.prepared.n_dropped:
        facts.append(f"{counted(fit.prepared.n_dropped, 'row')} with missing values left out")
    figures = [f"log-likelihood {fixed(found.llf, 3)}", counted(found.n_params, "parameter")]
    figures += [f"{name.upper()} {fixed(fit.criteria[name])}" for name in ("aic", "bic")]
    figures.append("converged" if found.converged else "not converged")
    return [Facts(facts), Facts(figures)]


def _classes(fit: Fitted) -> list[Block]:
    if len(fit.names) == 1:
        return []
    facts = [f"entropy {fixed(fit.found.relative_entropy, 3)}"]
    shares = fit.found.sizes / fit.found.sizes.sum()
    facts += [f"{fit.names[k]} {_percent(shares[k])}" for k in range(fit.K, len(shares))]
    if fit.model.grouped and fit.prepared.remote is None:
        sizes = classes.assigned_sums(fit).sum(axis=1)
        sizes *= fit.analysis.n_units / sizes.sum()
        facts.append(f"groups by likeliest component: {', '.join(f'{n:.0f}' for n in sizes)}")
    return [Facts(facts)]


def _side_by_side(fit: Fitted) -> list[Block]:
    return [tables.by_component(fit), Paragraph(tables.footer([fit]))]


def _coefficients(fit: Fitted) -> list[Block]:
    table, hidden = tables.in_blocks(fit), ""
    if len(table) > MOST_ROWS and (is_covariance := table["part"] == "covariance").any():
        table, hidden = table[~is_covariance], " The covariances are in tidy()."
    shares = zip(
        map(tables.heading, fit.names), fit.found.sizes / fit.found.sizes.sum(), strict=True
    )
    blocks = table["block"].replace({name: f"{name} ({_percent(share)})" for name, share in shares})
    footer = f"Standard errors: {tables.ERRORS[fit.settings.cov_type]}, conditional on K."
    table = table.assign(block=blocks.mask(blocks.duplicated(), ""))
    return coefficient_blocks(table, ["block", "name"], footer + hidden)


def _smooths(fit: Fitted) -> list[Block]:
    words = []
    for part, k, term, edf in fit.smooths.itertuples(index=False):
        place = "all components" if k == "all" else k if isinstance(k, str) else f"component {k}"
        words.append(f"{term} in {'the weights' if part == 'weights' else place}, {edf:.1f}")
    lead = "Effective degrees of freedom, where 1 is a straight line"
    return [Paragraph(f"{lead}: {'; '.join(words)}.")] if words else []


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"
