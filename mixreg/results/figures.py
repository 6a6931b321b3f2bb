"""What all plots share: the colours, the axes' look, and the layout of several in a panel."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

Draw = Callable[..., Any]
"""Draws one plot on the Axes that is its first argument."""

PLOT_SIZE = (5.2, 3.7)
INK, MUTED = "#222222", "#8a8a8a"
ACCENT = "#BB5566"
LONGEST_LABEL = 44
# Okabe and Ito's colours, then Paul Tol's muted ones: both are safe for colour-blind readers.
_COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#999933",
    "#882255", "#44AA99", "#F0E442", "#AA4499", "#117733", "#DDCC77", "#88CCEE", "#CC6677",
    "#661100", "#6699CC", "#555555", "#BBBBBB",
)  # fmt: skip
# Curves that are not components keep clear of the components' first colours.
_SERIES_COLOURS = (INK, "#6699CC", "#997700", MUTED, "#004488", "#994455")
_MARKERS, _DASHES = "osD^vP*", ("-", "--", "-.", ":")


def colour(component: int) -> str:
    """Return the colour of a component or class, counted from 0."""
    return _COLOURS[component % len(_COLOURS)]


def literal(text: object) -> str:
    """Return a user's text in a form that matplotlib shows as typed, in a label or a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def brief(text: object, most: int = LONGEST_LABEL) -> str:
    """Return a user's text as `literal` does, without its middle if it would crowd the plot."""
    words = " ".join(str(text).split())
    if len(words) > most:
        words = f"{words[: most // 2]}…{words[-(most // 2) + 1 :]}"
    return literal(words)


def series(place: int, **changes: Any) -> dict[str, Any]:
    """Return the style of one of several curves, which differ in black and white too."""
    return {
        "color": _SERIES_COLOURS[place % len(_SERIES_COLOURS)],
        "marker": _MARKERS[place % len(_MARKERS)],
        "linestyle": _DASHES[place % len(_DASHES)],
        "markersize": 3.5,
        "linewidth": 1.2,
    } | changes


def label(ax: Axes, title: str, x: str = "", y: str = "", remark: str = "") -> None:
    """Name a plot and its axes. The remark stands in small type under the title."""
    ax.set_title(title, loc="left", fontsize=11, pad=16 if remark else 6)
    ax.set_xlabel(brief(x, 60))
    ax.set_ylabel(brief(y))
    if remark:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        note = ax.annotate(brief(remark, 70), (0, 1), (0, 5), fontsize=8, color="#555555", **place)
        note.set_in_layout(False)


def legend(ax: Axes, title: str | None = None, loc: Any = "best") -> None:
    """Add a legend if anything is labelled, beside the plot if it is long."""
    entries = len(ax.get_legend_handles_labels()[1])
    style: dict[str, Any] = {"title": title, "fontsize": 8, "title_fontsize": 8, "loc": loc}
    if entries > 7:
        style |= {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": -(-entries // 20)}
    if entries:
        ax.legend(edgecolor="none", framealpha=0.75, labelspacing=0.3, **style)


def whole_ticks(ax: Axes) -> None:
    """Mark only whole numbers on the horizontal axis."""
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def say(ax: Axes, title: str, reason: str) -> None:
    """Give the reason why there is nothing to draw."""
    label(ax, title)
    words = textwrap.fill(reason, 48)
    ax.text(0.5, 0.5, words, ha="center", va="center", color="#555555", transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])


def draw_on(ax: Axes, draw: Draw, **options: Any) -> Axes:
    """Draw one plot, in the package's plain style."""
    ax.spines[["top", "right"]].set_visible(False)
    draw(ax, **options)
    return ax


class _ShownOnce(Figure):
    # Jupyter shows a cell's value, and then every figure that pyplot still has open.
    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        from matplotlib import pyplot

        if "inline" in pyplot.get_backend():
            pyplot.close(self)
        return {}


def panel(draws: Sequence[Draw], *, managed: bool = True, **options: Any) -> Figure:
    """Draw plots two abreast on a new figure, which pyplot knows of only if it is `managed`."""
    columns = min(2, len(draws))
    rows = -(-len(draws) // columns)
    settings: dict[str, Any] = {
        "figsize": (PLOT_SIZE[0] * columns, PLOT_SIZE[1] * rows),
        "layout": "constrained",
    }
    if managed:
        from matplotlib import pyplot

        figure = pyplot.figure(FigureClass=_ShownOnce, **settings)
    else:
        figure = Figure(**settings)
    try:
        for place, draw in enumerate(draws, 1):
            draw_on(figure.add_subplot(rows, columns, place), draw, **options)
    except BaseException:
        if managed:
            pyplot.close(figure)
        raise
    return figure
