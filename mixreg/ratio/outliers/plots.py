"""The plots and the report of `outliers`."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.ratio.drawing import MOST_POINTS, TRAIN, log_axis, plainly, thinned
from mixreg.ratio.outliers import blame, summary
from mixreg.ratio.outliers.fitted import DEFAULT_FDR, FittedOutliers
from mixreg.results.figures import ACCENT, INK, MUTED, Draw, brief, label, legend
from mixreg.results.report import Section
from mixreg.results.summary import note_blocks

CAPTIONS = {
    "scores": "Each candidate's score. Higher is more outlying.",
    "pvalues": "The sorted p-values, and the line that sets the false discovery rate.",
    "distribution": "Without outliers the two curves would agree.",
    "features": "The rows, by the features in which the highest scores stand out most.",
}


def plots(found: FittedOutliers) -> dict[str, Draw]:
    """Return the plots by their kinds."""
    pairs = zip(CAPTIONS, (_scores, _pvalues, _distribution, _features), strict=True)
    draws: dict[str, Draw] = {kind: partial(draw, found) for kind, draw in pairs}
    return plainly(draws if len(found.fit.scores) else {"distribution": draws["distribution"]})


def sections(found: FittedOutliers) -> list[Section]:
    """Return the parts of the report."""
    listed = int(np.clip(found.fit.flag(DEFAULT_FDR).sum() + 5, 10, 100))
    notes = note_blocks(summary.notes(found, DEFAULT_FDR))
    return [
        Section("Screening", [*summary.description(found, DEFAULT_FDR), *notes]),
        Section("Scores", plots={CAPTIONS[kind]: draw for kind, draw in plots(found).items()}),
        Section("The most outlying candidates", summary.highest(found, listed)),
    ][: 3 if len(found.fit.scores) else 2]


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


def _scores(found: FittedOutliers, ax: Axes, fdr: float = DEFAULT_FDR) -> None:
    values, flags, usual = found.fit.scores, found.fit.flag(fdr), found.fit.calibration
    _marked(ax, np.arange(len(values)), values, flags)
    ax.axhline(np.quantile(usual, 0.95), color=MUTED, linewidth=1, linestyle="--")
    ax.lines[-1].set_label("95% of the reference")
    named: list[int] = []
    for at, name in zip(found.ranking[:3], blame.top(found, 3).index, strict=True):
        near = np.abs(np.subtract(named, at)) < len(values) / 5
        if (near & (np.abs(values[named] - values[at]) < np.ptp(values) / 20)).any():
            continue  # the labels would overlap
        named.append(at)
        ax.plot(at, values[at], ".", color=ACCENT if flags[at] else TRAIN, markersize=1)
        side = "right" if at > 0.8 * len(values) else "left"
        ax.annotate(f" {brief(name, 16)} ", (at, values[at]), va="bottom", ha=side, fontsize=7)
    ax.margins(y=0.1)
    _score_axis(ax, "y", values, usual)
    remark = (
        f"{flags.sum():,} of {len(flags):,} flagged at a false discovery rate of {100 * fdr:g}%"
    )
    label(ax, "Scores", "candidate, in order", "score", remark)
    legend(ax)


def _pvalues(found: FittedOutliers, ax: Axes, fdr: float = DEFAULT_FDR) -> None:
    fit, least = found.fit, found.fit.least_pvalue
    ordered, flags = fit.pvalues[found.ranking], fit.flag(fdr)[found.ranking]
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


def _distribution(found: FittedOutliers, ax: Axes, fdr: float = DEFAULT_FDR) -> None:
    candidates, reference = np.sort(found.fit.scores), found.fit.calibration
    for values, name, shade in (reference, "reference", MUTED), (candidates, "candidates", TRAIN):
        if not len(values):
            continue
        above = np.unique(np.geomspace(1, len(values), MOST_POINTS).round().astype(int))[::-1]
        ax.step(values[-above], above / len(values), where="pre", color=shade, label=name)
    log_axis(ax, "y")
    _score_axis(ax, "x", np.append(candidates, reference[-1]), reference)
    label(ax, "Tails", "score", "share at least this high", "Outliers lift the candidates' tail")
    legend(ax)


def _features(
    found: FittedOutliers,
    ax: Axes,
    fdr: float = DEFAULT_FDR,
    x: str | None = None,
    y: str | None = None,
) -> None:
    names, flags = found.features, found.fit.flag(fdr)
    samples = found.reference.matrix, found.candidates.matrix
    if len(names) == 1:
        jitter, pair = np.random.default_rng(0).uniform, [names[0], ""]
        reference, candidates = (
            np.column_stack([rows, level + jitter(-0.3, 0.3, len(rows))])
            for level, rows in enumerate(samples)
        )
        ax.set_yticks([0, 1], ["reference", "candidates"])
    else:
        worst = np.median(blame.oddness(found, found.ranking[: max(flags.sum(), 5)])[1], axis=0)
        ranked = [names[at] for at in np.argsort(-worst, kind="stable") if names[at] not in (x, y)]
        pair = [
            ranked.pop(0) if name is None else one_of(side, name, names)
            for side, name in (("x", x), ("y", y))
        ]
        reference, candidates = (rows[:, [names.index(name) for name in pair]] for rows in samples)
    shown = reference[thinned(len(reference))]
    ax.plot(*shown.T, ".", color="#cccccc", markersize=5, label="reference")
    _marked(ax, candidates[:, 0], candidates[:, 1], flags)
    label(ax, "Candidates and reference", *pair)
    legend(ax)
