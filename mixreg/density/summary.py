"""The blocks of the summary."""

import numpy as np

from mixreg.density.fitted import Fitted
from mixreg.density.scores import score_names
from mixreg.results.numbers import count, counted, fixed, significant
from mixreg.results.summary import Block, Facts, Paragraph, Table

LEVELS = np.array([0.5, 0.8, 0.9, 0.95, 0.99])
MOST_COVARIATES = 10


def title(fit: Fitted) -> str:
    """Return what kind of model the fit is."""
    return f"Average of {len(fit.average.shares)} mixtures of {fit.family.title} regressions"


def blocks(fit: Fitted) -> list[Block]:
    """Return everything but the title."""
    return [_facts(fit), *_scores(fit), *_calibration(fit), *_importance(fit)]


def members(fit: Fitted) -> list[Block]:
    """Return the table of every kind of mixture that was fitted."""
    trim, stretch = fit.average.sharpening
    words = (
        f"Each kind was fitted on {len(fit.ensemble.held)} folds. In their average, {trim:.0%} of "
        "the weight is drawn towards the middle components, and spreads are multiplied by "
        f"{stretch:.2f}."
    )
    rows = [[r.style, str(r.K), fixed(r.log_loss, 3), f"{r.share:.1%}"] for r in fit.ensemble.rungs]
    return [Paragraph(words), Table(["Regressions", "K", "Log-loss alone", "Share"], rows)]


def _facts(fit: Fitted) -> Block:
    facts, groups = [fit.variant.formula, f"n = {count(fit.nobs)}"], fit.data.groups
    if groups is not None:
        facts[-1] += f" in {counted(groups.max() + 1, 'group')}"
    if fit.settings.is_importance_weighted:
        facts[-1] += ", importance-weighted"
    if fit.prepared.n_dropped:
        facts.append(f"{counted(fit.prepared.n_dropped, 'row')} with missing values left out")
    return Facts([*facts, f"K up to {fit.average.members.sizes.max()}"])


def _scores(fit: Fitted) -> list[Block]:
    names = [name for name in score_names(fit.responses) if not name.startswith("coverage")]
    rows = []
    for model, forecasts in fit.held_out.items():
        loss, *crps = forecasts.mean_scores(0.9)[: len(names)]
        rows.append([model, fixed(loss, 3), *map(significant, crps)])
    ours, linear = (forecasts.log_densities for forecasts in fit.held_out.values())
    weights = fit.judges.row_weights / fit.judges.row_weights.sum()
    gain = weights @ (ours - linear)
    # The rows of a group err together.
    units = fit.ensemble.judges if fit.data.groups is None else fit.data.groups[fit.ensemble.judges]
    error = float(np.linalg.norm(np.bincount(units, weights * (ours - linear - gain))))
    verdict = "clearly better than" if gain > 2 * error else "not clearly better than"
    words = (
        f"On {counted(len(ours), 'held-out row')}, it is {verdict} a linear model: it gains "
        f"{fixed(gain, 3)} nats a row (standard error {fixed(error, 3)}). Lower scores are better."
    )
    header = ["", "Log-loss", *(name.replace("crps", "CRPS", 1) for name in names[1:])]
    return [Paragraph(words), Table(header, rows)]


def _calibration(fit: Fitted) -> list[Block]:
    rows = [
        [f"{model}: {name}" if len(fit.responses) > 1 else model]
        + [f"{share:.1%}" for share in forecasts.coverages(LEVELS, j)]
        for j, name in enumerate(fit.responses)
        for model, forecasts in fit.held_out.items()
    ]
    return [Table(["Intervals cover", *(f"{level:.0%}" for level in LEVELS)], rows)]


def _importance(fit: Fitted) -> list[Block]:
    table = fit.importance
    rows = [[str(name), *(fixed(v, 3) for v in row)] for name, row in table.iterrows()]
    hidden = len(rows) - MOST_COVARIATES
    more = [Paragraph(f"The other {counted(hidden, 'covariate')}: see importance().")] * (
        hidden > 0
    )
    header = ["Covariate", "Log-loss rises if shuffled", "Std. error"]
    return [Table(header, rows[:MOST_COVARIATES]), *more] if rows else []
