"""The blocks of the summary of `shiftreg`."""

from typing import TYPE_CHECKING

import pandas as pd

from mixreg.api.ratio.densratio_summary import left_out
from mixreg.api.ratio.shift_models import KernelModel
from mixreg.ratio import METHODS, effective_size
from mixreg.results.numbers import count, counted, fixed, listed, p_value, significant, to_error
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Summary, Table, note_blocks

if TYPE_CHECKING:
    from mixreg.api.ratio.shiftreg_result import ShiftregResult

MOST_ROWS = 200


def title(fit: "ShiftregResult") -> str:
    """Return what kind of model the fit is."""
    if isinstance(fit.model, KernelModel):
        return f"Importance-weighted kernel {'classifier' if fit.classes else 'regression'}"
    return f"Importance-weighted {'logistic' if fit.classes else 'linear'} regression"


def summary(fit: "ShiftregResult") -> Summary:
    """Return the whole summary."""
    blocks = [*description(fit), *estimates(fit), *note_blocks(fit.notes)]
    return Summary([Heading(title(fit)), *blocks])


def best_by_power(fit: "ShiftregResult") -> pd.Series:
    """Return the least criterion at each power of the weights."""
    table = fit.tuning
    criterion = table["score"] + table.get("extrapolation", 0.0)
    return criterion.groupby(table["flatten"]).min()


def description(fit: "ShiftregResult") -> list[Block]:
    """Return the data, the weights, and how far they were flattened."""
    facts = [
        fit.formula,
        counted(fit.nobs, "training row"),
        counted(len(fit.test.clean), "test row"),
    ]
    if fit.family == "binomial":
        facts.append(f"models {fit.response.label}")
    elif fit.classes:
        facts.append(f"classes {listed(fit.classes)}")
    dropped = int((~fit.train.kept).sum()), int((~fit.test.kept).sum())
    source = "as given"
    if fit.ratio:
        method, features = METHODS[fit.ratio.method].title, listed(fit.ratio.features, 4)
        tuning = fit.ratio.fit.tuning
        if "model" in tuning.table:
            method = f"the {tuning.table['model'][tuning.chosen]} model"
        source = f"p_test / p_train by {method}, from {features}"
    scores = best_by_power(fit)
    how = "as asked" if len(scores) == 1 else "chosen by cross-validation"
    blocks: list[Block] = [
        Facts(facts + left_out(dropped, ("training", "test"))),
        Paragraph(f"Weights: {source}."),
        Paragraph(f"Power of the weights: {fit.flatten:g}, {how} (0 is none, 1 is full)."),
        Paragraph(
            f"Effective sample size: {fit.ess:,.0f} of {count(fit.nobs)}, and "
            f"{effective_size(fit.importance):,.0f} with full weights."
        ),
    ]
    cells = [significant(score) for score in scores]
    header = ["Power", *(f"{power:g}" for power in scores.index)]
    if len(scores) <= 11:
        blocks.append(Table(header, [[f"Estimated test {loss_name(fit)}", *cells]]))
    return blocks


def loss_name(fit: "ShiftregResult") -> str:
    """Return the loss that cross-validation estimates."""
    if not fit.classes:
        return "squared error"
    return "Brier score" if isinstance(fit.model, KernelModel) else "log-loss"


def estimates(fit: "ShiftregResult") -> list[Block]:
    """Return the table of coefficients, or the kernel model's settings."""
    if isinstance(fit.model, KernelModel):
        kernels = counted(len(fit.model.regression.coef), "kernel")
        return [
            Paragraph(
                f"{kernels} in {listed(fit.model.coding.names, 4)}: "
                f"bandwidth {fit.bandwidth:.3g}, penalty {fit.penalty:.3g}."
            )
        ]
    table, rows = fit.tidy(), []
    for row in table.head(MOST_ROWS).itertuples():
        values = row.estimate, row.conf_low, row.conf_high, row.unweighted
        estimate, *others = (to_error(value, row.std_error) for value in values)
        test = significant(row.std_error, 3), fixed(row.statistic), p_value(row.p_value)
        rows.append([row.term, estimate or "NA", *test, *others])
    footer = "Standard errors: sandwich, taking the weights as known."
    if len(table) > MOST_ROWS:
        footer += f" The table is cut short: tidy() has all {len(table):,} estimates."
    header = ["", "estimate", "std err", "z", "p", "2.5%", "97.5%", "unweighted"]
    return [Table(header, rows), Paragraph(footer)]
