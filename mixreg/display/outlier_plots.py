"""Plots of outlier scores, from plain arrays."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.display.ratio_plots import MOST_POINTS, TRAIN, log_axis, thinned
from mixreg.results.figures import ACCENT, INK, MUTED, brief, label, legend


def _marked(ax: Axes, x: np.ndarray, y: Floats, flags: Bools) -> None:
    for chosen, name, style in (~flags, "not flagged", "."), (flags, "flagged", "x"):
        rows = np.flatnonzero(chosen)[thinned(chosen.sum())]
        shade = ACCENT if name == "flagged" else TRAIN
        if rows.size:
            ax.plot(x[rows], y[rows], style, color=shade, markersize=5, label=name)


def _score_axis(ax: Axes, side: str, scores: Floats, usual: Floats) -> None:
    # Far from every kernel a score grows with the squared distance, and would crush the rest.
    reach = max(np.abs(np.quantile(usual, [0.05, 0.95])).max(), 1.0)
    if scores.max() > 20 * reach:
        scale = ax.set_xscale if side == "x" else ax.set_yscale
        scale("symlog", linthresh=10 ** np.ceil(np.log10(reach)))
        ax.set(**{f"{side}lim": (min(scores.min(), usual.min()) - 0.3 * reach, 2 * scores.max())})


def scores(
    ax: Axes, values: Floats, flags: Bools, usual: Floats, named: dict[int, str], remark: str
) -> None:
    """Draw each candidate's score in their order, and name a few by their positions."""
    _marked(ax, np.arange(len(values)), values, flags)
    ax.axhline(np.quantile(usual, 0.95), color=MUTED, linewidth=1, linestyle="--")
    ax.lines[-1].set_label("95% of the reference")
    for at, name in named.items():
        ax.plot(at, values[at], ".", color=ACCENT if flags[at] else TRAIN, markersize=1)
        side = "right" if at > 0.8 * len(values) else "left"
        ax.annotate(f" {brief(name, 16)} ", (at, values[at]), va="bottom", ha=side, fontsize=7)
    ax.margins(y=0.1)
    _score_axis(ax, "y", values, usual)
    label(ax, "Scores", "candidate, in order", "score", remark)
    legend(ax)


def pvalues(ax: Axes, ordered: Floats, flags: Bools, fdr: float, least: float) -> None:
    """Draw rising p-values against their rank, with Benjamini and Hochberg's line."""
    count = len(ordered)
    ranks: Ints = np.unique(np.geomspace(1, count, MOST_POINTS).round().astype(int))
    _marked(ax, ranks, ordered[ranks - 1], flags[ranks - 1])
    ends = np.array([0.8, 1.2 * count])
    ax.plot(ends, fdr * ends / count, color=INK, linewidth=1, label=f"rate {100 * fdr:g}%")
    ax.plot(ends, ends / (count + 1), ":", color=MUTED, label="if none is an outlier")
    ax.axhline(least, color=MUTED, linewidth=0.8, linestyle="--", label="least possible")
    for side in "xy":
        log_axis(ax, side)
    label(ax, "P-values", "rank", "p-value", "Flagged: all up to the last point under the line")
    legend(ax, loc="lower right")


def tails(ax: Axes, candidates: Floats, reference: Floats) -> None:
    """Draw the share of each sample's rising scores that lie at or above each value."""
    for values, name, shade in (reference, "reference", MUTED), (candidates, "candidates", TRAIN):
        above = np.unique(np.geomspace(1, len(values), MOST_POINTS).round().astype(int))[::-1]
        ax.step(values[-above], above / len(values), where="pre", color=shade, label=name)
    log_axis(ax, "y")
    _score_axis(ax, "x", np.append(candidates, reference[-1]), reference)
    label(ax, "Tails", "score", "share at least this high", "Outliers lift the candidates' tail")
    legend(ax)


def features(
    ax: Axes, names: Sequence[str], reference: Floats, candidates: Floats, flags: Bools
) -> None:
    """Draw both samples by two columns."""
    shown = reference[thinned(len(reference))]
    ax.plot(*shown.T, ".", color="#cccccc", markersize=5, label="reference")
    _marked(ax, candidates[:, 0], candidates[:, 1], flags)
    label(ax, "Candidates and reference", *names)
    legend(ax)


def strips(ax: Axes, name: str, reference: Floats, candidates: Floats, flags: Bools) -> None:
    """Draw both samples by their one feature, in two jittered strips."""
    jitter = np.random.default_rng(0).uniform
    rows = [
        np.column_stack([values, level + jitter(-0.3, 0.3, len(values))])
        for level, values in enumerate([reference, candidates])
    ]
    features(ax, [name, ""], rows[0], rows[1], flags)
    ax.set_yticks([0, 1], ["reference", "candidates"])
