"""What the summaries of the three verbs say alike."""

import math

import pandas as pd

from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.estimators.grids import Tuning
from mixreg.results.numbers import counted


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
