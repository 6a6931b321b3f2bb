"""The blocks of a density ratio's summary."""

import math

import numpy as np
import pandas as pd
from scipy import special

from mixreg.core.errors import MixregError
from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.estimators.blocks import effective_size
from mixreg.ratio.estimators.inference.diagnostics import QUANTILE_LEVELS
from mixreg.ratio.estimators.models import StackedRatio
from mixreg.ratio.estimators.tilt import MOSTLY_SEEN
from mixreg.ratio.wording import facts, left_out, method_title, percent, settings, to_spread
from mixreg.results.numbers import counted, fixed, listed, p_value
from mixreg.results.summary import Block, Heading, Paragraph, Summary, Table, note_blocks

MOST_SHOWN = 12
CHANGED = 0.05
"""A column has changed if its adjusted p-value is at most this."""
_SMALL_GAP = 0.1
_FEW_ROWS = 10
"""With fewer effective rows, almost any gap would pass as sampling error."""


def title(ratio: FittedRatio) -> str:
    """Return what was estimated, and how."""
    share = ratio.fit.settings.relative
    below = f"({share:g} p_test + {1 - share:g} p_train)" if share else "p_train"
    return f"Density ratio p_test / {below} by {method_title(ratio.fit)}"


def summary(ratio: FittedRatio) -> Summary:
    """Return the whole summary."""
    blocks = [
        opening(ratio),
        *changes(ratio, MOST_SHOWN),
        *weights(ratio),
        *balance(ratio, MOST_SHOWN),
    ]
    blocks += [*fitting(ratio), Paragraph(f"Verdict: {verdict(ratio)}")]
    return Summary([Heading(title(ratio)), *blocks, *note_blocks(ratio.notes)])


def opening(ratio: FittedRatio) -> Block:
    """Return the rows and the columns."""
    sizes = [
        counted(size, f"{name} row") + " with survey weights" * (rows.mass is not None)
        for size, name, rows in zip(
            ratio.fit.sizes, ("training", "test"), ratio.samples, strict=True
        )
    ]
    return facts(sizes, list(ratio.drivers.index), left_out(ratio.n_dropped, ("training", "test")))


def changes(ratio: FittedRatio, most: int) -> list[Block]:
    """Return the columns that changed, the most changed first."""
    changed = ratio.drivers[ratio.drivers["p_value"] <= CHANGED]
    if changed.empty:
        return [Paragraph("No column on its own differs by more than chance.")]
    rows = [
        [str(row.Index), change_word(ratio, row.Index), row.train, row.test, p_value(row.p_value)]
        for row in changed.head(most).itertuples()
    ]
    cut = [Paragraph(f"drivers() has all {len(changed):,} that changed.")] * (len(changed) > most)
    return [Table(["Changed", "in", "train", "test", "p"], rows, labels=2), *cut]


def change_word(ratio: FittedRatio, name: str) -> str:
    """Return what changed in a column. A factor's shape is its levels' shares."""
    change, coding = ratio.drivers.loc[name, "change"], ratio.coding
    is_factor = coding.plain.get(name) or coding.schema.levels.get(name)
    return "shares" if change == "shape" and is_factor else change


def weights(ratio: FittedRatio) -> list[Block]:
    """Return the weights' spread and their worth."""
    spread, rows = ratio.diagnostics, ratio.fit.sizes[0]
    header = ["", "min", *(f"{level:.0%}" for level in QUANTILE_LEVELS[1:-1]), "max", "mean"]
    cells = [fixed(value, 3) for value in (*spread.quantiles, spread.mean)]
    return [
        Table(header, [["Weights", *cells]]),
        Paragraph("A weight above 1 marks a row that is more typical of test than of train."),
        Paragraph(
            f"Effective sample size: {spread.ess:,.0f} of {rows:,} ({percent(spread.ess / rows)})."
        ),
    ]


def models(ratio: FittedRatio) -> pd.DataFrame:
    """Return the members of a stack."""
    if not isinstance(stack := ratio.fit.model, StackedRatio):
        raise MixregError("Only the default method is a stack of models. See tuning instead.")
    columns = {"power": stack.powers, "gain": stack.member_gains}
    return pd.DataFrame(columns, pd.Index(list(stack.members), name="model"))


def fitting(ratio: FittedRatio) -> list[Block]:
    """Return the model, its held-out gain, and the divergences."""
    fit, tuning, figures = ratio.fit, ratio.fit.tuning, ratio.diagnostics
    chosen, tried = settings(fit), len(tuning.table["score"])
    if "model" in tuning.table:
        chosen = f"the {tuning.table['model'][tuning.chosen]} model" + f" ({chosen})" * bool(chosen)
    how = f"chosen among {tried:,} by {tuning.criterion}" if tried > 1 else "as given"
    model = f"{chosen[:1].upper()}{chosen[1:]}: {how}." * bool(chosen)
    if isinstance(fit.model, StackedRatio) and fit.entry.predicts:
        powers = models(ratio)["power"].sort_values(ascending=False)
        parts = [f"{name} ({power:.2f})" for name, power in powers.items() if power >= 0.005]
        model = (
            f"Models, with their powers: {listed(parts)}."
            if parts
            else "No model beat constant weights."
        )
    if fit.tilted:
        model += f" Then tilted towards the test means of {counted(fit.tilted, 'feature')}."
    loss, (gain, error) = list(fit.gains.items())[-1]
    spread = "" if math.isnan(error) or not error else f" (std err {error:.2g})"
    lines = [
        model.strip(),
        f"Held-out gain over constant weights, in {loss}: {round(gain, 9) + 0.0:.3g}{spread}.",
        f"Divergence of test from train: Pearson {round(figures.pearson, 6):.3g}, "
        f"Kullback-Leibler {round(figures.kl, 6):.3g}.",
    ]
    return [Paragraph(line) for line in lines if line]


def verdict(ratio: FittedRatio) -> str:
    """Judge the weights by the overlap, the gaps that remain, and the loss that chose them."""
    fit, figures, (_, test) = ratio.fit, ratio.diagnostics, ratio.samples
    if fit.outside:
        return "The weights fall short, since many test rows have no training rows like them."
    gaps = np.nan_to_num(np.abs(figures.balance["after"]))
    # Where only test rows have gaps, the mean of their other values is not the one to reach.
    gaps[ratio.coding.layout.unmarked & (np.isnan(test.matrix).mean(axis=0) > 1 - MOSTLY_SEEN)] = 0
    tests = fit.sizes[1] * (1 if test.mass is None else effective_size(test.mass) / len(test.mass))
    chance = -special.ndtri(0.025 / len(gaps)) * np.sqrt(1 / max(figures.ess, 1) + 1 / tests)
    largest = f"{gaps.max():.2f} sd in {ratio.coding.names[gaps.argmax()]}"
    if gaps.max() > max(chance, _SMALL_GAP):
        is_final = fit.tilt or fit.settings.relative
        advice = "" if is_final else " Try the default method, or calibrate='auto'."
        return f"The weights fall short: a gap of {largest} remains.{advice}"
    if figures.ess < min(_FEW_ROWS, fit.sizes[0] / 4):
        return f"The weights fall short: they are worth only {figures.ess:.1f} rows."
    gain, error = list(fit.gains.values())[-1]
    worth = "not clearly better" if gain <= 2 * error + 1e-9 else "clearly better"
    worth = worth if gain > 1e-9 or fit.tilted else "no better"
    remains = f"no gap in the means is over {_SMALL_GAP} sd"
    if gaps.max() > _SMALL_GAP:
        remains = f"the largest gap, {largest}, is within sampling error"
    return f"The weights are {worth} than constant ones, and {remains}."


def balance_by_column(ratio: FittedRatio) -> pd.DataFrame:
    """Return the balance of one feature for each column, in the order of the drivers.

    That is the one with the largest gap before or after weighting: of a factor, a single level.
    """
    table, ranks = ratio.balance(), {name: at for at, name in enumerate(ratio.drivers.index)}
    sizes = table[["before", "after"]].abs().max(axis=1).fillna(0).to_numpy()
    best: dict[tuple[str, ...], int] = {}
    for at in np.argsort(-sizes, kind="stable"):
        best.setdefault(tuple(ratio.coding.sources[at][1]), at)

    def rank(used: tuple[str, ...]) -> tuple[int, int]:
        return min((ranks.get(name, len(ranks)) for name in used), default=len(ranks)), len(used)

    return table.iloc[[best[used] for used in sorted(best, key=rank)]]


def balance(ratio: FittedRatio, most: int) -> list[Block]:
    """Return the balance of up to `most` columns."""
    table, rows = balance_by_column(ratio), []
    for row in table.head(most).itertuples():
        means = row.train_mean, row.weighted_mean, row.test_mean
        gaps = [
            (abs(row.test_mean - mean), abs(gap))
            for mean, gap in zip(means, (row.before, row.after), strict=False)
        ]
        difference, gap = max(gaps, key=lambda pair: np.nan_to_num(pair[1]))
        spread = difference / gap if gap > 1e-6 else max(np.nan_to_num(np.abs(means)).max(), 1e-9)
        cells = [to_spread(mean, spread) for mean in means]
        rows.append(
            [row.Index, *cells, *(fixed(round(gap, 2) + 0.0) for gap in (row.before, row.after))]
        )
    words = "Gaps are test less train, in standard deviations."
    if len(rows) < len(ratio.coding.names):
        which = f"the {most} most changed columns" if len(table) > most else "each column"
        count = len(ratio.coding.names)
        words += f" Here is one feature of {which}: balance() has all {count:,}."
    return [
        Table(["Means", "train", "weighted", "test", "gap before", "gap after"], rows),
        Paragraph(words),
    ]
