"""The plots of a fit along a covariate: its components, its weights and its density."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.families.family import POSITIVE
from mixreg.mixture.inference import goodness
from mixreg.mixture.sample import Sample
from mixreg.regression.fitted import Fitted
from mixreg.regression.inference.bands import Means
from mixreg.regression.plots import draw_curves
from mixreg.regression.plots.draw_curves import Axis, Points
from mixreg.regression.plots.rows import PlottedRows
from mixreg.regression.plots.transect import Transect
from mixreg.results import figures

BAND_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
DENSITY_POINTS = 300


def data(rows: PlottedRows, ax: Axes, x: str | None, response: int, at: Any) -> None:
    """Draw the rows with each component's regression."""
    fit, transect = rows.fit, Transect.of(rows.fit, x, at)
    if not transect.name:
        return _marginal(rows, ax, transect, response, "Data and components", [])
    along, variant = transect.sample(transect.grid), fit.variant
    weights = fit.mixture.mixing_weights(along).T
    if transect.held_among(variant.gate.columns):
        # The points come from all values of the weights' other covariates, so the fading must too.
        priors = fit.mixture.mixing_weights(replace(rows.bulk, groups=None)).T
        middles, means = goodness.binned_means(
            _bulk_x(rows, transect), priors, bool(transect.levels)
        )
        weights = np.array([np.interp(transect.grid, middles, line) for line in means])
    # The noise has a mean, but no line.
    drawn = len(weights) - (fit.mixture.fixed.box is not None)
    lines, points = (
        fit.mixture.component_means(along)[:drawn, response],
        _points(rows, transect, response),
    )
    _scale(rows, ax)
    draw_curves.components(ax, _axis(transect), lines, weights[:drawn], points)
    draw_curves.component_legend(ax, fit.names)
    held = transect.held_among(variant.mean.columns)
    marks = "triangles: censored" * fit.model.censored
    remark = _remark(rows.thinning, marks, held and f"adjusted to {held}")
    figures.label(ax, "Data and components", transect.name, y_name(rows, response), remark)


def means(rows: PlottedRows, ax: Axes, x: str | None, response: int, at: Any) -> None:
    """Draw each regression's mean with its 95% band, over a rug of the rows."""
    fit, transect = rows.fit, Transect.of(rows.fit, x, at)
    if not transect.name:
        return figures.say(ax, "Curves", "The model has no covariate.")
    found, axis = bands_along(fit, transect, response), _axis(transect)
    draw_curves.bands(ax, axis, found)
    # A band may run off where its component has no rows.
    positions = transect.positions(rows.in_data(rows.points))
    ends = [
        found[np.searchsorted(axis.grid, positions[rows.labels == k]).clip(max=len(found) - 1), k]
        for k in range(fit.K)
    ]
    if np.ptp(seen := (shown := np.vstack(ends)[:, [0, 2, 3]])[np.isfinite(shown)]) > 0:
        ax.set_ylim(seen.min() - 0.1 * np.ptp(seen), seen.max() + 0.05 * np.ptp(seen))
    if not transect.levels:
        shades = [figures.colour(k) for k in rows.labels]
        ax.vlines(positions, 0, 0.025, shades, lw=0.5, transform=ax.get_xaxis_transform())
    draw_curves.component_legend(ax, fit.names[: fit.K])
    held = transect.held_among(fit.variant.mean.columns)
    remark = _remark("95% bands", held and f"at {held}")
    figures.label(ax, "Curves", transect.name, y_name(rows, response), remark)


def bands_along(fit: Fitted, transect: Transect, response: int) -> Floats:
    """Return the regressions' means, errors and limits, by position and component."""
    answer = Means(list(range(fit.K)), fit.estimates)
    return answer(fit.mixture, transect.sample(transect.grid))[:, :, response]


def weights(rows: PlottedRows, ax: Axes, x: str | None, at: Any) -> None:
    """Draw the mixing weights, with the mean posteriors in bins as a check of their form."""
    fit, transect = rows.fit, Transect.of(rows.fit, x, at, of_weights=True)
    held, binned = transect.held_among(fit.variant.gate.columns), None
    if transect.name and not held and len(fit.names) > 1:
        # Along a covariate that changes within groups, no group has a place of its own.
        units = rows.bulk.unit_starts if fit.variant.gate.columns else slice(None)
        binned = goodness.binned_means(
            _bulk_x(rows, transect)[units], rows.posteriors[:, units], bool(transect.levels)
        )
    lines = fit.mixture.mixing_weights(transect.sample(transect.grid)).T
    draw_curves.mixing_weights(ax, _axis(transect), lines, binned)
    draw_curves.component_legend(ax, fit.names)
    unit = "groups" if fit.model.grouped and fit.variant.gate.columns else "rows"
    dots = f"dots: mean posteriors of the {unit} nearby"
    remark = f"at {held}" if held else dots if binned else ""
    figures.label(ax, "Mixing weights", transect.name, "weight", remark)


def density(rows: PlottedRows, ax: Axes, x: str | None, response: int, at: Any) -> None:
    """Draw the conditional density as shading, with its quantiles."""
    fit, transect = rows.fit, Transect.of(rows.fit, x, at)
    if not transect.name:
        return _marginal(rows, ax, transect, response, "Density", [0.05, 0.5, 0.95])
    trials = _typical_trials(rows)
    conditional = Conditional.of(fit.mixture, transect.sample(transect.grid, trials), response)
    ys = response_grid(conditional)
    _scale(rows, ax)
    if is_log := ax.get_yscale() != "linear":
        ys = np.geomspace(
            np.quantile(fit.sample.y[fit.sample.y > 0], 0.002), ys[-1], DENSITY_POINTS
        )
    shading = conditional.density(np.repeat(ys[:, None], len(transect.grid), axis=1))
    shading *= ys[:, None] if is_log else 1.0
    bands = np.array([conditional.quantile(level) for level in BAND_LEVELS])
    variant = fit.variant
    # Rows with other weights, or with other means under a link, cannot be moved onto this density.
    is_shifted = fit.model.family.is_elliptical and not variant.spread
    apart = variant.gate.columns if is_shifted else variant.columns
    points = None if transect.held_among(apart) else _points(rows, transect, response)
    draw_curves.density(ax, _axis(transect), ys / trials, shading, bands / trials, points)
    held = transect.held_among(variant.columns)
    remark = _remark(held and f"at {held}", f"of {trials:g} trials" if trials > 1 else "")
    figures.label(ax, "Conditional density", transect.name, y_name(rows, response), remark)


def responses(rows: PlottedRows, ax: Axes, response: int) -> None:
    """Draw one response against the next."""
    names, y = rows.fit.responses, rows.point_sample.y
    other = (response + 1) % len(names)
    draw_curves.scatter(ax, Points(y[response], y[other], rows.labels))
    draw_curves.component_legend(ax, rows.fit.names)
    figures.label(ax, "Responses", names[response], names[other], rows.thinning)


def _marginal(
    rows: PlottedRows, ax: Axes, transect: Transect, response: int, title: str, levels: list[float]
) -> None:
    # With no covariate there is one distribution, unless offsets or trials vary between the rows.
    fit, bulk = rows.fit, replace(rows.bulk, groups=None)
    some = bulk.take(rows.rng().permutation(len(bulk))[:200])
    conditional = Conditional.of(fit.mixture, some, response)
    ys = response_grid(conditional)
    parts = conditional.densities(ys[:, None])
    curves = (parts * conditional.weights).mean(axis=2).T
    is_one = not transect.held and (bulk.trials is None or np.ptp(bulk.trials) == 0)
    marks = {level: conditional.quantile(level)[0] for level in levels if is_one}
    draw_curves.histogram(
        ax, bulk.y[response], ys, curves, marks, conditional.family.support.is_discrete
    )
    draw_curves.component_legend(ax, fit.names)
    figures.label(ax, title, fit.responses[response], "density")


def response_grid(conditional: Conditional) -> Floats:
    """Return the responses at which to draw some laws."""
    low, high = conditional.quantile(0.01).min(), conditional.quantile(0.99).max()
    margin = 0.12 * (high - low)
    ys = np.linspace(low - margin, high + margin, DENSITY_POINTS)
    if not conditional.family.support.is_discrete:
        return ys[conditional.family.support.holds(ys)]
    most = conditional.marginals.trials.max() if conditional.family.has_trials else np.inf
    return np.unique(ys.round().clip(0, most))


def adjusted(
    fit: Fitted, transect: Transect, sample: Sample, labels: Ints, x: Floats, response: int
) -> Floats:
    """Return the responses, each moved with its component's predictor to the held values."""
    y = sample.y[response]
    if sample.trials is not None:
        y = y / np.where(sample.trials > 0, sample.trials, np.nan)
    if not transect.held_among(fit.variant.mean.columns):
        return y
    at = labels.clip(max=fit.K - 1), np.arange(len(x))
    own, held = (
        fit.mixture.marginals(each, response).predictor[at] for each in (sample, transect.sample(x))
    )
    with np.errstate(divide="ignore", over="ignore"):  # a count of 0 stays 0
        moved = fit.family.link.inverse(fit.family.link.forward(y) + held - own)
    # A row at a limit, or one of a fixed component, has no residual to move by.
    is_free = True if sample.bounds is None else sample.censoring == 0
    moved = moved if sample.bounds is None else moved.clip(*sample.bounds)
    return np.where((labels < fit.K) & is_free, moved, y)


def _points(rows: PlottedRows, transect: Transect, response: int) -> Points:
    x, labels = transect.positions(rows.in_data(rows.points)), rows.labels
    y = adjusted(rows.fit, transect, rows.point_sample, labels, x, response)
    if transect.levels:
        x = x + rows.rng(1).uniform(-0.25, 0.25, len(x))
    return Points(x, y, labels, rows.point_sample.censoring if rows.fit.model.censored else None)


def _scale(rows: PlottedRows, ax: Axes) -> None:
    if rows.fit.family.support is POSITIVE:
        draw_curves.log_scale(ax, rows.point_sample.y[0])


def _typical_trials(rows: PlottedRows) -> float:
    trials = rows.point_sample.trials
    return 1.0 if trials is None else max(1.0, float(np.quantile(trials, 0.5, method="lower")))


def _bulk_x(rows: PlottedRows, transect: Transect) -> Floats:
    return transect.positions(rows.in_data(rows.bulk_rows))


def _axis(transect: Transect) -> Axis:
    return Axis(transect.grid, transect.levels if transect.name else [""])


def y_name(rows: PlottedRows, response: int) -> str:
    """Return the name of the vertical axis."""
    name = rows.fit.responses[response]
    return f"{name}, as a proportion" if rows.fit.family.has_trials else name


def _remark(*parts: str) -> str:
    return "; ".join(filter(None, parts))
