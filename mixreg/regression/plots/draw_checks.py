"""Plots that check a fit: its residuals, posteriors, coefficients and search."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mixreg.core.arrays import Floats
from mixreg.regression.plots.draw_curves import Points, component_legend, scatter
from mixreg.results.figures import ACCENT, INK, MUTED, brief, colour, label, legend, whole_ticks
from mixreg.results.numbers import significant

MOST_PRINTED_ESTIMATES = 16


def qq(ax: Axes, expected: Floats, observed: Floats, lower: Floats, upper: Floats) -> None:
    """Draw sorted residuals against normal quantiles, within a band."""
    ax.fill_between(expected, lower, upper, color="#e2e2e2", linewidth=0, label="95%, pointwise")
    ax.plot(expected, expected, color=ACCENT, linewidth=1)
    ax.plot(expected, observed, "o", color=INK, markersize=2.5, markeredgewidth=0)
    legend(ax, loc="upper left")


def residuals(
    ax: Axes, points: Points, K: int, middles: Floats, quantiles: Floats, targets: Floats
) -> None:
    """Draw residuals, with lines of their running quantiles and the `targets` of those."""
    scatter(ax, points)
    for line, target in zip(quantiles, targets, strict=True):
        ax.axhline(target, color=MUTED, linewidth=0.8, linestyle="--")
        ax.plot(middles, line, color=INK, linewidth=1.2, marker="." if len(middles) < 5 else "")
    component_legend(ax, K)


def rootogram(ax: Axes, counts: Floats) -> None:
    """Draw each component's histogram of posteriors in its own band, on one square-root scale."""
    K, edges = len(counts), np.linspace(0, 1, counts.shape[1] + 1)
    heights = 0.88 * np.sqrt(counts / max(1, counts.max()))
    for k, line in enumerate(counts):
        base = K - 1 - k
        ax.stairs(base + heights[k], edges, baseline=base, fill=True, color=colour(k))
        ax.axhline(base, color=MUTED, linewidth=0.5)
        ax.text(1.01, base + 0.1, f"{line[-1]:,}", fontsize=7.5, color="#555555")
    ax.set(xlim=(0, 1.12), ylim=(0, K), xticks=np.linspace(0, 1, 6))
    ax.set_yticks(np.arange(K) + 0.4, [str(K - place) for place in range(K)])
    ax.tick_params(axis="y", length=0)


def coefficients(ax: Axes, table: pd.DataFrame, K: int) -> None:
    """Draw estimates with their intervals, a band for each `name`. Component 0 stands for all."""
    names: Sequence[str] = table["name"].unique()
    for place, name in enumerate(names):
        rows = table[table["name"] == name]
        figures = rows[["estimate", "conf_low", "conf_high"]].to_numpy()
        # Terms have their own units, so each band has its own scale.
        scale = np.fmax.reduce(np.abs(figures).ravel(), initial=1e-300)
        heights = place + 0.8 * ((np.arange(len(rows)) + 0.5) / len(rows) - 0.5)
        shades = [colour(k - 1) if k else INK for k in rows["component"]]
        centres, lows, highs = figures.T / scale
        ax.hlines(heights, lows, highs, colors=shades, linewidth=1.5)
        fills = ["white" if np.isnan(low) else s for low, s in zip(lows, shades, strict=True)]
        size = 22 if len(table) <= MOST_PRINTED_ESTIMATES else 10
        ax.scatter(centres, heights, size, fills, edgecolors=shades, zorder=3)
        if place % 2 == 0:
            ax.axhspan(place - 0.5, place + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
        printed = zip(heights, map(significant, figures[:, 0], [3] * len(rows)), strict=True)
        if len(table) > MOST_PRINTED_ESTIMATES:
            printed = zip([place], [f"±{significant(scale, 2)}"], strict=True)
        for height, words in printed:
            ax.text(1.5, height, words, fontsize=7.5, ha="right", va="center", color="#555555")
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.set_yticks(range(len(names)), [brief(name, 26) for name in names], fontsize=8)
    ax.set(xlim=(-1.08, 1.52), ylim=(len(names) - 0.5, -0.5))
    ax.set_xticks([0], ["0"])
    component_legend(ax, K)


def iterations(ax: Axes, trace: Floats, origin: str) -> None:
    """Draw the log-likelihood of the winning run."""
    gaps = trace.max() - trace
    ax.plot(np.arange(1, len(trace) + 1), gaps, color=INK, marker="." if len(trace) < 60 else "")
    # The gains shrink by orders of magnitude, and the last digits of the total would hide them.
    ax.set_yscale("symlog", linthresh=0.001)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylim(max(0.01, 2 * gaps.max()), -0.0002)
    whole_ticks(ax)
    remark = f"the last iterations of the winning start: {origin}"
    label(
        ax,
        "Likelihood by iteration",
        "iteration",
        f"log-likelihood, below {trace.max():.2f}",
        remark,
    )


def starts(ax: Axes, heats: Mapping[str, Floats], final: float) -> None:
    """Draw each kind of start's log-likelihoods per row in rising order, and the fit's."""
    for place, values in enumerate(heats.values()):
        spread = 0.7 * ((np.arange(len(values)) + 0.5) / max(1, len(values)) - 0.5)
        ax.plot(place + spread, np.sort(values), "o", color=INK, markersize=3, markeredgewidth=0)
    ax.axhline(final, color=ACCENT, linewidth=1, label="the fit, on all the rows")
    ax.set_xticks(range(len(heats)), [name.replace(" ", "\n") for name in heats])
    ax.set_xlim(-0.6, len(heats) - 0.4)
    ax.yaxis.set_major_locator(MaxNLocator(6))
    ax.ticklabel_format(axis="y", useOffset=False)
    remark = "after the first iterations, which may use a subsample"
    label(ax, "Likelihood by start", y="log-likelihood per row", remark=remark)
    legend(ax)
