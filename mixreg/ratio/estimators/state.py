"""A fitted ratio as a saved file holds it. Rows are in units of `unit`, from `origin`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mixreg.core.state import State, require
from mixreg.ratio.estimators.fitting import CLIPS, RatioFit
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.kernels import KernelBasis
from mixreg.ratio.estimators.loss import SQUARED_ERROR
from mixreg.ratio.estimators.methods import ENTRIES
from mixreg.ratio.estimators.models import (
    KernelRatio,
    LogisticRatio,
    RatioModel,
    StackedRatio,
    WeightsOnly,
)
from mixreg.ratio.estimators.named.kde import Density, DensityQuotient
from mixreg.ratio.estimators.pieces import TermBasis
from mixreg.ratio.estimators.scaling import FeatureScaling
from mixreg.ratio.estimators.settings import RatioSettings
from mixreg.ratio.estimators.tilt import Tilt


def read_scaling(state: State, width: int) -> FeatureScaling:
    """Rebuild the scaling of so many features."""
    scaling = FeatureScaling(state.array("origin", width), state.array("unit", width))
    require((scaling.unit > 0).all())
    return scaling


def read_tuning(state: State) -> Tuning:
    """Rebuild the table of candidates."""
    table, rows = state.get("table", dict), len(state.part("table").array("score", None))
    require(all(column.shape == (rows,) for column in table.values()))
    require(all(table[name].dtype.kind in "fiub" for name in table.keys() - {"model", "sample"}))
    return Tuning(state.get("criterion", str), table, state.whole("chosen", 0, rows - 1))


def read_basis(state: State, width: int) -> Any:
    """Rebuild kernels or terms."""
    if state.has("terms"):
        terms = state.array("terms", None, 2, 5, finite=False)
        require(np.isin(terms[..., 0], range(width)).all())
        return TermBasis(terms)
    columns = state.array("columns", None, dtype=int) if state.has("columns") else None
    require((bandwidth := state.number("bandwidth")) > 0)
    return KernelBasis(state.array("centers", None, width), bandwidth, columns)


_FORMS: dict[str, Any] = {"kernels": KernelRatio, "log-odds": LogisticRatio}
_FORMS |= {"densities": DensityQuotient, "weights": WeightsOnly, "stack": StackedRatio}


def _read_model(state: State, width: int) -> RatioModel:
    form, model = state.choice("form", _FORMS), RatioModel()
    if form == "weights":
        return WeightsOnly()
    if form == "stack":
        parts = state.part("members")
        members = {name: _read_model(parts.part(name), width) for name in parts.entries}
        arrays = [state.array(name, len(members)) for name in ("powers", "member_gains")]
        arrays += [caps := state.array("caps", None), state.array("cap_shares", len(caps))]
        model = _FORMS[form](members, *arrays, state.number("intercept"), state.number("ceiling"))
    elif form == "densities":
        both = (read_basis(state.part(name), width) for name in ("train", "test"))
        model = DensityQuotient(*(Density(part.centers, part.bandwidth) for part in both))
    else:
        names = ["intercept", "ceiling", "floor"][: 2 + (form == "kernels")]
        basis, coef = read_basis(state.part("basis"), width), state.array("coef", None)
        model = _FORMS[form](basis, coef, *map(state.number, names))
    require(np.isfinite(model.evaluate(np.zeros((1, width)))))
    return model


def _model_state(model: Any) -> dict[str, Any]:
    state = {"form": next(name for name, kind in _FORMS.items() if isinstance(model, kind))}
    if isinstance(model, StackedRatio):
        members = {name: _model_state(member) for name, member in model.members.items()}
        return state | vars(model) | {"members": members}
    return state | asdict(model)


def fit_state(fit: RatioFit) -> dict[str, Any]:
    """Return the method, the formula of the ratio, the weights and the tuning."""
    parts = {name: vars(getattr(fit, name)) for name in ("settings", "scaling", "tuning")}
    model = _model_state(fit.model if fit.entry.predicts else WeightsOnly())
    return vars(fit) | parts | {"model": model, "tilt": fit.tilt and vars(fit.tilt)}


def _read_tilt(state: State, width: int) -> Tilt:
    arrays = state.array("target", width), state.array("slopes", width)
    return Tilt(*arrays, state.number("intercept"), state.number("reach"))


def read_fit(state: State, width: int) -> RatioFit:
    """Rebuild a ratio of so many features."""
    settings, (n, m) = state.part("settings"), state.items("sizes", int)
    clip, relative = settings.choice("clip", CLIPS), settings.number("relative")
    scale, calibrate = settings.get("scale", bool), settings.get("calibrate", bool | str)
    weights, gains = state.array("weights", None), state.part("gains")
    pairs = {loss: gains.items(loss, int | float) for loss in gains.entries}
    require(len(weights) in (0, n) and min(n, m) > 1 and SQUARED_ERROR in pairs)
    return RatioFit(
        state.choice("method", ENTRIES),
        RatioSettings(clip=clip, relative=relative, scale=scale, calibrate=calibrate),
        (n, m),
        read_scaling(state.part("scaling"), width),
        _read_model(state.part("model"), width),
        _read_tilt(state.part("tilt"), width) if state.has("tilt") else None,
        weights,
        read_tuning(state.part("tuning")),
        {loss: (gain, error) for loss, (gain, error) in pairs.items()},
        state.number("outside"),
        tuple(state.items("notes", str)),
    )
