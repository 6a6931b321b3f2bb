"""Plots of a density ratio, from plain arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, TwoSlopeNorm
from matplotlib.ticker import FuncFormatter, NullFormatter

from mixreg.core.arrays import Floats
from mixreg.results.figures import ACCENT, INK, MUTED, brief, colour, label, legend, series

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


def backdrop(ax: Axes, train: Floats, test: Floats, ends: Floats) -> None:
    """Draw both samples' histograms on one scale, along the foot of the axes."""
    edges = np.linspace(ends[0], ends[1], 31) if ends[1] > ends[0] else ends[0] + np.array([-1, 1])
    shares = [np.histogram(values, edges)[0] / len(values) for values in (train, test)]
    for share, name, shade in zip(shares, ("train", "test"), (TRAIN, TEST), strict=True):
        heights = np.append(share, 0.0) * 0.3 / max(np.max(shares), 1e-9)
        style: dict[str, Any] = {
            "color": shade,
            "alpha": 0.3,
            "linewidth": 0,
            "zorder": 0,
            "label": name,
        }
        ax.fill_between(edges, heights, step="post", transform=ax.get_xaxis_transform(), **style)


def curve(ax: Axes, name: str, grid: Floats, ratios: Floats, train: Floats, test: Floats) -> None:
    """Draw the ratio along its one feature."""
    ax.plot(grid, ratios, color=INK, label="ratio")
    _finish_ratio(ax, name, train, test, grid[[0, -1]], "")


def against(
    ax: Axes, name: str, train: Floats, weights: Floats, test: Floats, means: Floats, ends: Floats
) -> None:
    """Draw the weights against one feature, with the rows (x, mean weight) of `means`."""
    shown = thinned(len(train))
    ax.plot(train[shown], weights[shown], ".", color=MUTED, markersize=3, alpha=0.5)
    ax.plot(*means.T, label="mean weight", **series(0))
    _finish_ratio(ax, name, train, test, ends, "Each point is a training row")
    if np.isin(train, (0, 1)).all():
        ax.set_xticks([0, 1])
    if (margin := 0.04 * np.ptp(ends)) > 0:
        ax.set_xlim(ends[0] - margin, ends[1] + margin)


def _finish_ratio(
    ax: Axes, name: str, train: Floats, test: Floats, ends: Floats, remark: str
) -> None:
    ax.axhline(1, color=MUTED, linewidth=0.8, linestyle=":")
    ax.set_ylim(min(0.0, ax.dataLim.y0), 1.25 * ax.dataLim.y1)
    backdrop(ax, train, test, ends)
    label(ax, "Ratio", name, "p_test / p_train", remark)
    legend(ax)


def surface(
    ax: Axes, names: Sequence[str], axes: list[Floats], ratios: Floats, train: Floats, test: Floats
) -> None:
    """Draw the ratio over a grid of its two features, with the rows of both samples."""
    norm = TwoSlopeNorm(1.0, 0.0, max(2.0, ratios.max()))
    mesh = ax.pcolormesh(*axes, ratios, cmap="PuOr_r", norm=norm, alpha=0.6, rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, label="p_test / p_train")
    bar.ax.set_yscale("linear")
    dots: dict[str, Any] = {"markersize": 3.2, "markeredgecolor": INK, "markeredgewidth": 0.4}
    for rows, name, style in (train, "train", "ko"), (test, "test", "wo"):
        ax.plot(*rows[thinned(len(rows), 200)].T, style, label=name, **dots)
    ax.set(xlim=axes[0][[0, -1]], ylim=axes[1][[0, -1]])
    label(ax, "Ratio", *names)
    legend(ax, loc="upper left")


def weight_histogram(ax: Axes, weights: Floats, ess: float, rows: int) -> None:
    """Draw the spread of the weights."""
    ends = min(0.0, weights.min()), max(2.0, weights.max())
    ax.hist(weights, 40, range=ends, color=TRAIN, alpha=0.8)
    ax.axvline(1, color=INK, linewidth=0.8, linestyle=":")
    remark = f"Effective sample size {ess:,.0f} of {rows:,}; largest weight {weights.max():.3g}"
    label(ax, "Weights", "weight", "training rows", remark)


def balance(ax: Axes, table: pd.DataFrame, most: int = 15) -> None:
    """Draw the standardised differences `before` and `after`, the largest at the top."""
    shown = table.iloc[np.argsort(-table["before"].abs().to_numpy(), kind="stable")[:most]]
    places = -np.arange(len(shown))
    ax.axvspan(-0.1, 0.1, color="#eeeeee", zorder=0)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.hlines(places, shown["before"], shown["after"], color="#cccccc", zorder=1)
    ax.plot(shown["before"], places, "o", color=MUTED, markerfacecolor="white", label="unweighted")
    ax.plot(shown["after"], places, "o", color=TRAIN, label="weighted")
    ax.set_yticks(places, [brief(name, 24) for name in shown.index], fontsize=9)
    ax.set_ylim(-len(shown) + 0.3, 0.7)
    cut = f"; the {most} most shifted of {len(table):,}" if len(table) > most else ""
    label(ax, "Balance", "test mean less training mean, in sd", "", f"The band is ±0.1{cut}")
    legend(ax)


def tuning_surface(ax: Axes, gains: pd.DataFrame, chosen: tuple[float, float], remark: str) -> None:
    """Draw the gain of each penalty (a row) and bandwidth (a column), and ring the chosen pair."""
    top = max(np.nanmax(gains.to_numpy()), 1e-3)
    shades = colormaps["Blues"].with_extremes(under="#dddddd", bad="white")
    image = ax.imshow(gains, shades, Normalize(0, top), aspect="auto", origin="lower")
    ax.figure.colorbar(image, ax=ax, extend="min", label="gain over constant weights")
    for axis, values in (ax.xaxis, gains.columns), (ax.yaxis, gains.index):
        places = np.arange(0, len(values), 1 + len(values) // 8)
        axis.set_ticks(places, [f"{value:.2g}" for value in values[places]])
    place = gains.columns.get_loc(chosen[0]), gains.index.get_loc(chosen[1])
    ax.plot(*place, "o", color="white", markeredgecolor=ACCENT, markeredgewidth=2, markersize=8)
    label(ax, "Tuning", "bandwidth", "penalty", remark)


def tuning_curves(
    ax: Axes, curves: Mapping[str, pd.Series], chosen: tuple[float, float], x: str, y: str
) -> None:
    """Draw scores against one setting, and ring the chosen point."""
    for place, (name, scores) in enumerate(curves.items()):
        ax.plot(scores.index, scores, label=name or None, **series(place))
    ax.plot(*chosen, "o", color=ACCENT, markerfacecolor="none", markersize=11)
    label(ax, "Tuning", x, y, "Lower is better; the ring is the choice")
    legend(ax)


def tuning_models(ax: Axes, scores: pd.Series, criterion: str) -> None:
    """Draw each model's score, the best at the top."""
    ranked, places = scores.sort_values(), -np.arange(len(scores))
    ax.scatter(ranked, places, color=[ACCENT] + [MUTED] * (len(ranked) - 1))
    ax.set_yticks(places, ranked.index, fontsize=9)
    ax.grid(axis="y", color="#eeeeee")
    ax.set_axisbelow(True)
    ax.locator_params(axis="x", nbins=4)
    label(ax, "Tuning", criterion, "", "Lower is better")


def path(ax: Axes, coef: pd.DataFrame, penalty: float) -> None:
    """Draw each kernel's coefficient against the penalties of the index, and mark the fit's."""
    used = coef.loc[:, (coef > 0).any()]
    for place, (_, values) in enumerate(used.items()):
        ax.plot(coef.index, values, color=colour(place), linewidth=1)
    if penalty > 0:
        ax.axvline(penalty, color=INK, linewidth=1, linestyle="--", label="chosen")
    log_axis(ax, "x")
    remark = f"{used.shape[1]} of {coef.shape[1]} kernels enter in this range"
    label(ax, "LSIF path", "L1 penalty", "coefficient", remark)
    legend(ax)


def bounds(ax: Axes, table: pd.DataFrame) -> None:
    """Draw uLSIF's distance from the LSIF path, and its bounds, against the penalty."""
    for place, name in enumerate(["distance", "bridge_bound", "norm_bound"]):
        ax.plot(table.index, table[name], label=name.replace("_", " "), **series(place))
    log_axis(ax, "x")
    ax.set_ylim(bottom=0)
    remark = "For the paper's solution, with clipped coefficients"
    label(ax, "uLSIF against LSIF", "ridge penalty", "relative distance from the path", remark)
    legend(ax)


def null_distribution(ax: Axes, null: Floats, statistic: float, pvalue: float) -> None:
    """Draw the test's statistic beside its values when the samples are shuffled."""
    ends = min(null.min(), statistic) - 0.5, max(null.max(), statistic) + 0.5
    ax.hist(null, 60, range=ends, color=MUTED, label="shuffled samples")
    ax.axvline(statistic, color=ACCENT, label="observed")
    remark = f"p = {pvalue:.3g} from {len(null):,} permutations"
    label(ax, "Test of one law", "standardised divergence", "permutations", remark)
    legend(ax, loc="upper center")
