"""The three plots of a choice, for any collection of models."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mixreg.results.figures import Draw
from mixreg.selection import criteria, drawing, slope, summary
from mixreg.selection.selection import RIVALS, Selection

MOST_CURVES = 5
CAPTIONS = {
    "criteria": "Each criterion is least at the K that it picks.",
    "slope": "Models that only fit noise gain a steady amount per parameter: the minimal slope.",
    "jump": "The selected dimension drops sharply as the penalty passes the minimal slope.",
}


def choice_plots(selection: Selection) -> dict[str, Draw]:
    """Return the kinds "criteria", "slope" and "jump"."""
    draws = {"criteria": _criteria, "slope": _slope, "jump": _jump}
    return {kind: partial(draw, selection) for kind, draw in draws.items()}


def _criteria(selection: Selection, ax: Axes) -> None:
    choice, Ks, remark = selection.choice, selection.candidates.Ks, ""
    names = summary.kinds(selection.table)[:: len(Ks)].tolist()
    if len(names) == 1:
        choices = [choice, *(criteria.choose(selection.candidates, name) for name in RIVALS)]
        curves = {c.title.removeprefix("the "): c.values - np.nanmin(c.values) for c in choices}
    else:
        excess = (choice.values - np.nanmin(choice.values)).reshape(len(names), -1)
        best = np.argsort(np.fmin.reduce(excess, axis=1), kind="stable")[:MOST_CURVES]
        curves, remark = {names[at]: excess[at] for at in best}, f"by {choice.title}"
        if len(best) < len(names):
            remark += f"; the best {len(best)} of {len(names)} kinds of model"
    drawing.criteria(ax, Ks, curves, Ks[selection.index % len(Ks)], remark)


def _slope(selection: Selection, ax: Axes) -> None:
    models, choice = selection.candidates, selection.choice
    usable = np.flatnonzero(models.calibrates)
    frontier = usable[slope.frontier(*models.calibration)]
    upper, slopes = frontier[:0], {}
    if len(frontier) >= slope.FEWEST_MODELS:
        upper = frontier[len(frontier) // 2 :]
        slopes["fitted slope"] = slope.upper_slope(*models.calibration).estimate
        if choice.minimal_slope > 0:
            slopes["minimal slope taken"] = choice.minimal_slope
    drawing.slope_fit(ax, models.n_params, models.llf, selection.index, upper, slopes)


def _jump(selection: Selection, ax: Axes) -> None:
    models, choice = selection.candidates, selection.choice
    dimensions, contrasts = models.calibration
    path = slope.selection_path(dimensions, contrasts)
    marks = {"used": choice.kappa}
    if len(slope.frontier(dimensions, contrasts)) >= slope.FEWEST_MODELS:
        marks["largest jump"] = slope.dimension_jump(dimensions, contrasts).slope
    marks |= {"AIC": 1.0, "BIC": models.bic_kappa}
    drawing.dimension_jump(ax, path.kappas, dimensions[path.models], marks)
