"""Putting a question about each row to a fit: of its own rows, new ones, or a Dask frame's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import pandas as pd

from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.formula import lazy
from mixreg.formula.columns import as_frame
from mixreg.regression import predictions
from mixreg.regression.data.coding import Coding, Variant
from mixreg.regression.data.prepared import Prepared
from mixreg.regression.data.rows import Data
from mixreg.regression.fitted import Fitted
from mixreg.regression.predictions import GROUPS, RESPONSE, PerRow, Predictor, Question


class Askable(Protocol):
    """A fit of `mixreg` or of `densreg`."""

    prepared: Prepared
    coding: Coding
    variant: Variant
    data: Data
    responses: list[str]
    predictor: Predictor

    @property
    def settings(self) -> Any:
        """The call's arguments, which give `workers`."""


def ask(fit: Askable, newdata: Any, question: Question) -> Any:
    """Answer for `newdata`, or for the fitted rows."""
    if newdata is None and fit.prepared.remote is not None:
        newdata = fit.prepared.remote.live_frame
    if lazy.is_lazy(newdata):
        return lazy.map_frame(
            lazy.as_frame(newdata), partial(_on_partition, question, fit.predictor)
        )
    data = fit.data
    if newdata is not None:
        data = fit.predictor.read(as_frame(newdata, "newdata"), question.needs)
    with fit.settings.workers() as workers:
        return question(fit.predictor, data, workers)


def _on_partition(question: Question, predictor: Predictor, frame: pd.DataFrame, part: int) -> Any:
    return question(predictor, predictor.read(frame, question.needs), Workers(), part)


def per_response(fit: Askable, answer: Callable[..., Any], *needs: str, seed: int = 0) -> PerRow:
    """Return a question with a column for each response, or a Series for one."""
    names = fit.responses
    return PerRow(answer, names[0] if len(names) == 1 else pd.Index(names), needs, seed)


def per_component(fit: Fitted, answer: Callable[..., Any], *needs: str) -> PerRow:
    """Return a question with a column for each component."""
    return PerRow(answer, fit.components, needs)


def column(fit: Fitted, name: str, newdata: Any = None) -> Any:
    """Return one of the answers that `augment` adds."""
    if name == "posterior" and newdata is not None and fit.model.grouped and not fit.coding.groups:
        raise MixregError("The groups of new data are unknown. Fit with groups= naming a column.")
    questions = {
        "fitted": per_response(fit, predictions.means),
        "resid": per_response(fit, predictions.residuals, RESPONSE),
        "quantile_resid": per_response(
            fit, predictions.normal_scores, RESPONSE, seed=fit.settings.seed
        ),
        "label": PerRow(predictions.labels, "component", [RESPONSE, GROUPS]),
        "posterior": per_component(fit, predictions.posteriors, RESPONSE, GROUPS),
    }
    answer = ask(fit, newdata, questions[name])
    if name == "label" and any(fit.found.names):
        kind = pd.CategoricalDtype(fit.names)
        named = dict(enumerate(fit.names, 1))
        hint = {"meta": ("component", object)} if lazy.is_lazy(answer) else {}
        return answer.map(named, **hint).astype(kind)
    return answer


def augment(fit: Fitted, newdata: Any) -> pd.DataFrame:
    """Return the data with the fit's columns added."""
    if newdata is None and fit.prepared.remote is not None:
        newdata = fit.prepared.remote.live_frame
    if lazy.is_lazy(newdata):
        analysis = replace(fit.analysis, prepared=replace(fit.prepared, remote=None))
        light = Fitted(analysis, fit.selection)
        return lazy.map_frame(lazy.as_frame(newdata), lambda frame, _: augment(light, frame))
    frame = fit.data.rows.original() if newdata is None else as_frame(newdata, "newdata")
    has_response = all(name in frame for name in fit.coding.responses.columns)
    added = {}
    for name in ["fitted", *["resid", "quantile_resid", "label", "posterior"] * has_response]:
        values = column(fit, name, newdata)
        if isinstance(values, pd.Series):
            added[f".{name}"] = values.array
        else:
            added |= {f".{name}_{label}": line.array for label, line in values.items()}
    return frame.assign(**added)
