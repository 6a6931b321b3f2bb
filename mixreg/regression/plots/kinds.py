"""The table of a fit's plots, and the options that they take."""

from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from mixreg.core.arguments import one_of
from mixreg.regression.fitted import Fitted
from mixreg.regression.plots import checks, curves
from mixreg.regression.plots.coefficients import coefficients
from mixreg.regression.plots.rows import PlottedRows
from mixreg.regression.plots.trajectories import time_of, trajectories
from mixreg.results.figures import Draw
from mixreg.selection import plots as choice_plots

OPTIONS = ("x", "response", "at", "terms")
CAPTIONS = choice_plots.CAPTIONS | {
    "data": "Rows have their likeliest component's colour, and each line fades with its weight.",
    "trajectories": "Each group's rows are joined, under its likeliest component's mean and band.",
    "curves": "Each component's mean, with its pointwise 95% confidence band.",
    "responses": "The first two responses, in the colour of each row's likeliest component.",
    "weights": "Each component's probability before the response is seen.",
    "density": "The fitted density, with its median and its central 50% and 90% intervals.",
    "coefficients": "A hollow estimate has no error.",
    "qq": "If the model is right, the quantile residuals are standard normal.",
    "residuals": "If the model is right, the solid lines follow the dashed ones.",
    "rootogram": "Components that are well separated have their posteriors near 0 and 1.",
    "iterations": "The log-likelihood levels off as the fit converges.",
    "starts": "Each dot is one start. The best of each kind went on.",
}


def plots_of(fit: Fitted) -> dict[str, Draw]:
    """Return the plots by kind. Each accepts every option, so that a panel can pass them to all."""
    rows, of_choice = PlottedRows(fit), choice_plots.choice_plots(fit.selection)
    table: dict[str, tuple[Callable[..., None], tuple[str, ...]]] = {
        "data": (partial(curves.data, rows), ("x", "response", "at")),
        "trajectories": (partial(trajectories, rows), ("x", "response", "at")),
        "curves": (partial(curves.means, rows), ("x", "response", "at")),
        "weights": (partial(curves.weights, rows), ("x", "at")),
        "density": (partial(curves.density, rows), ("x", "response", "at")),
        "coefficients": (partial(coefficients, fit), ("response", "terms")),
        "qq": (partial(checks.qq, rows), ("response",)),
        "residuals": (partial(checks.residuals, rows), ("response",)),
        "rootogram": (partial(checks.rootogram, rows), ()),
        "iterations": (partial(checks.iterations, fit), ()),
        "starts": (partial(checks.starts, fit), ()),
    } | {kind: (draw, ()) for kind, draw in of_choice.items()}
    if len(fit.responses) > 1:
        table["responses"] = partial(curves.responses, rows), ("response",)
    return {kind: partial(_draw, fit, *entry) for kind, entry in table.items()}


def default_kinds(fit: Fitted) -> list[str]:
    """Return the four plots that say most about this fit."""
    variant = fit.variant
    is_useful = {
        "trajectories": (has_time := time_of(fit) is not None),
        "data": not has_time,
        "responses": len(fit.responses) > 1,
        "curves": bool(variant.mean.penalised),
        "weights": len(fit.names) > 1 and bool(variant.gate.columns) and len(fit.responses) == 1,
        "criteria": len(fit.analysis.models) > 1,
        "qq": True,
        "density": bool(variant.columns),
        "rootogram": len(fit.names) > 1,
        "residuals": bool(variant.columns),
        "coefficients": True,
    }
    return [kind for kind, useful in is_useful.items() if useful][:4]


def _draw(
    fit: Fitted, draw: Callable[..., None], takes: tuple[str, ...], ax: Axes, **given: Any
) -> None:
    options = dict.fromkeys(OPTIONS) | {
        one_of("A plot's option", k, OPTIONS): given[k] for k in given
    }
    response = options["response"]
    options["response"] = 0 if response is None else fit.predictor.response_position(response)
    draw(ax, **{name: options[name] for name in takes})
