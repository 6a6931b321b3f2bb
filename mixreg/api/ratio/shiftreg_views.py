"""The plots and the report of `shiftreg`."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mixreg.api.ratio import densratio_summary, densratio_views, shiftreg_summary
from mixreg.api.ratio.shift_models import TermsModel
from mixreg.api.ratio.shiftreg_result import ShiftregResult
from mixreg.core.errors import MixregWarning
from mixreg.display import ratio_plots, shift_plots
from mixreg.formula.matrices import declared_factors
from mixreg.formula.tokens import COLUMN, alias
from mixreg.results.figures import Draw
from mixreg.results.report import Section
from mixreg.results.summary import note_blocks

CAPTIONS = densratio_views.CAPTIONS | {
    "fit": "The fit should be good where the weights are large.",
    "residuals": "A pattern among the large points is an error where the test rows lie.",
    "tuning": "The loss expected on test rows, from no weights to full weights.",
    "weights": "The weights of the fit, after flattening.",
}


def plots(fit: ShiftregResult) -> dict[str, Draw]:
    """Return the plots by their kinds."""
    draws: dict[str, Draw] = {
        "fit": partial(_fit, fit),
        "tuning": partial(_tuning, fit),
        "weights": lambda ax: ratio_plots.weight_histogram(
            ax, fit.model.flattening.weights, fit.ess, fit.nobs
        ),
    }
    if fit.ratio:
        draws["balance"] = densratio_views.plots(fit.ratio)["balance"]
    if fit.family != "multinomial":
        draws["residuals"] = lambda ax: shift_plots.residuals(
            ax, fit._fitted, fit.response.values - fit._fitted, _importance(fit)
        )
    return draws


def sections(fit: ShiftregResult) -> list[Section]:
    """Return the parts of the report."""
    draws = plots(fit)

    def captioned(*kinds: str) -> dict[str, Draw]:
        return {CAPTIONS[kind]: draws[kind] for kind in kinds if kind in draws}

    opening = [*shiftreg_summary.description(fit), *note_blocks(fit.notes)]
    parts = [
        Section("Weighting", opening, captioned("tuning", "weights")),
        Section("Model", shiftreg_summary.estimates(fit), captioned("fit", "residuals")),
    ]
    if fit.ratio:
        blocks = [*densratio_summary.weights(fit.ratio), *densratio_summary.balance(fit.ratio, 200)]
        draws["ratio"] = densratio_views.plots(fit.ratio)["ratio"]
        parts.append(Section("The full weights", blocks, captioned("ratio", "balance")))
    return parts


def _importance(fit: ShiftregResult) -> np.ndarray:
    return fit.importance / fit.importance.mean()


def _fit(fit: ShiftregResult, ax: Axes) -> None:
    response, weights, columns = fit.response, _importance(fit), fit.model.columns
    key = alias(COLUMN, columns[0]) if len(columns) == 1 else ""
    if fit.family == "multinomial":
        shares = np.zeros((len(fit.classes),) * 2)
        np.add.at(shares, (response.values.astype(int), fit._fitted.argmax(axis=1)), weights)
        shift_plots.confusion(ax, fit.classes, shares / weights.sum())
    elif key and fit.train.clean[key].dtype.kind == "f" and not _has_levels(fit):
        _curves(fit, ax, columns[0])
    elif fit.classes:
        means = densratio_views.group_means(fit._fitted, response.values, weights, 8)
        shift_plots.calibration(ax, response.label, *means.T)
    else:
        shift_plots.observed(ax, response.name, fit._fitted, response.values, weights)


def _has_levels(fit: ShiftregResult) -> bool:
    if isinstance(fit.model, TermsModel):
        return bool(declared_factors([fit.model.design.source]))
    return any(fit.model.coding.plain.values())


def _curves(fit: ShiftregResult, ax: Axes, name: str) -> None:
    train, test = (rows.clean[alias(COLUMN, name)].to_numpy() for rows in (fit.train, fit.test))
    grid, model = np.linspace(*densratio_views.bulk(train, test), 200), fit.model
    rows = model.schema.read(pd.DataFrame({name: grid}), [name])
    # The grid is ours, so a spline's warning that it extrapolates is not for the user.
    with warnings.catch_warnings(action="ignore", category=MixregWarning):
        fits = {f"weights to the power {fit.flatten:g}": model.predict(rows, fit.family)}
        if isinstance(model, TermsModel) and fit.flatten:
            fits["unweighted"] = model.predict(rows, fit.family, model.unweighted)
    points = train, fit.response.values, _importance(fit)
    middle = np.quantile(test, [0.05, 0.95])
    shift_plots.curves(ax, (name, fit.response.label), points, grid, fits, middle)


def _tuning(fit: ShiftregResult, ax: Axes) -> None:
    scores, loss = shiftreg_summary.best_by_power(fit), shiftreg_summary.loss_name(fit)
    chosen = fit.flatten, scores[fit.flatten]
    names = "power of the weights", f"estimated test {loss}"
    ratio_plots.tuning_curves(ax, {"": scores}, chosen, *names)
