"""The plots and the report of a density ratio."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, TwoSlopeNorm

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats
from mixreg.ratio.densratio import summary
from mixreg.ratio.densratio.fitted import FittedRatio
from mixreg.ratio.drawing import (
    TEST,
    TRAIN,
    bulk,
    captioned,
    group_means,
    log_axis,
    plainly,
    thinned,
    tuning_curves,
    weight_histogram,
)
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.inference.bounds import has_path
from mixreg.ratio.estimators.inference.permutation import PermutationTest
from mixreg.ratio.estimators.methods import CLASSIFIER
from mixreg.ratio.estimators.models import StackedRatio
from mixreg.ratio.wording import tuning_table
from mixreg.results.figures import (
    ACCENT,
    INK,
    MUTED,
    Draw,
    brief,
    colour,
    label,
    legend,
    say,
    series,
)
from mixreg.results.report import Section
from mixreg.results.summary import Paragraph, note_blocks

CAPTIONS = {
    "drivers": "How far each column's law moved, and in what way.",
    "models": "How each model did on held-out rows, and its power in the stack.",
    "ratio": "The ratio is above 1 where test rows are the more common.",
    "weights": "A long tail means that a few rows carry the weighted sample.",
    "balance": "Good weights bring each feature's difference close to 0.",
    "tuning": "How each candidate did on held-out rows.",
    "path": "Kernels enter LSIF's solution as its penalty falls.",
    "bounds": "How far the closed form lies from the constrained solution.",
    "test": "A statistic beyond the shuffled ones shows that the samples differ.",
}
_LONG_TEST = 20_000


def plots(ratio: FittedRatio) -> dict[str, Draw]:
    """Return the plots by their kinds. The first four make the default panel."""
    rows = ratio.fit.sizes[0]
    draws: dict[str, Draw] = {
        "drivers": partial(_drivers, ratio),
        "ratio": partial(_ratio, ratio),
        "weights": lambda ax: weight_histogram(ax, ratio.weights, ratio.diagnostics.ess, rows),
        "balance": partial(_balance, ratio),
    }
    if isinstance(ratio.fit.model, StackedRatio):
        draws["models"] = partial(_members, ratio)
    if ratio.fit.method != CLASSIFIER:
        draws["tuning"] = partial(_tuning, ratio)
    draws["test"] = lambda ax, **options: _test(ratio.test(**options), ax)
    if has_path(ratio.fit):
        draws |= {"path": partial(_path, ratio), "bounds": partial(_bounds, ratio)}
    if len(ratio.coding.columns) == 1:
        draws["drivers"] = draws.pop("drivers")  # one bar is not worth a place in the panel
    return plainly(draws)


def sections(ratio: FittedRatio) -> list[Section]:
    """Return the parts of the report."""
    test = ratio.test(999 if sum(ratio.fit.sizes) <= _LONG_TEST else 199)
    shown = partial(captioned, plots(ratio) | {"test": partial(_test, test)}, CAPTIONS)
    tested = Paragraph(
        f"Permutation test that the samples come from one law: p = {test.pvalue:.3g}."
    )
    extra = {"lsif": ["path"], "ulsif": ["bounds"] if ratio.fit.settings.clip != "values" else []}
    theory = extra.get(ratio.fit.method, []) if ratio.has_all_rows else []
    tuning = "models" if isinstance(ratio.fit.model, StackedRatio) else "tuning"
    opening = [summary.opening(ratio), Paragraph(summary.verdict(ratio)), *note_blocks(ratio.notes)]
    return [
        Section("Verdict", opening),
        Section("What changed", [*summary.changes(ratio, 200), tested], shown("drivers", "test")),
        Section("Weights", summary.weights(ratio), shown("ratio", "weights")),
        Section("Balance", summary.balance(ratio, 200), shown("balance")),
        Section("Model", summary.fitting(ratio), shown(tuning, *theory)),
    ]


def _drivers(ratio: FittedRatio, ax: Axes, most: int = 12) -> None:
    table = ratio.drivers.head(most)
    # A change in the gaps moves that share of the rows too.
    sizes, places = np.fmax(table["distance"], table["gaps"].abs()), -np.arange(len(table))
    changed = (table["p_value"] <= summary.CHANGED).to_numpy()
    bars = ax.barh(places, sizes, 0.7, color=np.where(changed, TEST, "#cccccc"))
    words = [summary.change_word(ratio, name) for name in table.index]
    ax.bar_label(bars, np.where(changed, words, ""), padding=3, fontsize=8)
    ax.set_yticks(places, [brief(name, 24) for name in table.index], fontsize=9)
    ax.set(xlim=(0, 1.22 * max(sizes.max(), 0.1)), ylim=(-max(len(table), 4) + 0.3, 0.7))
    cut = f"; the first {most} of {len(ratio.drivers):,}" if len(ratio.drivers) > most else ""
    label(ax, "What changed", "share of the rows that moved", "", f"Grey is within chance{cut}")


def _ratio(ratio: FittedRatio, ax: Axes, x: str | None = None) -> None:
    coding, (train, test) = ratio.coding, (rows.matrix for rows in ratio.samples)
    names = coding.names
    is_smooth = len(names) <= 2 and all(len(np.unique(column)) > 2 for column in train.T)
    is_smooth &= x is None and ratio.fit.entry.predicts
    if is_smooth and len(names) == 2:
        _surface(ratio, ax, train, test)
        return
    if x is None:
        x, first = summary.balance_by_column(ratio).index[0], ratio.drivers.index[0]
        x = first if coding.plain.get(first) and x != f"{first}[missing]" else x
    at = names.index(x) if one_of("x", x, dict.fromkeys([*coding.plain, *names])) in names else None
    ratios = ratio.fit.weights if ratio.fit.weights.size else ratio.fit.predict(train)
    if at is None:
        at = list(coding.plain).index(x)
        train, test = (coding.variables_of(rows) for rows in (train, test))
    seen = ~np.isnan(train[:, at])
    values, others, ratios = train[seen, at], test[:, at], ratios[seen]
    if not seen.any():
        say(ax, "Ratio", f"No training row has a value of {x}.")
    elif x not in names:
        _levels(ax, x, coding.plain[x] or [], values, others, ratios)
    else:
        _along(ratio if is_smooth else None, ax, x, values, others, ratios)


def _along(
    smooth: FittedRatio | None, ax: Axes, name: str, train: Floats, test: Floats, ratios: Floats
) -> None:
    ends = bulk(train, test)
    if smooth:
        grid = np.linspace(*ends, 300)
        ax.plot(grid, smooth.fit.predict(grid), color=INK, label="ratio")
    else:
        # The few large weights must be seen, or their mean would seem to come from nowhere.
        shown = np.union1d(thinned(len(train)), np.argsort(ratios)[-50:])
        ax.plot(train[shown], ratios[shown], ".", color=MUTED, markersize=3, alpha=0.5)
        means = group_means(train, ratios, np.ones(len(ratios)))
        ax.plot(*means.T, label="mean ratio", **series(0))
    ax.axhline(1, color=MUTED, linewidth=0.8, linestyle=":")
    if ax.dataLim.y1 > 30 and ax.dataLim.y0 >= 0:
        ax.set_yscale("symlog", linthresh=1)
        ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylim(
        min(0.0, ax.dataLim.y0), ax.dataLim.y1 * (1.25 if ax.get_yscale() == "linear" else 3)
    )
    _backdrop(ax, train, test, ends)
    if np.isin(train, (0, 1)).all() and ends == (0, 1):
        ax.set_xticks([0, 1])
    if (margin := 0.04 * (ends[1] - ends[0])) > 0:
        ax.set_xlim(ends[0] - margin, ends[1] + margin)
    label(ax, "Ratio", name, "p_test / p_train", "" if smooth else "Each point is a training row")
    legend(ax)


def _levels(
    ax: Axes, name: str, levels: list[Any], train: Floats, test: Floats, ratios: Floats
) -> None:
    count, codes = len(levels), train.astype(int)
    before = np.bincount(codes, minlength=count) / len(train)
    after = np.bincount(codes, ratios, count) / max(ratios.sum(), 1e-300)
    target = np.bincount(test[test >= 0].astype(int), minlength=count) / max(
        int(np.sum(test >= 0)), 1
    )
    shown = np.sort(np.argsort(-np.abs(target - before), kind="stable")[:12])
    places = -np.arange(len(shown))
    ax.barh(places + 0.19, before[shown], 0.38, color=TRAIN, alpha=0.45, label="train")
    ax.barh(places - 0.19, target[shown], 0.38, color=TEST, alpha=0.45, label="test")
    ax.plot(after[shown], places - 0.19, "o", color=TRAIN, markersize=5, label="train, weighted")
    ax.set_yticks(places, [brief(levels[at], 24) for at in shown], fontsize=9)
    ax.margins(x=0.15)
    cut = f"The {len(shown)} of {count:,} levels that moved most" * (count > len(shown))
    label(ax, "Levels", "share of the rows", name, cut)
    legend(ax)


def _members(ratio: FittedRatio, ax: Axes) -> None:
    table = summary.models(ratio).sort_values("gain", ascending=False)
    places = -np.arange(len(table))
    bars = ax.barh(places, table["gain"], 0.7, color=np.where(table["power"] > 0, TRAIN, "#cccccc"))
    ax.bar_label(
        bars, [f"{power:.2f}" * (power > 0) for power in table["power"]], padding=3, fontsize=8
    )
    ax.set_yticks(places, [brief(name, 24) for name in table.index], fontsize=9)
    ax.margins(x=0.15)
    ax.locator_params(axis="x", nbins=5)
    label(
        ax, "Models", "held-out gain in log-loss", "", "The numbers are their powers in the stack"
    )


def _backdrop(ax: Axes, train: Floats, test: Floats, ends: tuple[float, float]) -> None:
    """Draw both samples' histograms on one scale, along the foot of the axes."""
    edges = np.linspace(*ends, 31) if ends[1] > ends[0] else ends[0] + np.array([-1, 1])
    if 1 < ends[1] - ends[0] < 300 and not (train % 1).any():
        # Every bar must hold as many whole numbers, or they would look like a comb.
        step = np.ceil((ends[1] - ends[0]) / 30)
        edges = np.arange(ends[0] - 0.5, ends[1] + step, step)
    shares = [np.histogram(values, edges)[0] / len(values) for values in (train, test)]
    style: dict[str, Any] = {"step": "post", "alpha": 0.3, "linewidth": 0, "zorder": 0}
    style["transform"] = ax.get_xaxis_transform()
    for share, name, shade in zip(shares, ("train", "test"), (TRAIN, TEST), strict=True):
        heights = np.append(share, 0.0) * 0.3 / max(np.max(shares), 1e-9)
        ax.fill_between(edges, heights, color=shade, label=name, **style)


def _surface(ratio: FittedRatio, ax: Axes, train: Floats, test: Floats) -> None:
    axes = [np.linspace(*bulk(*both), 70) for both in zip(train.T, test.T, strict=True)]
    ratios = ratio.fit.predict(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)).reshape(70, 70)
    norm = TwoSlopeNorm(1.0, 0.0, max(2.0, ratios.max()))
    mesh = ax.pcolormesh(*axes, ratios, cmap="PuOr_r", norm=norm, alpha=0.6, rasterized=True)
    bar = ax.figure.colorbar(mesh, ax=ax, label="p_test / p_train")
    bar.ax.set_yscale("linear")
    dots: dict[str, Any] = {"markersize": 3.2, "markeredgecolor": INK, "markeredgewidth": 0.4}
    for rows, name, style in (train, "train", "ko"), (test, "test", "wo"):
        ax.plot(*rows[thinned(len(rows), 200)].T, style, label=name, **dots)
    ax.set(xlim=axes[0][[0, -1]], ylim=axes[1][[0, -1]])
    label(ax, "Ratio", *ratio.coding.names)
    legend(ax, loc="upper left")


def _balance(ratio: FittedRatio, ax: Axes, most: int = 15) -> None:
    table = summary.balance_by_column(ratio)
    shown = table.head(most)
    places = -np.arange(len(shown))
    ax.axvspan(-0.1, 0.1, color="#eeeeee", zorder=0)
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.hlines(places, shown["before"], shown["after"], color="#cccccc", zorder=1)
    ax.plot(shown["before"], places, "o", color=MUTED, markerfacecolor="white", label="unweighted")
    ax.plot(shown["after"], places, "o", color=TRAIN, label="weighted")
    ax.set_yticks(places, [brief(name, 24) for name in shown.index], fontsize=9)
    ax.set_ylim(-len(shown) + 0.3, 0.7)
    ax.set_xlim(min(ax.get_xlim()[0], -0.25), max(ax.get_xlim()[1], 0.25))
    ax.locator_params(axis="x", nbins=6)
    cut = f"; the {most} most shifted of {len(table):,}" if len(table) > most else ""
    label(ax, "Balance", "test mean less training mean, in sd", "", f"The band is ±0.1{cut}")
    legend(ax)


def _tuning(ratio: FittedRatio, ax: Axes) -> None:
    tuning = ratio.fit.tuning
    table = tuning_table(tuning)
    if "model" in table:
        _models(ax, table.set_index("model")["score"], tuning.criterion)
        return
    varied = [name for name in ("bandwidth", "penalty") if name in table and np.ptp(table[name])]
    if len(varied) == 2:
        _gains(ax, table.pivot(index="penalty", columns="bandwidth", values="gain"), tuning)
        return
    x = varied[0] if varied else "bandwidth"
    parts = table.groupby("sample") if "sample" in table else [("", table)]
    curves = {str(name): part.set_index(x)["score"] for name, part in parts}
    tuning_curves(ax, curves, (tuning.best(x), tuning.best("score")), x, tuning.criterion)
    if varied and table[x].min() > 0:
        log_axis(ax, "x")


def _gains(ax: Axes, gains: pd.DataFrame, tuning: Tuning) -> None:
    top = max(np.nanmax(gains.to_numpy()), 1e-3)
    shades = colormaps["Blues"].with_extremes(under="#dddddd", bad="white")
    image = ax.imshow(gains, shades, Normalize(0, top), aspect="auto", origin="lower")
    ax.figure.colorbar(image, ax=ax, extend="min", label="gain over constant weights")
    for axis, values in (ax.xaxis, gains.columns), (ax.yaxis, gains.index):
        places = np.arange(0, len(values), 1 + len(values) // 8)
        axis.set_ticks(places, [f"{value:.2g}" for value in values[places]])
    place = [side.get_loc(tuning.best(side.name)) for side in (gains.columns, gains.index)]
    ax.plot(*place, "o", color="white", markeredgecolor=ACCENT, markeredgewidth=2, markersize=8)
    remark = "The ring is the choice; grey is worse than constant weights"
    label(ax, "Tuning", "bandwidth", "penalty", remark)


def _models(ax: Axes, scores: pd.Series, criterion: str) -> None:
    ranked, places = scores.sort_values(), -np.arange(len(scores))
    ax.scatter(ranked, places, color=[ACCENT] + [MUTED] * (len(ranked) - 1))
    ax.set_yticks(places, ranked.index, fontsize=9)
    ax.grid(axis="y", color="#eeeeee")
    ax.set_axisbelow(True)
    ax.locator_params(axis="x", nbins=4)
    label(ax, "Tuning", criterion, "", "Lower is better")


def _path(ratio: FittedRatio, ax: Axes) -> None:
    knots = ratio.path()
    penalty = ratio.fit.tuning.best("penalty") if ratio.fit.method == "lsif" else 0.0
    least = min(knots.index[0] / 300, penalty / 3 if penalty else np.inf)
    # The path is linear between knots, and so curved on a logarithmic axis.
    smooth = np.geomspace(least, 1.2 * knots.index[0], 200)
    at = np.union1d(smooth, knots.index[knots.index > least])
    coef = knots[::-1].reindex(np.union1d(at, knots.index)).interpolate("index").loc[at]
    used = coef.loc[:, (coef > 0).any()]
    for place, (_, values) in enumerate(used.items()):
        ax.plot(coef.index, values, color=colour(place), linewidth=1)
    if penalty > 0:
        ax.axvline(penalty, color=INK, linewidth=1, linestyle="--", label="chosen")
    log_axis(ax, "x")
    remark = f"{used.shape[1]} of {coef.shape[1]} kernels enter in this range"
    label(ax, "LSIF path", "L1 penalty", "coefficient", remark)
    legend(ax)


def _bounds(ratio: FittedRatio, ax: Axes) -> None:
    table = ratio.bounds(np.logspace(-3, 1, 9))
    for place, name in enumerate(["distance", "bridge_bound", "norm_bound"]):
        ax.plot(table.index, table[name], label=name.replace("_", " "), **series(place))
    log_axis(ax, "x")
    ax.set_ylim(bottom=0)
    remark = "For the paper's solution, with clipped coefficients"
    label(ax, "uLSIF against LSIF", "ridge penalty", "relative distance from the path", remark)
    legend(ax)


def _test(test: PermutationTest, ax: Axes) -> None:
    null, statistic = test.null, test.statistic
    ends = min(null.min(), statistic) - 0.5, max(null.max(), statistic) + 0.5
    ax.hist(null, 60, range=ends, color=MUTED, label="shuffled samples")
    ax.axvline(statistic, color=ACCENT, label="observed")
    remark = f"p = {test.pvalue:.3g} from {len(null):,} permutations"
    label(ax, "Test of one law", "standardised divergence", "permutations", remark)
    legend(ax, loc="upper center")
