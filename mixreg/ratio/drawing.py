"""What the plots of the three verbs draw alike."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter, ScalarFormatter

from mixreg.core.arrays import Floats
from mixreg.results.figures import ACCENT, INK, Draw, colour, label, legend, series

TRAIN, TEST = colour(0), colour(1)
MOST_POINTS = 2000


def thinned(count: int, most: int = MOST_POINTS) -> np.ndarray:
    """Return the positions of as many random rows as a scatter plot can show."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def log_axis(ax: Axes, side: str) -> None:
    """Make the "x" or "y" axis logarithmic, with plain numbers."""
    ax.set(**{f"{side}scale": "log"})
    axis = ax.xaxis if side == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    plain = FuncFormatter(lambda value, _: f"{value:.3g}")
    axis.set_major_formatter(plain)
    axis.set_minor_formatter(NullFormatter())
    if high < 60 * low:
        axis.get_major_locator().set_params(subs=(1, 2, 5))  # type: ignore[call-arg]


def bulk(*samples: Floats) -> tuple[float, float]:
    """Return the ends of the values, without any that lie far beyond the rest."""
    values = np.concatenate(samples)
    values = values[~np.isnan(values)]
    low, high = np.quantile(values, [0.01, 0.99])
    reach = high - low if high > low else np.inf
    near = values[(values >= low - reach) & (values <= high + reach)]
    return near.min(), near.max()


def group_means(x: Floats, y: Floats, weights: Floats, groups: int = 12) -> Floats:
    """Return rows of the weighted means of (x, y), by value of x or else by its quantiles."""
    edges = np.unique(x)
    if len(edges) > groups:
        edges = np.unique(np.quantile(x, np.arange(groups) / groups))
    group = edges.searchsorted(x, "right")
    total, *sums = (np.bincount(group, weights * values) for values in (1.0, x, y))
    return np.column_stack(sums)[total > 0] / total[total > 0, None]


def weight_histogram(ax: Axes, weights: Floats, ess: float, rows: int) -> None:
    """Draw the spread of the weights."""
    largest = weights.max()
    least, top = weights.min(), max(2.0, largest)
    edges, name = np.linspace(min(0.0, least), top, 41), "weight"
    # On a plain axis, skewed weights would all fall in the first bar.
    is_skewed = least >= 0 and np.quantile(weights, 0.75) < top / 10
    if is_skewed:
        floor = min(max(least, top / 1e4), 0.5)
        edges = np.geomspace(floor, top, 41)
        name += f" ({np.sum(weights < floor):,} more are under {floor:.2g})" * bool(least < floor)
    ax.hist(weights, list(edges), color=TRAIN, alpha=0.8)
    if is_skewed:
        log_axis(ax, "x")
    ax.axvline(1, color=INK, linewidth=0.8, linestyle=":")
    remark = f"Effective sample size {ess:,.0f} of {rows:,}; largest weight {largest:.3g}"
    label(ax, "Weights", name, "training rows", remark)


def tuning_curves(
    ax: Axes, curves: Mapping[str, pd.Series], chosen: tuple[float, float], x: str, y: str
) -> None:
    """Draw scores against one setting, and ring the chosen point."""
    for place, (name, scores) in enumerate(curves.items()):
        ax.plot(scores.index, scores, label=name or None, **series(place))
    ax.plot(*chosen, "o", color=ACCENT, markerfacecolor="none", markersize=11)
    label(ax, "Tuning", x, y, "Lower is better; the ring is the choice")
    legend(ax)


def captioned(
    draws: Mapping[str, Draw], captions: Mapping[str, str], *kinds: str
) -> dict[str, Draw]:
    """Return those of the `kinds` that can be drawn, by their captions."""
    return {captions[kind]: draws[kind] for kind in kinds if kind in draws}


def plain_numbers(ax: Axes) -> None:
    """Write whole ticks, since an offset or a multiplier would stand on top of the remark."""
    for axis in ax.xaxis, ax.yaxis:
        if isinstance(axis.get_major_formatter(), ScalarFormatter):
            axis.set_major_formatter(FuncFormatter(lambda value, _, axis=axis: _tick(value, axis)))
    if np.abs(ax.get_xlim()).max() >= 1e5 and ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=4)


def _tick(value: float, axis: Any) -> str:
    reach = np.ptp(axis.get_view_interval())
    if abs(value) < 1e-9 * reach:
        return "0"
    digits = int(np.clip(np.log10(abs(value) / reach) + 4, 3, 15))
    value = float(f"{value:.{digits}g}")
    words = (
        f"{value:,.0f}"
        if 1e4 <= abs(value) < 1e10 and value.is_integer()
        else f"{value:.{max(digits, 4)}g}"
    )
    return words.replace("-", "−")


def plainly(draws: Mapping[str, Draw]) -> dict[str, Draw]:
    """Return the same plots, each with `plain_numbers`."""

    def draw(kind: str, ax: Axes, **options: Any) -> None:
        draws[kind](ax, **options)
        plain_numbers(ax)

    return {kind: partial(draw, kind) for kind in draws}
