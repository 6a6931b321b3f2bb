"""A fitted ratio as a saved file holds it. Rows are in units of `unit`, from `origin`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mixreg.core.state import State, require
from mixreg.ratio.estimators.fitting import CLIPS, RatioFit
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.kde import Density, DensityQuotient
from mixreg.ratio.estimators.kernels import KernelBasis
from mixreg.ratio.estimators.methods import METHODS
from mixreg.ratio.estimators.models import KernelRatio, LogisticRatio, RatioModel, WeightsOnly
from mixreg.ratio.estimators.polynomial import PolynomialBasis
from mixreg.ratio.estimators.scaling import FeatureScaling
from mixreg.ratio.estimators.settings import RatioSettings


def read_scaling(state: State, width: int) -> FeatureScaling:
    """Rebuild the scaling of so many features."""
    scaling = FeatureScaling(state.array("origin", width), state.array("unit", width))
    require((scaling.unit > 0).all())
    return scaling


def read_tuning(state: State) -> Tuning:
    """Rebuild the table of candidates."""
    table, rows = state.get("table", dict), len(state.part("table").array("score", None))
    require(all(column.shape == (rows,) for column in table.values()))
    return Tuning(state.get("criterion", str), table, state.whole("chosen", 0, rows - 1))


def read_basis(state: State, width: int) -> Any:
    """Rebuild kernels or terms."""
    if state.has("terms"):
        terms = state.array("terms", None, 2, dtype=int)
        return PolynomialBasis(terms, state.array("low", width), state.array("high", width))
    columns = state.array("columns", None, dtype=int) if state.has("columns") else None
    require((bandwidth := state.number("bandwidth")) > 0)
    return KernelBasis(state.array("centers", None, width), bandwidth, columns)


_FORMS: dict[str, Any] = {"kernels": KernelRatio, "log-odds": LogisticRatio}
_FORMS |= {"densities": DensityQuotient, "weights": WeightsOnly}


def _read_model(state: State, width: int) -> RatioModel:
    form, model = state.choice("form", _FORMS), RatioModel()
    if form == "weights":
        return WeightsOnly()
    if form == "densities":
        parts = (read_basis(state.part(name), width) for name in ("train", "test"))
        model = DensityQuotient(*(Density(part.centers, part.bandwidth) for part in parts))
    else:
        names = ["intercept", "ceiling", "floor"][: 2 + (form == "kernels")]
        basis, coef = read_basis(state.part("basis"), width), state.array("coef", None)
        model = _FORMS[form](basis, coef, *map(state.number, names))
    require(np.isfinite(model.evaluate(np.zeros((1, width)))))
    return model


def fit_state(fit: RatioFit) -> dict[str, Any]:
    """Return the method, the formula of the ratio, the weights and the tuning."""
    form = next(name for name, kind in _FORMS.items() if isinstance(fit.model, kind))
    return asdict(fit) | {"model": asdict(fit.model) | {"form": form}}  # type: ignore[call-overload]


def read_fit(state: State, width: int) -> RatioFit:
    """Rebuild a ratio of so many features."""
    settings, (n, m) = state.part("settings"), state.items("sizes", int)
    clip, relative = settings.choice("clip", CLIPS), settings.number("relative")
    weights = state.array("weights", None)
    require(len(weights) in (0, n) and min(n, m) > 1)
    return RatioFit(
        state.choice("method", METHODS),
        RatioSettings(clip=clip, relative=relative, scale=settings.get("scale", bool)),
        (n, m),
        read_scaling(state.part("scaling"), width),
        _read_model(state.part("model"), width),
        weights,
        read_tuning(state.part("tuning")),
        state.number("outside"),
        tuple(state.items("notes", str)),
    )
