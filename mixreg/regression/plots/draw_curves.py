"""Plots of a mixture along one covariate. Lines have a row per component."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, PowerNorm, to_rgba_array
from matplotlib.patheffects import withStroke

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.results.figures import ACCENT, INK, brief, colour, legend

MOST_LEVEL_NAMES, LEVEL_REACH, WIDEST_LINEAR = 25, 0.38, 30
_SHADES = LinearSegmentedColormap.from_list("density", ["white", "#7d8794"])


class Axis(NamedTuple):
    """Where the lines are evaluated, and the levels that stand there if it is a factor."""

    grid: Floats
    levels: Sequence[Any] | None


class Points(NamedTuple):
    """Rows of data with their components, counted from 0. A censored row has a side of -1 or 1."""

    x: Floats
    y: Floats
    component: Ints
    side: Floats | None = None

    def take(self, rows: Bools) -> "Points":
        """Return these rows."""
        return Points._make(part if part is None else part[rows] for part in self)


def scatter(ax: Axes, points: Points, shade: str | None = None, scale: float = 1.0) -> None:
    """Draw rows in their components' colours, the smaller and fainter the more there are."""
    crowd = np.log10(max(1, len(points.x)))
    size, alpha = (np.interp(crowd, [2, 3.6], ends) for ends in ([18, 5], [0.8, 0.4]))
    palette = _colours(points.component.max() + 1)
    sides = np.zeros(len(points.x)) if points.side is None else points.side
    for side in np.unique(sides):
        x, y, component, _ = points.take(sides == side)
        colours: Any = palette[component] if shade is None else shade
        if side:
            hollow: dict[str, Any] = {"facecolors": "none", "edgecolors": colours, "alpha": alpha}
            ax.scatter(x, y, 1.5 * scale * size, marker="^" if side > 0 else "v", lw=0.6, **hollow)
        else:
            ax.scatter(x, y, scale * size, colours, alpha=alpha, linewidths=0)


def bands(ax: Axes, axis: Axis, figures: Floats) -> None:
    """Draw each component's mean with its band, given (x, component, figure)."""
    halo = [withStroke(linewidth=3.8, foreground="white")]
    for k, (mean, _, low, high) in enumerate(figures.transpose(1, 2, 0)):
        style: dict[str, Any] = {"color": colour(k), "zorder": 3}
        ax.fill_between(axis.grid, low, high, alpha=0.3, linewidth=0, **style)
        marker = "o" if axis.levels else ""
        ax.plot(axis.grid, mean, marker=marker, linewidth=2.2, path_effects=halo, **style)
    _name_levels(ax, axis)


def log_scale(ax: Axes, y: Floats) -> None:
    """Give amounts a log axis if they span orders of magnitude, with a place for any zeros."""
    low, high = np.quantile(y[y > 0], [0.02, 0.98])
    if high < WIDEST_LINEAR * low:
        return
    if (y > 0).all():
        ax.set_yscale("log")
    else:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(low)), linscale=0.4)
    ax.yaxis.set_major_formatter("{x:g}")


def component_legend(ax: Axes, names: Sequence[object]) -> None:
    """Name the components' colours, beside the plot."""
    if len(names) == 1:
        return
    for k, name in enumerate(names):
        ax.plot([], [], color=colour(k), linewidth=3, label=brief(name, 24))
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    sizes: dict[str, Any] = {"fontsize": 8, "title_fontsize": 8, "handlelength": 1}
    ax.legend(title="comp.", ncols=-(-len(names) // 12), borderaxespad=0.1, **place, **sizes)


def components(ax: Axes, axis: Axis, lines: Floats, weights: Floats, points: Points) -> None:
    """Draw the rows, and each component's line faded by its weight."""
    scatter(ax, _pull_in(ax, points) if ax.get_yscale() == "linear" else points)
    strokes = [("white", 4.2)] if len(points.x) > 300 else []
    # A line may run far from the data where it has no weight, so it does not set the limits.
    ax.update_datalim(
        np.column_stack([np.tile(axis.grid, len(lines)), lines.ravel()])[weights.ravel() > 0.3]
    )
    ax.autoscale_view()
    for k, (line, weight) in enumerate(zip(lines, weights, strict=True)):
        strength = np.sqrt(weight if axis.levels else (weight[1:] + weight[:-1]) / 2).clip(0, 1)
        for shade, width in [*strokes, (colour(k), 2.4)]:
            shades = np.repeat(to_rgba_array(shade), len(strength), axis=0)
            shades[:, 3] = strength
            # Antialiasing would show the seams between the pieces.
            pieces = LineCollection(
                _segments(axis, line), colors=shades, linewidths=width, antialiased=False
            )
            ax.add_collection(pieces, autolim=False)
    _name_levels(ax, axis)


def mixing_weights(
    ax: Axes, axis: Axis, weights: Floats, binned: tuple[Floats, Floats] | None
) -> None:
    """Draw each component's weight, and any `binned` estimates of it as dots."""
    width = 2 * LEVEL_REACH / len(weights)
    for k, weight in enumerate(weights):
        shift = (k + 0.5) * width - LEVEL_REACH if axis.levels else 0.0
        if axis.levels:
            ax.bar(axis.grid + shift, weight, width, color=colour(k))
        else:
            ax.plot(axis.grid, weight, color=colour(k), linewidth=2)
        if binned is not None:
            ax.plot(
                binned[0] + shift,
                binned[1][k],
                "o",
                color=colour(k),
                markersize=4,
                mec=INK if axis.levels else "white",
                mew=0.5,
            )
    ax.set_ylim(-0.02, 1.02)
    _name_levels(ax, axis)


def density(
    ax: Axes, axis: Axis, ys: Floats, heights: Floats, bands: Floats, points: Points | None
) -> None:
    """Shade densities (y, x), and draw the five quantiles 5, 25, 50, 75 and 95%."""
    # Each x has its own scale, so that a wide distribution shows as well as a narrow one.
    relative = heights / heights.max(axis=0).clip(1e-300)
    shading: dict[str, Any] = {"cmap": _SHADES, "norm": PowerNorm(0.6, 0, 1), "rasterized": True}
    scale = ax.yaxis.get_transform()
    edges = scale.inverted().transform(_edges(scale.transform(ys)))
    ax.pcolormesh(_edges(axis.grid), edges, relative, **shading)
    if points is not None:
        scatter(ax, points, INK, 0.35)
    styles = {"median": ([2], "-", 1.6), "50%": ([1, 3], "--", 1.0), "90%": ([0, 4], ":", 1.3)}
    for name, (which, dashes, width) in styles.items():
        paths = [
            p
            for at in which
            for p in (_segments(axis, bands[at]) if axis.levels else [np.c_[axis.grid, bands[at]]])
        ]
        ax.add_collection(
            LineCollection(paths, colors=ACCENT, linestyles=dashes, linewidths=width, label=name)
        )
    ax.set_ylim(min(edges[0], bands.min()), edges[-1])
    _name_levels(ax, axis)
    legend(ax)


def histogram(
    ax: Axes, y: Floats, ys: Floats, curves: Floats, marks: Mapping[float, float], discrete: bool
) -> None:
    """Draw a response's histogram with the components' weighted densities, and some quantiles."""
    bins = int(np.clip(2 * len(y) ** (1 / 3), 10, 60))
    edges = np.linspace(ys[0], ys[-1], bins + 1)
    if discrete:
        step = np.ceil((ys[-1] - ys[0] + 1) / max(bins, 30))
        edges = np.arange(ys[0] - 0.5, ys[-1] + step, step)
    heights = np.histogram(y, edges)[0] / (len(y) * np.diff(edges))
    ax.stairs(heights, edges, fill=True, color="#dddddd")
    marker = "." if discrete and len(ys) < 60 else ""
    for k, curve in enumerate(curves):
        ax.plot(ys, curve, color=colour(k), marker=marker)
    ax.plot(ys, curves.sum(axis=0), "--", color=INK, linewidth=1)
    for level, quantile in marks.items():
        ax.axvline(quantile, color=ACCENT, linestyle=":")
        halo = [withStroke(linewidth=2, foreground="white")]
        ax.text(
            quantile,
            0.95,
            f" {level:.0%}",
            fontsize=8,
            color=ACCENT,
            transform=ax.get_xaxis_transform(),
            path_effects=halo,
        )


def _pull_in(ax: Axes, points: Points) -> Points:
    """Mark the few rows that would flatten the plot at its edge, and return the others."""
    rising = np.sort(points.y[np.isfinite(points.y)])
    few = 1 + len(rising) // 100
    low, high = rising[[few, -few - 1]] if len(rising) > 20 else (-np.inf, np.inf)
    reach = (high - low) or np.inf
    is_far = (points.y < low - reach) | (points.y > high + reach)
    near = points.y[~is_far]
    sides = {
        "v": (points.y < low, np.nanmin(near) - reach / 10),
        "^": (points.y > high, np.nanmax(near) + reach / 10),
    }
    for marker, (side, edge) in sides.items():
        if len(xs := points.x[is_far & side]):
            ax.plot(xs, np.full(len(xs), edge), marker, color=INK, markersize=5)
            ax.annotate(
                "off the scale",
                (xs.min(), edge),
                fontsize=7,
                va="center",
                xytext=(0, 7 if marker == "^" else -7),
                textcoords="offset points",
            )
    return points.take(~is_far)


def _colours(K: int) -> Floats:
    return to_rgba_array([colour(k) for k in range(K)])


def _segments(axis: Axis, line: Floats) -> list[Floats]:
    at = np.column_stack([axis.grid, line])
    reach = np.array([LEVEL_REACH, 0])
    return list(np.stack([at - reach, at + reach] if axis.levels else [at[:-1], at[1:]], axis=1))


def _edges(centres: Floats) -> Floats:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    middles = (centres[1:] + centres[:-1]) / 2
    return np.r_[2 * centres[0] - middles[0], middles, 2 * centres[-1] - middles[-1]]


def _name_levels(ax: Axes, axis: Axis) -> None:
    if axis.levels:
        step = -(-len(axis.levels) // MOST_LEVEL_NAMES)
        names = [brief(level, 18) for level in axis.levels[::step]]
        is_crowded = len(names) * max(map(len, names)) > 40
        turned: dict[str, Any] = (
            {"rotation": 45, "ha": "right", "fontsize": 8} if is_crowded else {}
        )
        ax.set_xticks(axis.grid[::step], names, **turned)
        ax.set_xlim(-0.5, len(axis.levels) - 0.5)
