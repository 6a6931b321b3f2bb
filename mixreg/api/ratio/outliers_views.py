"""The plots and the report of `outliers`."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mixreg.api.ratio.outliers_result import DEFAULT_FDR, OutliersResult
from mixreg.core.arguments import one_of
from mixreg.display import outlier_plots
from mixreg.results.figures import Draw
from mixreg.results.report import Section
from mixreg.results.summary import note_blocks

CAPTIONS = {
    "scores": "Each candidate's score. Higher is more outlying.",
    "pvalues": "The sorted p-values, and the line that sets the false discovery rate.",
    "distribution": "Without outliers the two curves would agree.",
    "features": "The rows, by the features in which the highest scores stand out most.",
}


def plots(found: OutliersResult) -> dict[str, Draw]:
    """Return the plots by their kinds."""
    draws = zip(CAPTIONS, (_scores, _pvalues, _distribution, _features), strict=True)
    return {kind: partial(draw, found) for kind, draw in draws}


def sections(found: OutliersResult) -> list[Section]:
    """Return the parts of the report."""
    listed = int(np.clip(found.fit.flag(DEFAULT_FDR).sum() + 5, 10, 100))
    return [
        Section("Screening", [*found._description(DEFAULT_FDR), *note_blocks(found.notes)]),
        Section("Scores", plots={CAPTIONS[kind]: draw for kind, draw in plots(found).items()}),
        Section("The most outlying candidates", found._table(listed)),
    ]


def _scores(found: OutliersResult, ax: Axes, fdr: float = DEFAULT_FDR) -> None:
    flags = found.fit.flag(fdr)
    named = dict(zip(found._ranking[:3], map(str, found.top(3).index), strict=True))
    remark = (
        f"{flags.sum():,} of {len(flags):,} flagged at a false discovery rate of {100 * fdr:g}%"
    )
    outlier_plots.scores(ax, found.fit.scores, flags, found.fit.calibration, named, remark)


def _pvalues(found: OutliersResult, ax: Axes, fdr: float = DEFAULT_FDR) -> None:
    fit, order = found.fit, found._ranking
    outlier_plots.pvalues(ax, fit.pvalues[order], fit.flag(fdr)[order], fdr, fit.least_pvalue)


def _distribution(found: OutliersResult, ax: Axes, fdr: float = DEFAULT_FDR) -> None:
    outlier_plots.tails(ax, np.sort(found.fit.scores), found.fit.calibration)


def _features(
    found: OutliersResult,
    ax: Axes,
    fdr: float = DEFAULT_FDR,
    x: str | None = None,
    y: str | None = None,
) -> None:
    names, flags = found.features, found.fit.flag(fdr)
    samples = found.reference.matrix, found.candidates.matrix
    if len(names) == 1:
        outlier_plots.strips(ax, names[0], samples[0][:, 0], samples[1][:, 0], flags)
        return
    deviations = np.abs(found._standardised(found._ranking[: max(flags.sum(), 5)])).mean(axis=0)
    ranked = [names[at] for at in np.argsort(-deviations, kind="stable") if names[at] not in (x, y)]
    pair = [
        ranked.pop(0) if name is None else one_of(side, name, names)
        for side, name in (("x", x), ("y", y))
    ]
    columns = [names.index(name) for name in pair]
    outlier_plots.features(ax, pair, samples[0][:, columns], samples[1][:, columns], flags)
