"""The table of estimates with their tests and intervals, as a frame and as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mixreg.core.arguments import number
from mixreg.core.arrays import Floats
from mixreg.results.numbers import fixed, p_value, significant, to_error
from mixreg.results.summary import Block, Paragraph, Table

MOST_ROWS = 200


def wald_table(
    values: Floats,
    errors: Floats,
    level: float,
    is_positive: Any = False,
    is_correlation: Any = False,
) -> pd.DataFrame:
    """Return estimates with their tests and intervals.

    The interval of a positive one is made for its log, and that of a correlation for Fisher's z.
    """
    reach = special.ndtri(0.5 + number("level", level, high=1) / 2) * errors
    with np.errstate(all="ignore"):
        statistic = np.where(is_positive | (errors == 0), np.nan, values / errors)
        steps = np.array([-reach, reach])
        ends = np.where(is_positive, values * np.exp(steps / values), values + steps)
        ends = np.where(is_correlation, np.tanh(np.arctanh(values) + steps / (1 - values**2)), ends)
    tests = {"statistic": statistic, "p_value": 2 * special.ndtr(-np.abs(statistic))}
    interval = {"conf_low": ends[0], "conf_high": ends[1]}
    return pd.DataFrame({"estimate": values, "std_error": errors} | tests | interval)


def exponentiated(table: pd.DataFrame, is_log: Any) -> pd.DataFrame:
    """Return a `wald_table` with some estimates as ratios. Their tests are then against 1."""
    ratios = table.assign(exponentiated=is_log)
    with np.errstate(over="ignore"):
        for name in ("estimate", "conf_low", "conf_high"):
            ratios[name] = np.where(is_log, np.exp(table[name]), table[name])
    return ratios.assign(std_error=table["std_error"] * ratios["estimate"].where(is_log, 1.0))


def coefficient_blocks(
    table: pd.DataFrame, labels: Sequence[str], footer: str, beside: Sequence[str] = ()
) -> list[Block]:
    """Print a `wald_table` of level 0.95, after its columns of `labels`.

    The columns named in `beside` hold further estimates, which are rounded as the first are.
    """
    rows = []
    for row in table.head(MOST_ROWS).to_dict("records"):
        names = "estimate", "conf_low", "conf_high", *beside
        estimate, *others = (to_error(row[name], row["std_error"]) for name in names)
        test = significant(row["std_error"], 3), fixed(row["statistic"]), p_value(row["p_value"])
        rows.append([*(row[name] for name in labels), estimate or "NA", *test, *others])
    if len(table) > MOST_ROWS:
        footer += " The table is cut short: tidy() has all the estimates."
    header = [""] * len(labels) + ["estimate", "std err", "z", "p", "2.5%", "97.5%", *beside]
    return [Table(header, rows, labels=len(labels)), Paragraph(footer)]
