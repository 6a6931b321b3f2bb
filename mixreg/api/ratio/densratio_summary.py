"""The blocks of a density ratio's summary."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixreg.ratio import METHODS, RatioFit, Tuning
from mixreg.results.numbers import count, counted, fixed, listed, significant, to_error
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Summary, Table, note_blocks

if TYPE_CHECKING:
    from mixreg.api.ratio.densratio_result import DensratioResult

MOST_FEATURES_SHOWN = 12


def tuning_table(tuning: Tuning) -> pd.DataFrame:
    """Return the candidates without the columns that do not apply, and mark the chosen one."""
    table = pd.DataFrame(tuning.table).dropna(axis=1, how="all")
    return table.assign(chosen=table.index == tuning.chosen)


def left_out(dropped: tuple[int, int], names: tuple[str, str]) -> list[str]:
    """Return a phrase on each sample that had incomplete rows."""
    return [
        f"{counted(rows, f'{name} row')} with missing values left out"
        for rows, name in zip(dropped, names, strict=True)
        if rows
    ]


def settings(fit: RatioFit) -> str:
    """Return the kernels, bandwidth and penalty, as far as the model has them."""
    parts = [counted(len(fit.centers), "kernel")] if len(fit.centers) else []
    for name, value in ("bandwidth", fit.bandwidth), ("penalty", fit.penalty):
        parts += [] if math.isnan(value) else [f"{name} {value:.3g}"]
    return ", ".join(parts)


def title(result: "DensratioResult") -> str:
    """Return what was estimated, and how."""
    share = result.fit.settings.relative
    below = f"({share:g} p_test + {1 - share:g} p_train)" if share else "p_train"
    return f"Density ratio p_test / {below} by {METHODS[result.method].title}"


def summary(result: "DensratioResult") -> Summary:
    """Return the whole summary."""
    blocks = [*description(result), *weights(result), *balance(result, MOST_FEATURES_SHOWN)]
    return Summary([Heading(title(result)), *blocks, *note_blocks(result.notes)])


def description(result: "DensratioResult") -> list[Block]:
    """Return the data, the direction and the tuning."""
    sizes, tuning = result.nobs, result.fit.tuning
    facts = [counted(sizes[0], "training row"), counted(sizes[1], "test row")]
    facts.append(f"{counted(len(result.features), 'feature')}: {listed(result.features, 4)}")
    blocks: list[Block] = [
        Facts(facts + left_out(result._digest.n_dropped, ("training", "test"))),
        Paragraph("A weight above 1 marks a row that is more typical of test than of train."),
    ]
    chosen = settings(result.fit)
    if "model" in tuning.table:
        chosen = f"the {tuning.table['model'][tuning.chosen]} model" + f" ({chosen})" * bool(chosen)
    if chosen:
        tried = len(tuning.table["score"])
        how = f"chosen among {tried:,} by {tuning.criterion}" if tried > 1 else "as given"
        blocks.append(Paragraph(f"{chosen[0].upper()}{chosen[1:]}: {how}."))
    return blocks


def weights(result: "DensratioResult") -> list[Block]:
    """Return the weights' spread, their worth, and the divergences."""
    spread, divergences = result._digest.weights, result._digest.divergences
    header = ["", "min", *(f"{level:.0%}" for level in spread.levels[1:-1]), "max", "mean"]
    cells = [fixed(value, 3) for value in (*spread.quantiles, spread.mean)]
    share = spread.ess / result.nobs[0]
    return [
        Table(header, [["Weights", *cells]]),
        Paragraph(
            f"Effective sample size: {spread.ess:,.0f} of {count(result.nobs[0])} ({share:.0%})."
        ),
        Paragraph(_gain(result.gain, result.gain_se)),
        Paragraph(
            f"Divergence of test from train: Pearson {divergences['pearson']:.3g}, "
            f"Kullback-Leibler {divergences['kl']:.3g}."
        ),
    ]


def _gain(gain: float, error: float) -> str:
    words = f"Held-out gain over constant weights: {gain:.3g}"
    if math.isnan(error):
        return f"{words}."
    verdict = "clearly better" if gain > 2 * error else "not clearly better"
    return f"{words} (std err {error:.2g}), so {verdict if gain > 0 else 'no better'}."


def balance(result: "DensratioResult", most: int) -> list[Block]:
    """Return the balance of up to `most` features, the most shifted first if some are cut."""
    table, cut = result.balance(), ""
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
