"""The plot of a fit with groups: each group's rows joined, under its component's curve."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from mixreg.core.arrays import Ints
from mixreg.core.errors import MixregError
from mixreg.formula.tokens import COLUMN, alias
from mixreg.regression.fitted import Fitted
from mixreg.regression.plots import curves, draw_curves
from mixreg.regression.plots.rows import MOST_POINTS, PlottedRows
from mixreg.regression.plots.transect import Transect
from mixreg.results import figures
from mixreg.results.numbers import count

MOST_GROUPS = 300
TITLE = "Trajectories"


def time_of(fit: Fitted) -> str | None:
    """Return the first covariate that changes within groups, with numbers before factors."""
    if (groups := fit.sample.groups) is None:
        return None
    continues, changing = np.diff(groups) == 0, {}
    for name in fit.variant.mean.columns:
        values = fit.data.rows.clean[alias(COLUMN, name)]
        is_factor = values.dtype == "category"
        line = (values.cat.codes if is_factor else values).to_numpy()[fit.data.order]
        if np.diff(line)[continues].any():
            changing[name] = is_factor
    return min(changing, key=changing.__getitem__, default=None)


def trajectories(rows: PlottedRows, ax: Axes, x: str | None, response: int, at: Any) -> None:
    """Draw the groups in their likeliest component's colour, with its mean and its 95% band."""
    fit, sample = rows.fit, rows.fit.sample
    if sample.groups is None:
        raise MixregError("plot('trajectories') joins the rows of each group. Fit with groups=.")
    if (x := x or time_of(fit)) is None:
        return figures.say(ax, TITLE, "No covariate changes within a group.")
    transect, starts = Transect.of(fit, x, at), sample.unit_starts
    labels = fit.mixture.posterior(sample).argmax(axis=1)
    units = _drawn_units(rows)
    drawn = np.flatnonzero(np.isin(sample.groups, units))
    xs = transect.positions(rows.in_data(drawn))
    ys = curves.adjusted(fit, transect, sample.take(drawn), labels[drawn], xs, response)
    order = np.lexsort([xs, sample.groups[drawn]])
    paths = np.split(np.c_[xs, ys][order], np.flatnonzero(np.diff(sample.groups[drawn])) + 1)
    shades = [figures.colour(k) for k in labels[starts[units]]]
    alpha = np.interp(np.log10(len(units)), [1, 2.5], [0.55, 0.2])
    shuffled = rows.rng(2).permutation(len(units))  # so that no component covers another
    ax.add_collection(
        LineCollection(
            [paths[i] for i in shuffled],
            colors=[shades[i] for i in shuffled],
            linewidths=0.7,
            alpha=alpha,
        )
    )
    for path, shade in zip(paths, shades, strict=True):
        if np.ptp(path[:, 0]) == 0:
            ax.plot(*path.T, ".", color=shade, alpha=alpha, markersize=3)
    ax.autoscale_view()
    ax.set_ylim(ax.get_ylim())  # a band may be far wider than the data

    axis = draw_curves.Axis(transect.grid, transect.levels)
    draw_curves.bands(ax, axis, curves.bands_along(fit, transect, response))
    sizes = np.bincount(labels[starts], sample.row_weights[starts], len(fit.names))
    sizes *= fit.analysis.n_units / sizes.sum()
    names = [f"{name} ({size:,.0f})" for name, size in zip(fit.names, sizes, strict=True)]
    draw_curves.component_legend(ax, names if fit.prepared.remote is None else fit.names)
    shown, held = count(fit.totals.units), transect.held_among(fit.variant.mean.columns)
    shown = f"{count(len(units))} of {shown}" if len(units) < fit.totals.units else shown
    remark = f"{shown} groups; 95% bands" + (held and f"; adjusted to {held}")
    figures.label(ax, TITLE, transect.name, curves.y_name(rows, response), remark)


def _drawn_units(rows: PlottedRows) -> Ints:
    sample = rows.fit.sample
    starts = sample.unit_starts
    units = rows.rng().permutation(np.flatnonzero(sample.row_weights[starts]))[:MOST_GROUPS]
    fits = np.diff(starts, append=len(sample))[units].cumsum() <= 5 * MOST_POINTS
    return np.sort(units[: max(1, fits.sum())])
