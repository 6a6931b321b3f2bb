"""The blocks of a density ratio's summary."""

import math

import numpy as np

from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.estimators.diagnostics import QUANTILE_LEVELS
from mixreg.ratio.estimators.methods import METHODS
from mixreg.ratio.wording import left_out, settings
from mixreg.results.numbers import counted, fixed, listed, significant, to_error
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Summary, Table, note_blocks

MOST_FEATURES_SHOWN = 12


def title(ratio: FittedRatio) -> str:
    """Return what was estimated, and how."""
    share = ratio.fit.settings.relative
    below = f"({share:g} p_test + {1 - share:g} p_train)" if share else "p_train"
    return f"Density ratio p_test / {below} by {METHODS[ratio.fit.method].title}"


def summary(ratio: FittedRatio) -> Summary:
    """Return the whole summary."""
    blocks = [*description(ratio), *weights(ratio), *balance(ratio, MOST_FEATURES_SHOWN)]
    return Summary([Heading(title(ratio)), *blocks, *note_blocks(ratio.notes)])


def description(ratio: FittedRatio) -> list[Block]:
    """Return the data, the direction and the tuning."""
    sizes, tuning = ratio.fit.sizes, ratio.fit.tuning
    facts = [counted(sizes[0], "training row"), counted(sizes[1], "test row")]
    facts.append(f"{counted(len(ratio.coding.names), 'feature')}: {listed(ratio.coding.names, 4)}")
    blocks: list[Block] = [
        Facts(facts + left_out(ratio.n_dropped, ("training", "test"))),
        Paragraph("A weight above 1 marks a row that is more typical of test than of train."),
    ]
    chosen = settings(ratio.fit)
    if "model" in tuning.table:
        chosen = f"the {tuning.table['model'][tuning.chosen]} model" + f" ({chosen})" * bool(chosen)
    if chosen:
        tried = len(tuning.table["score"])
        how = f"chosen among {tried:,} by {tuning.criterion}" if tried > 1 else "as given"
        blocks.append(Paragraph(f"{chosen[0].upper()}{chosen[1:]}: {how}."))
    return blocks


def weights(ratio: FittedRatio) -> list[Block]:
    """Return the weights' spread, their worth, and the divergences."""
    spread, best = ratio.diagnostics, ratio.fit.tuning.best
    header = ["", "min", *(f"{level:.0%}" for level in QUANTILE_LEVELS[1:-1]), "max", "mean"]
    cells = [fixed(value, 3) for value in (*spread.quantiles, spread.mean)]
    rows = ratio.fit.sizes[0]
    return [
        Table(header, [["Weights", *cells]]),
        Paragraph(
            f"Effective sample size: {spread.ess:,.0f} of {rows:,} ({spread.ess / rows:.0%})."
        ),
        Paragraph(_gain(best("gain"), best("gain_se"))),
        Paragraph(
            f"Divergence of test from train: Pearson {spread.pearson:.3g}, "
            f"Kullback-Leibler {spread.kl:.3g}."
        ),
    ]


def _gain(gain: float, error: float) -> str:
    words = f"Held-out gain over constant weights: {gain:.3g}"
    if math.isnan(error):
        return f"{words}."
    verdict = "clearly better" if gain > 2 * error else "not clearly better"
    return f"{words} (std err {error:.2g}), so {verdict if gain > 0 else 'no better'}."


def balance(ratio: FittedRatio, most: int) -> list[Block]:
    """Return the balance of up to `most` features, the most shifted first if some are cut."""
    table, cut = ratio.balance(), ""
    if len(table) > most:
        cut = f" These are the {most} most shifted: balance() has all {len(table):,}."
        table = table.iloc[np.argsort(-table["before"].abs().to_numpy(), kind="stable")[:most]]
    rows = []
    for row in table.itertuples():
        means = row.train_mean, row.weighted_mean, row.test_mean
        gap = abs(row.test_mean - row.train_mean)
        # Means far from their origin, such as years, need more digits to be told apart.
        spread = gap / abs(row.before) if gap and row.before else math.nan
        cells = [to_error(m, spread) if abs(m) > 10 * spread else significant(m, 3) for m in means]
        rows.append(
            [row.Index, *cells, *(fixed(round(gap, 2) + 0.0) for gap in (row.before, row.after))]
        )
    header = ["Means", "train", "weighted", "test", "gap before", "gap after"]
    return [
        Table(header, rows),
        Paragraph(f"Gaps are test less train, in standard deviations.{cut}"),
    ]
