"""What the plots of the three verbs draw alike."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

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
    ends = min(0.0, weights.min()), max(2.0, weights.max())
    ax.hist(weights, 40, range=ends, color=TRAIN, alpha=0.8)
    ax.axvline(1, color=INK, linewidth=0.8, linestyle=":")
    remark = f"Effective sample size {ess:,.0f} of {rows:,}; largest weight {weights.max():.3g}"
    label(ax, "Weights", "weight", "training rows", remark)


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
