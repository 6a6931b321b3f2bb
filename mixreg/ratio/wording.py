"""What the summaries of the three verbs say alike."""

import math
from collections.abc import Sequence

import pandas as pd

from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.estimators.grids import Tuning
from mixreg.results.numbers import counted, listed, significant, to_error
from mixreg.results.summary import Facts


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
    for name in "bandwidth", "penalty":
        parts += [] if math.isnan(value := fit.tuning.best(name)) else [f"{name} {value:.3g}"]
    return ", ".join(parts)


def percent(share: float) -> str:
    """Write a share as a percentage, with a decimal if it is small."""
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def to_spread(value: float, spread: float) -> str:
    """Write a column's mean, or the like, to a hundredth of the column's spread."""
    if not (0 < spread < math.inf and math.isfinite(value)):
        return significant(value)
    decimals = 1 - math.floor(math.log10(spread * 0.3))
    if -7 < decimals < 8:
        return f"{round(value, max(decimals, 0)) + 0.0:,.{max(decimals, 0)}f}"
    return "0" if abs(value) < spread / 1000 else to_error(value, spread)


def facts(sizes: Sequence[str], columns: Sequence[str], dropped: Sequence[str]) -> Facts:
    """Return the opening line: the rows, and the columns that were read."""
    return Facts([*sizes, f"{counted(len(columns), 'column')}: {listed(columns, 4)}", *dropped])


def method_title(fit: RatioFit) -> str:
    """Return the method's name in print. The first release's "auto" picked a single model."""
    return "the best of several models" if "model" in fit.tuning.table else fit.entry.title
