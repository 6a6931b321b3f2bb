"""The blocks of the summary of `shiftreg`."""

import pandas as pd

from mixreg.ratio.estimators.blocks import effective_size
from mixreg.ratio.shiftreg.fitted import FittedShift
from mixreg.ratio.shiftreg.models import KernelModel
from mixreg.ratio.wording import left_out, method_title, tuning_table
from mixreg.results.coefficients import coefficient_blocks
from mixreg.results.numbers import count, counted, listed, significant
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Summary, Table, note_blocks


def title(fit: FittedShift) -> str:
    """Return what kind of model the fit is."""
    if isinstance(fit.model, KernelModel):
        return (
            f"Importance-weighted kernel {'classifier' if fit.response.classes else 'regression'}"
        )
    return f"Importance-weighted {'logistic' if fit.response.classes else 'linear'} regression"


def summary(fit: FittedShift) -> Summary:
    """Return the whole summary."""
    blocks = [*description(fit), *estimates(fit), *note_blocks(fit.notes)]
    return Summary([Heading(title(fit)), *blocks])


def best_by_power(fit: FittedShift) -> pd.Series:
    """Return the least criterion at each power of the weights."""
    table = tuning_table(fit.flattening.tuning)
    criterion = table["score"] + table.get("extrapolation", 0.0)
    return criterion.groupby(table["flatten"]).min()


def description(fit: FittedShift) -> list[Block]:
    """Return the data, the weights, and how far they were flattened."""
    facts = [
        fit.formula,
        counted(len(fit.importance), "training row"),
        counted(len(fit.test.clean), "test row"),
    ]
    if fit.response.family == "binomial":
        facts.append(f"models {fit.response.label}")
    elif fit.response.classes:
        facts.append(f"classes {listed(fit.response.classes)}")
    dropped = int((~fit.train.kept).sum()), int((~fit.test.kept).sum())
    source = "as given"
    if fit.ratio:
        method, features = method_title(fit.ratio.fit), listed(fit.ratio.coding.columns, 4)
        tuning = fit.ratio.fit.tuning
        if "model" in tuning.table:
            method = f"the {tuning.table['model'][tuning.chosen]} model"
        source = f"p_test / p_train by {method}, from {features}"
    scores = best_by_power(fit)
    ess = effective_size(fit.flattening.weights)
    how = "as asked" if len(scores) == 1 else "chosen by cross-validation"
    blocks: list[Block] = [
        Facts(facts + left_out(dropped, ("training", "test"))),
        Paragraph(f"Weights: {source}."),
        Paragraph(f"Power of the weights: {fit.flattening.power:g}, {how} (0 is none, 1 is full)."),
        Paragraph(
            f"Effective sample size: {ess:,.0f} of {count(len(fit.importance))}, and "
            f"{effective_size(fit.importance):,.0f} with full weights."
        ),
    ]
    cells = [significant(score) for score in scores]
    header = ["Power", *(f"{power:g}" for power in scores.index)]
    if len(scores) <= 11:
        blocks.append(Table(header, [[f"Estimated test {loss_name(fit)}", *cells]]))
    return blocks


def loss_name(fit: FittedShift) -> str:
    """Return the loss that cross-validation estimates."""
    if not fit.response.classes:
        return "squared error"
    return "Brier score" if isinstance(fit.model, KernelModel) else "log-loss"


def estimates(fit: FittedShift) -> list[Block]:
    """Return the table of coefficients, or the kernel model's settings."""
    if isinstance(fit.model, KernelModel):
        best = fit.flattening.tuning.best
        kernels = counted(len(fit.model.regression.coef), "kernel")
        return [
            Paragraph(
                f"{kernels} in {listed(fit.model.coding.names, 4)}: "
                f"bandwidth {best('bandwidth'):.3g}, penalty {best('penalty'):.3g}."
            )
        ]
    footer = "Standard errors: sandwich, taking the weights as known."
    return coefficient_blocks(fit.model.tidy(), ["term"], footer, beside=["unweighted"])
