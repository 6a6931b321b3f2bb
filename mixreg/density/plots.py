"""The plots: the density along a covariate, and three checks on held-out rows."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from mixreg.density.fitted import Fitted
from mixreg.regression.plots import curves, draw_curves
from mixreg.regression.plots.draw_curves import Axis, Points
from mixreg.regression.plots.transect import Transect
from mixreg.results import figures
from mixreg.results.figures import ACCENT, INK, MUTED, Draw

CAPTIONS = {
    "density": "The conditional density along one covariate, with its median and central bands.",
    "calibration": "How often held-out rows fall in each interval. The diagonal is right.",
    "intervals": "Held-out responses, with the medians and 90% intervals predicted for them.",
    "importance": "What is lost, on held-out rows, when one covariate is shuffled.",
}
MOST_POINTS, MOST_INTERVALS, MOST_BARS = 3000, 150, 15


def plots_of(fit: Fitted) -> dict[str, Draw]:
    """Return the plots by their kinds. Each takes all the options."""

    def draw(kind: str, ax: Axes, x: Any = None, at: Any = None, response: Any = None) -> None:
        j = 0 if response is None else fit.predictor.response_position(response)
        if kind == "density":
            _density(fit, ax, j, x, at)
        else:
            {"calibration": _calibration, "intervals": _intervals, "importance": _importance}[kind](
                fit, ax, j
            )

    kinds = [kind for kind in CAPTIONS if kind != "importance" or fit.variant.columns]
    return {kind: partial(draw, kind) for kind in kinds}


def _density(fit: Fitted, ax: Axes, j: int, x: str | None, at: Any) -> None:
    if x is None and len(fit.variant.columns) > 1:
        x = fit.importance.index[0]
    transect, rows = Transect.of(fit, x, at), fit.judges.take(slice(MOST_POINTS))
    trials = 1.0 if rows.trials is None else max(1.0, np.quantile(rows.trials, 0.5, method="lower"))
    along = transect.sample(transect.grid, trials)
    law = fit.average.conditional(along, j)
    ys, name = curves.response_grid(law), fit.responses[j]
    heights = np.array([law.density(np.full(len(along), y)) for y in ys])
    bands = np.array([law.quantile(level) for level in curves.BAND_LEVELS])
    if not transect.name:
        marks = dict(zip(curves.BAND_LEVELS[::2], bands[::2, 0], strict=True))
        draw_curves.histogram(ax, rows.y[j], ys, heights.T, marks, law.family.support.is_discrete)
        return figures.label(ax, "Density", name, "density")
    held, points = transect.held_among(fit.variant.columns), None
    if not held:
        places = transect.positions(fit.ensemble.judges[:MOST_POINTS])
        places += np.random.default_rng(0).uniform(-0.25, 0.25, len(rows)) * bool(transect.levels)
        y = rows.y[j] / (1.0 if rows.trials is None else rows.trials.clip(1))
        points = Points(places, y, np.zeros(len(y), int))
    axis = Axis(transect.grid, transect.levels)
    draw_curves.density(ax, axis, ys / trials, heights, bands / trials, points)
    name += ", as a proportion" * fit.family.has_trials
    figures.label(ax, "Conditional density", transect.name, name, held and f"at {held}")


def _calibration(fit: Fitted, ax: Axes, j: int) -> None:
    levels, weights = np.linspace(0, 1, 51), fit.judges.row_weights
    margins = 2 * np.sqrt(levels * (1 - levels)) * np.linalg.norm(weights / weights.sum())
    ax.fill_between(levels, levels - margins, levels + margins, color="#e4e4e4", label="chance")
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8)
    for place, (model, forecasts) in enumerate(fit.held_out.items()):
        covered = forecasts.coverages(levels, j)
        ax.plot(levels, covered, label=model, **figures.series(place, marker="", linewidth=1.5))
    ax.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    figures.label(ax, "Calibration", "level of the interval", "rows covered", "held-out rows")
    figures.legend(ax, loc="upper left")


def _intervals(fit: Fitted, ax: Axes, j: int) -> None:
    law, y = fit.held_out["densreg"].laws[j].take(slice(MOST_INTERVALS)), fit.judges.y[j]
    lower, median, upper = (law.quantile(level) for level in (0.05, 0.5, 0.95))
    places, shown = median.argsort(kind="stable").argsort() + 1, y[:MOST_INTERVALS]
    inside = (lower <= shown) & (shown <= upper)
    ax.vlines(places, lower, upper, color="#c4cad3", linewidth=1.5, label="90% interval")
    ax.plot(np.sort(places), np.sort(median), color="#6699CC", linewidth=1, label="median")
    for rows, shade, name in [(inside, INK, "inside"), (~inside, ACCENT, "outside")]:
        ax.scatter(places[rows], shown[rows], 7, shade, linewidths=0, zorder=3, label=name)
    remark = "held-out rows" + f": {len(shown)} at random" * (len(shown) < len(y))
    figures.label(ax, "Intervals", "rank of the median", fit.responses[j], remark)
    figures.legend(ax, loc="upper left")


def _importance(fit: Fitted, ax: Axes, _: int) -> None:
    table = fit.importance.head(MOST_BARS)
    places = np.arange(len(table))
    ax.barh(places, table["rise"], 0.6, xerr=2 * table["std_error"], color="#6699CC", ecolor=INK)
    ax.set_yticks(places, [figures.brief(name, 24) for name in table.index])
    ax.set_ylim(max(len(table), 4) - 0.5, -0.5)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    remark = "held-out rows; ± 2 standard errors"
    remark += f"; the first {len(table)} of {len(fit.importance)}" * (
        len(table) < len(fit.importance)
    )
    figures.label(ax, "Importance", "rise in log-loss if shuffled", "", remark)
