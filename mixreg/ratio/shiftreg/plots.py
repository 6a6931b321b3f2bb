"""The plots and the report of `shiftreg`."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregWarning
from mixreg.formula.matrices import declared_factors
from mixreg.formula.tokens import COLUMN, alias
from mixreg.ratio.densratio import plots as ratio_plots
from mixreg.ratio.densratio import summary as ratio_summary
from mixreg.ratio.drawing import (
    TEST,
    TRAIN,
    bulk,
    captioned,
    group_means,
    plainly,
    thinned,
    tuning_curves,
    weight_histogram,
)
from mixreg.ratio.estimators.blocks import effective_size
from mixreg.ratio.shiftreg import summary
from mixreg.ratio.shiftreg.fitted import FittedShift
from mixreg.ratio.shiftreg.models import TermsModel
from mixreg.results.figures import ACCENT, INK, MUTED, Draw, brief, label, legend
from mixreg.results.report import Section
from mixreg.results.summary import Paragraph, note_blocks

CAPTIONS = ratio_plots.CAPTIONS | {
    "fit": "The fit should be good where the weights are large.",
    "residuals": "A pattern among the large points is an error where the test rows lie.",
    "tuning": "The loss expected on test rows, from no weights to full weights.",
    "weights": "The weights of the fit, after flattening.",
}
_SIZED = "A point's area grows with its row's weight"


def plots(fit: FittedShift) -> dict[str, Draw]:
    """Return the plots by their kinds. The first four make the default panel."""
    weights = fit.flattening.weights
    draws: dict[str, Draw] = {
        "fit": partial(_fit, fit),
        "tuning": partial(_tuning, fit),
        "weights": lambda ax: weight_histogram(ax, weights, effective_size(weights), len(weights)),
    }
    if fit.ratio:
        draws["balance"] = ratio_plots.plots(fit.ratio)["balance"]
    if fit.response.family != "multinomial":
        draws["residuals"] = partial(_residuals, fit)
    return plainly(draws)


def sections(fit: FittedShift) -> list[Section]:
    """Return the parts of the report."""
    shown = partial(captioned, plots(fit), CAPTIONS)
    opening = [*summary.description(fit), *note_blocks(fit.notes)]
    parts = [
        Section("Weighting", opening, shown("tuning", "weights")),
        Section("Model", summary.estimates(fit), shown("fit", "residuals")),
    ]
    if fit.ratio:
        blocks = [*ratio_summary.weights(fit.ratio), *ratio_summary.balance(fit.ratio, 200)]
        blocks.append(Paragraph(ratio_summary.verdict(fit.ratio)))
        draws = captioned(ratio_plots.plots(fit.ratio), CAPTIONS, "ratio", "balance")
        parts.append(Section("The full weights", blocks, draws))
    return parts


def _points(fit: FittedShift, ax: Axes, x: Floats, y: Floats) -> None:
    shown, weights = thinned(len(x)), fit.importance / fit.importance.mean()
    areas = np.minimum(2 + 10 * weights[shown], 150) * np.clip(15 / len(shown) ** 0.5, 0.5, 2.5)
    ax.scatter(x[shown], y[shown], areas, color=TRAIN, alpha=0.4, linewidths=0)


def _fit(fit: FittedShift, ax: Axes) -> None:
    response, columns, fitted = fit.response, fit.model.columns, fit.predict(fit.train)
    if response.family == "multinomial":
        _confusion(fit, ax, fitted.argmax(axis=1))
    elif len(columns) == 1 and fit.schema.levels[columns[0]] is None and not _has_levels(fit):
        _curves(fit, ax, columns[0])
    elif response.classes:
        ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1, linestyle=":")
        ax.plot(*group_means(fitted, response.values, fit.importance, 8).T, "o-", color=TRAIN)
        remark = "Training rows in groups, weighted like the test rows"
        label(ax, "Calibration", f"fitted {response.label}", "observed share", remark)
    else:
        _points(fit, ax, fitted, response.values)
        ends = [fitted.min(), fitted.max()]
        ax.plot(ends, ends, color=INK, linewidth=1)
        label(ax, "Fit", "fitted", response.name, _SIZED)


def _has_levels(fit: FittedShift) -> bool:
    if isinstance(fit.model, TermsModel):
        return bool(declared_factors([fit.model.design.source]))
    return any(fit.model.coding.plain.values())


def _curves(fit: FittedShift, ax: Axes, name: str) -> None:
    train, test = (rows.clean[alias(COLUMN, name)].to_numpy() for rows in (fit.train, fit.test))
    middle = np.quantile(test, [0.05, 0.95])
    ax.axvspan(*middle, color=TEST, alpha=0.15, linewidth=0, label="90% of the test rows")
    _points(fit, ax, train, fit.response.values)
    grid, power = np.linspace(*bulk(train, test), 200), fit.flattening.power
    rows = fit.schema.read(pd.DataFrame({name: grid}), [name])
    # The grid is ours, so a spline's warning that it extrapolates is not for the user.
    with warnings.catch_warnings(action="ignore", category=MixregWarning):
        ax.plot(grid, fit.predict(rows), color=INK, label=f"weights to the power {power:g}")
        if isinstance(fit.model, TermsModel) and power:
            plain = fit.model.predict(rows, fit.response.family, fit.model.unweighted)
            ax.plot(grid, plain, "--", color=ACCENT, label="unweighted")
    label(ax, "Fit", name, fit.response.label, _SIZED)
    legend(ax)


def _confusion(fit: FittedShift, ax: Axes, predicted: Ints) -> None:
    classes = fit.response.classes
    shares = np.zeros((len(classes),) * 2)
    np.add.at(shares, (fit.response.values.astype(int), predicted), fit.importance)
    image = ax.imshow(shares / shares.sum(), "Blues", vmin=0, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="share of the weighted training rows")
    if len(classes) <= 20:
        names = [brief(name, 14) for name in classes]
        ax.set_xticks(range(len(names)), names, rotation=0 if len(names) < 5 else 90)
        ax.set_yticks(range(len(names)), names)
    label(ax, "Classes", "predicted", "observed")


def _residuals(fit: FittedShift, ax: Axes) -> None:
    fitted = fit.predict(fit.train)
    _points(fit, ax, fitted, fit.response.values - fitted)
    ax.axhline(0, color=INK, linewidth=1)
    label(ax, "Residuals", "fitted", "residual", _SIZED)


def _tuning(fit: FittedShift, ax: Axes) -> None:
    scores, power = summary.best_by_power(fit), fit.flattening.power
    names = "power of the weights", f"estimated test {summary.loss_name(fit)}"
    tuning_curves(ax, {"": scores}, (power, scores[power]), *names)
