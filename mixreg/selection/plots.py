"""The three plots of a choice, for any collection of models."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, StrMethodFormatter

from mixreg.core.arrays import Floats
from mixreg.results.figures import (
    ACCENT,
    INK,
    MUTED,
    Draw,
    brief,
    label,
    legend,
    series,
    whole_ticks,
)
from mixreg.selection import criteria, slope, summary
from mixreg.selection.selection import RIVALS, Selection

MOST_CURVES = 5
CAPTIONS = {
    "criteria": "Each criterion is least at the K that it picks.",
    "slope": "Models that only fit noise gain a steady amount per parameter: the minimal slope.",
    "jump": "The selected dimension drops sharply as the penalty passes the minimal slope.",
}


def choice_plots(selection: Selection) -> dict[str, Draw]:
    """Return the kinds "criteria", "slope" and "jump"."""
    draws = {"criteria": _criteria, "slope": _slope, "jump": _jump}
    return {kind: partial(draw, selection) for kind, draw in draws.items()}


def _criteria(selection: Selection, ax: Axes) -> None:
    choice, Ks, remark = selection.choice, selection.candidates.Ks, ""
    names = summary.kinds(selection.table)[:: len(Ks)].tolist()
    if len(names) == 1:
        choices = [choice, *(criteria.choose(selection.candidates, name) for name in RIVALS)]
        curves = {c.title.removeprefix("the "): c.values - np.nanmin(c.values) for c in choices}
    else:
        excess = (choice.values - np.nanmin(choice.values)).reshape(len(names), -1)
        best = np.argsort(np.fmin.reduce(excess, axis=1), kind="stable")[:MOST_CURVES]
        curves, remark = {names[at]: excess[at] for at in best}, f"by {choice.title}"
        if len(best) < len(names):
            remark += f"; the best {len(best)} of {len(names)} kinds of model"
    chosen_K = Ks[selection.index % len(Ks)]
    for place, (name, excess) in enumerate(curves.items()):
        ax.plot(Ks, excess, label=brief(name), zorder=3 - place / 100, **series(place))
    ax.axvline(chosen_K, color=ACCENT, linewidth=1, zorder=1, label=f"K = {chosen_K}")
    # Too few components lose thousands, while the choice turns on a few units.
    ax.set_yscale("symlog", linthresh=10)
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set_ylim(-0.5, max(10, 1.5 * ax.dataLim.y1))
    whole_ticks(ax)
    label(ax, "Criteria", "K", "penalised −log L, above its least", remark)
    legend(ax)


def _slope(selection: Selection, ax: Axes) -> None:
    models, choice = selection.candidates, selection.choice
    usable = np.flatnonzero(models.calibrates)
    frontier = usable[slope.frontier(*models.calibration)]
    upper, slopes = frontier[:0], {}
    if len(frontier) >= slope.FEWEST_MODELS:
        upper = frontier[len(frontier) // 2 :]
        slopes["fitted slope"] = slope.upper_slope(*models.calibration).estimate
        if choice.minimal_slope > 0:
            slopes["minimal slope taken"] = choice.minimal_slope
    dimensions, llf, chosen = models.n_params, models.llf, selection.index
    top = np.nanmax(llf)
    reach = min((s * np.ptp(dimensions) for s in slopes.values()), default=np.inf)
    lowest = llf[llf >= top - max(2.5 * reach, *(top - llf[np.r_[chosen, upper]]))].min()
    floor = lowest - 0.35 * max(top - lowest, 1.0)
    is_off, is_upper = llf < floor, np.isin(np.arange(len(llf)), upper)
    ax.plot(dimensions[~is_off], llf[~is_off], "o", color=MUTED, markersize=4)
    if is_off.any():
        ax.plot(dimensions[is_off], np.full(is_off.sum(), floor), "v", color=MUTED)
        ax.lines[-1].set_label("far below")
    if is_upper.any():
        ax.plot(dimensions[upper], llf[upper], "o", color=INK, markersize=4, label="in the slope")
    ax.set_ylim(ax.get_ylim())
    ends = np.array([dimensions.min(), dimensions.max()])
    for place, (name, gain) in enumerate(slopes.items()):
        line = llf[upper].mean() + gain * (ends - dimensions[upper].mean())
        ax.plot(ends, line, label=f"{name}: {gain:.3g}", **series(place, marker=""))
    ring(ax, dimensions[chosen], llf[chosen])
    ax.ticklabel_format(axis="y", useOffset=False, style="plain")
    whole_ticks(ax)
    remark = "" if slopes else "too few models for a slope"
    label(ax, "Slope of the log-likelihood", "parameters", "log-likelihood", remark)
    legend(ax)


def _jump(selection: Selection, ax: Axes) -> None:
    models, choice = selection.candidates, selection.choice
    dimensions, contrasts = models.calibration
    path = slope.selection_path(dimensions, contrasts)
    marks = {"used": choice.kappa}
    if len(slope.frontier(dimensions, contrasts)) >= slope.FEWEST_MODELS:
        marks["largest jump"] = slope.dimension_jump(dimensions, contrasts).slope
    marks |= {"AIC": 1.0, "BIC": models.bic_kappa}
    dimension_jump(ax, path.kappas, dimensions[path.models], marks)


def dimension_jump(
    ax: Axes, kappas: Floats, dimensions: Floats, marks: Mapping[str, float]
) -> None:
    """Draw the dimension that is selected from each κ on, and mark some named values of κ."""
    marks = {name: kappa for name, kappa in marks.items() if kappa > 0}
    shown = [*marks.values(), *kappas[kappas > 0][:1]] or [1.0]
    low, high = max(min(shown), min(marks.values(), default=0) / 10) / 1.5, 4 * max(shown)
    edges = np.r_[kappas, np.inf].clip(low, high)
    is_seen = np.diff(edges) > 0
    edges = np.r_[edges[:-1][is_seen], high]
    ax.stairs(dimensions[is_seen], edges, baseline=None, color=INK, linewidth=1.6, zorder=3)
    for place, (name, kappa) in enumerate(marks.items()):
        style = series(place, marker="") if place else series(0, marker="", color=ACCENT)
        ax.axvline(kappa, label=f"{name}: {kappa:.3g}", **style)
    ax.set(xscale="log", xlim=(low, high), ylim=(0, 1.08 * dimensions.max()))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    label(ax, "Dimension jump", "penalty per parameter, κ", "parameters of the selected model")
    legend(ax, loc="upper right")


def ring(ax: Axes, x: float, y: float) -> None:
    """Circle the selected model."""
    ax.plot(x, y, "o", markersize=11, fillstyle="none", color=ACCENT, label="selected", zorder=4)
