"""Plots of risks: those of a simulation study, and those of the oracle inequality."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, PercentFormatter

from mixreg.core.arrays import Floats
from mixreg.results.figures import MUTED, brief, label, legend, series, whole_ticks
from mixreg.selection.plots import ring

RISK_NAMES = {"kl": "KL", "jkl": "Jensen-KL", "hellinger": "squared Hellinger"}


def risk_by_K(ax: Axes, table: pd.DataFrame, risk: str, selected: pd.Series) -> None:
    """Draw mean risks against K for each n and kind of model, and the `selected` one's by n."""
    for place, ((n, kind), rows) in enumerate(table.groupby(["n", "kind"], sort=False)):
        style = series(place, linestyle="-")
        name = brief(f"n = {n:,}, {kind}".removesuffix(", "))
        ax.errorbar(rows["K"], rows[risk], 2 * rows[f"{risk}_error"].fillna(0), label=name, **style)
        thin: dict[str, Any] = {"color": style["color"], "linewidth": 0.9}
        if risk == "kl":
            ax.plot(rows["K"], rows["dim_over_2n"], "--", **thin)
        ax.axhline(selected[n], linestyle=":", **thin)
    if risk == "kl":
        ax.plot([], [], "--", color=MUTED, label="dim/(2n)")
    ax.plot([], [], ":", color=MUTED, label="selected model")
    _log_risks(ax)
    whole_ticks(ax)
    label(ax, "Risk against K", "K", f"mean {RISK_NAMES[risk]} risk", "bars: 2 standard errors")
    legend(ax, loc="upper right")


def selected_K(ax: Axes, counts: pd.DataFrame) -> None:
    """Draw how often each K (a column) was selected at each n (a row)."""
    _bars(ax, counts.columns.to_numpy(), {f"n = {n:,}": row for n, row in counts.iterrows()})
    ax.set_xlim(counts.columns[0] - 0.6, counts.columns[-1] + 0.6)
    whole_ticks(ax)
    ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    label(ax, "The selected K", "K", "samples")
    legend(ax)


def risk_by_n(ax: Axes, compared: pd.DataFrame, risk: str, rate: float) -> None:
    """Draw the mean risk of each way of choosing against n. The first has the slope `rate`."""
    table = compared.reset_index()
    for place, (rule, rows) in enumerate(table.groupby("criterion", sort=False)):
        errors = 2 * rows["error"].fillna(0) if place == 0 else None
        ax.errorbar(rows["n"], rows["risk"], errors, label=rule, **series(place))
    sizes = table["n"].unique()
    ax.set_xscale("log")
    _log_risks(ax)
    ax.set_xticks(sizes, [f"{n:,}" for n in sizes])
    ax.set_xticks([], minor=True)
    remark = "" if np.isnan(rate) else f"the selected model's risk goes as n^{rate:.2f}"
    label(ax, "Risk against n", "n", f"mean {RISK_NAMES[risk]} risk", remark)
    legend(ax)


def by_dimension(
    ax: Axes,
    dimensions: Floats,
    curves: Mapping[str, Floats],
    chosen: int,
    title: str,
    y: str,
    remark: str = "",
) -> None:
    """Draw positive figures of each model, and circle the chosen model on the first curve.

    Of several models with one dimension, the lines join those that are best on the first curve.
    """
    first = next(iter(curves.values()))
    order = np.lexsort([first, dimensions])
    joined = order[np.diff(dimensions[order], prepend=-np.inf) > 0]
    for place, (name, values) in enumerate(curves.items()):
        ax.plot(dimensions[joined], values[joined], label=name, **series(place))
    ax.plot(dimensions, first, **series(0, linestyle=""))
    ring(ax, dimensions[chosen], first[chosen])
    _focus(ax, dimensions, first, chosen, 0.0)
    whole_ticks(ax)
    label(ax, title, "parameters", y, remark)
    legend(ax)


def held_out(
    ax: Axes, dimensions: Floats, losses: Floats, errors: Floats, expected: Floats, chosen: int
) -> None:
    """Draw each model's held-out loss less the chosen model's, beside the `expected` difference."""
    style = series(0, linestyle="")
    ax.errorbar(dimensions, losses, 2 * errors, label="held out, ± 2 errors", **style)
    ax.plot(dimensions, expected, label="estimated", **series(2, linestyle=""))
    ax.axhline(0, color=MUTED, linewidth=0.8)
    ring(ax, dimensions[chosen], 0)
    _focus(
        ax, dimensions, losses + 2 * errors, chosen, np.fmin.reduce(losses - 2 * errors, initial=0)
    )
    whole_ticks(ax)
    label(ax, "Held-out log-loss", "parameters", "loss above the selected model's")
    legend(ax)


def stability(ax: Axes, names: Sequence[str], shares: Mapping[str, Floats]) -> None:
    """Draw how often each named model was chosen, under each kind of resampling."""
    _bars(ax, np.arange(len(names)), shares)
    is_long = sum(map(len, names)) > 35
    turned: dict[str, Any] = {"rotation": 30, "ha": "right", "fontsize": 8} if is_long else {}
    ax.set_xticks(range(len(names)), [brief(name, 30) for name in names], **turned)
    ax.set(ylim=(0, 1.22), yticks=np.linspace(0, 1, 6))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    label(ax, "The choice under resampling", y="share of the replicates")
    legend(ax, loc="upper right")


def _log_risks(ax: Axes) -> None:
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.tick_params(axis="y", which="minor", labelleft=False)


def _focus(ax: Axes, dimensions: Floats, values: Floats, chosen: int, low: float) -> None:
    """Show the models from the chosen one up, and mark at the top those that are far worse."""
    larger = values[(dimensions >= dimensions[chosen]) & np.isfinite(values)]
    if len(larger) == 0 or larger.max() <= 0:
        return
    reach = max(3 * values[chosen], min(larger.max(), 4 * np.median(larger[larger > 0])))
    top = 1.25 * values[values <= 1.5 * reach].max()
    if (is_off := values > top).any():
        marks = np.full(is_off.sum(), top)
        ax.plot(dimensions[is_off], marks, "^", color=MUTED, label="off the scale")
    ax.set_ylim(low - 0.03 * top, 1.03 * top)


def _bars(ax: Axes, places: np.ndarray, heights: Mapping[str, Floats]) -> None:
    width = 0.8 / len(heights)
    for at, (name, values) in enumerate(heights.items()):
        centres = places - 0.4 + (at + 0.5) * width
        ax.bar(centres, values, width, label=name, color=series(at)["color"])
