"""The plots and the report of a density ratio."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from mixreg.api.ratio import densratio_summary
from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats
from mixreg.display import ratio_plots
from mixreg.ratio import METHODS, PermutationTest
from mixreg.results.figures import Draw
from mixreg.results.report import Section
from mixreg.results.summary import Paragraph, note_blocks

if TYPE_CHECKING:
    from mixreg.api.ratio.densratio_result import DensratioResult

CAPTIONS = {
    "ratio": "The ratio is above 1 where test rows are the more common.",
    "weights": "A long tail means that a few rows carry the weighted sample.",
    "balance": "Good weights bring each feature's difference close to 0.",
    "tuning": "How each candidate did on held-out rows.",
    "path": "Kernels enter LSIF's solution as its penalty falls.",
    "bounds": "How far the closed form lies from the constrained solution.",
    "test": "A statistic beyond the shuffled ones shows that the samples differ.",
}
_LONG_TEST = 20_000


def plots(result: "DensratioResult") -> dict[str, Draw]:
    """Return the plots by their kinds."""
    draws: dict[str, Draw] = {
        "ratio": partial(_ratio, result),
        "weights": lambda ax: ratio_plots.weight_histogram(
            ax, _weights(result), result.ess, result.nobs[0]
        ),
        "balance": lambda ax: ratio_plots.balance(ax, result.balance()),
        "tuning": partial(_tuning, result),
        "test": lambda ax, **options: _test(result.test(**options), ax),
    }
    if result.method in ("ulsif", "lsif"):
        draws |= {"path": partial(_path, result), "bounds": partial(_bounds, result)}
    return draws


def sections(result: "DensratioResult") -> list[Section]:
    """Return the parts of the report."""
    draws = plots(result)
    test = result.test(999 if sum(result.nobs) <= _LONG_TEST else 199)
    draws["test"] = partial(_test, test)
    verdict = f"Permutation test that the samples come from one law: p = {test.pvalue:.3g}."
    extra = {"lsif": ["path"], "ulsif": ["bounds"] if result.fit.settings.clip != "values" else []}

    def captioned(*kinds: str) -> dict[str, Draw]:
        return {CAPTIONS[kind]: draws[kind] for kind in kinds}

    opening = [*densratio_summary.description(result), *note_blocks(result.notes)]
    theory = extra.get(result.method, []) if result._has_all_rows else []
    return [
        Section("Samples", opening),
        Section("Weights", densratio_summary.weights(result), captioned("ratio", "weights")),
        Section(
            "Balance",
            [*densratio_summary.balance(result, 200), Paragraph(verdict)],
            captioned("balance", "test"),
        ),
        Section("Tuning", plots=captioned("tuning", *theory)),
    ]


def bulk(*samples: Floats) -> tuple[float, float]:
    """Return the ends of the values, without any that lie far beyond the rest."""
    values = np.concatenate(samples)
    low, high = np.quantile(values, [0.01, 0.99])
    reach = high - low if high > low else np.inf
    near = values[(values >= low - reach) & (values <= high + reach)]
    return near.min(), near.max()


def group_means(x: Floats, y: Floats, weights: Floats, groups: int = 12) -> Floats:
    """Return rows of the weighted means of (x, y), by value of x or else by its quantiles."""
    edges = np.unique(x)
    if len(edges) > groups:
        edges = np.unique(np.quantile(x, np.arange(groups) / groups))
    group = edges.searchsorted(x, "right")
    total, *sums = (np.bincount(group, weights * values) for values in (1.0, x, y))
    return np.column_stack(sums)[total > 0] / total[total > 0, None]


def _weights(result: "DensratioResult") -> Floats:
    fit = result.fit
    return fit.weights if fit.weights.size else fit.predict(result.samples[0].matrix)


def _ratio(result: "DensratioResult", ax: Axes, x: str | None = None) -> None:
    names, (train, test) = result.features, (rows.matrix for rows in result.samples)
    is_smooth = len(names) <= 2 and all(len(np.unique(column)) > 2 for column in train.T)
    if x is None and is_smooth and METHODS[result.method].predicts:
        points = 300 if len(names) == 1 else 70
        axes = [np.linspace(*bulk(*both), points) for both in zip(train.T, test.T, strict=True)]
        mesh = np.stack(np.meshgrid(*axes), axis=-1)
        ratios = result.fit.predict(mesh.reshape(-1, len(names))).reshape(mesh.shape[:-1])
        if len(names) == 1:
            ratio_plots.curve(ax, names[0], axes[0], ratios, train[:, 0], test[:, 0])
        else:
            ratio_plots.surface(ax, names, axes, ratios, train, test)
        return
    at = int(np.argmax(result.balance()["before"].abs().fillna(np.inf)))
    at = at if x is None else names.index(one_of("x", x, names))
    values, weights = (train[:, at], test[:, at]), _weights(result)
    means = group_means(values[0], weights, np.ones(len(weights)))
    ratio_plots.against(
        ax, names[at], values[0], weights, values[1], means, np.array(bulk(*values))
    )


def _tuning(result: "DensratioResult", ax: Axes) -> None:
    table, criterion = result.tuning, result.fit.tuning.criterion
    if "model" in table:
        ratio_plots.tuning_models(ax, table.set_index("model")["score"], criterion)
        return
    varied = [name for name in ("bandwidth", "penalty") if name in table and np.ptp(table[name])]
    if len(varied) == 2:
        gains = table.pivot(index="penalty", columns="bandwidth", values="gain")
        remark = "The ring is the choice; grey is worse than constant weights"
        ratio_plots.tuning_surface(ax, gains, (result.bandwidth, result.penalty), remark)
        return
    x = varied[0] if varied else "bandwidth"
    parts = table.groupby("sample") if "sample" in table else [("", table)]
    curves = {str(name): part.set_index(x)["score"] for name, part in parts}
    best = result.fit.tuning.best
    ratio_plots.tuning_curves(ax, curves, (best(x), best("score")), x, criterion)
    if varied and table[x].min() > 0:
        ratio_plots.log_axis(ax, "x")


def _path(result: "DensratioResult", ax: Axes) -> None:
    knots = result.path()
    chosen = result.penalty if result.method == "lsif" else 0.0
    least = min(knots.index[0] / 300, chosen / 3 if chosen else np.inf)
    # The path is linear between knots, and so curved on a logarithmic axis.
    smooth = np.geomspace(least, 1.2 * knots.index[0], 200)
    at = np.union1d(smooth, knots.index[knots.index > least])
    coef = knots[::-1].reindex(np.union1d(at, knots.index)).interpolate("index").loc[at]
    ratio_plots.path(ax, coef, chosen)


def _bounds(result: "DensratioResult", ax: Axes) -> None:
    ratio_plots.bounds(ax, result.bounds(np.logspace(-3, 1, 9).tolist()))


def _test(test: PermutationTest, ax: Axes) -> None:
    ratio_plots.null_distribution(ax, test.null, test.statistic, test.pvalue)
