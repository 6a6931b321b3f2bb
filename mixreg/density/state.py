"""A fit as a saved file holds it."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mixreg.core.state import State, require
from mixreg.density.average import Average, Members, Sharpening
from mixreg.density.basis import KNOTS, Basis
from mixreg.density.ensemble import Ensemble, RungRecord
from mixreg.density.fitted import Fitted, Settings
from mixreg.formula import state as formulas
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.model import Model
from mixreg.mixture.state import mixture_state, read_mixture
from mixreg.regression.data.coding import Variant
from mixreg.regression.data.prepared import Kind, Prepared
from mixreg.regression.state import coded_state, read_coded


def state_of(fit: Fitted) -> dict[str, Any]:
    """Return the formula, the data, the members and the folds."""
    ensemble, average, basis = fit.ensemble, fit.average, fit.average.basis
    components, doubts, sizes = average.members
    return coded_state(fit.coding, fit.data) | {
        "formula": fit.variant.formula,
        "means_design": formulas.design_state(fit.variant.mean),
        "weights_design": formulas.design_state(fit.variant.gate),
        "settings": asdict(fit.settings),
        "basis": asdict(basis),
        "components": mixture_state(components) | {"parameters_per_row": doubts},
        "members": {"K": sizes, "shares": average.shares},
        "response_sd": average.spreads,
        "sharpening": average.sharpening._asdict(),
        "rungs": [rung._asdict() for rung in ensemble.rungs],
        "scored_rows": ensemble.judges,
        "held_out": ensemble.held,
    }


def read_fitted(state: State) -> Fitted:
    """Rebuild a fit, and check that it can answer for a row of its own."""
    (coding, data), given = read_coded(state), state.part("settings")
    designs = (formulas.read_design(state.part(f"{side}_design")) for side in ("means", "weights"))
    variant = Variant.of(state.get("formula", str), "~ 1", next(designs), next(designs), [])
    kind = Kind(variant, "full", coding.model(variant, "full", False))
    settings = Settings(
        given.get("is_importance_weighted", bool),
        given.whole("seed"),
        given.get("n_jobs", int | None),
        given.get("progress", bool | str),
    )
    settings.workers()  # which checks the last two
    average, judges = (
        _average(state, kind.model),
        _positions(state, "scored_rows", len(data.rows.clean), None),
    )
    held = state.array("held_out", None, len(judges))
    require(len(average.shares) % len(held) == 0 and held.min() >= 0 and held.any(axis=0).all())
    rungs = [
        RungRecord(r.get("style", str), r.whole("K", 1), r.number("log_loss"), r.number("share"))
        for r in state.parts("rungs")
    ]
    fit = Fitted(Prepared(coding, data, [kind]), settings, Ensemble(average, rungs, judges, held))
    require(not np.isnan(average.logpdf(fit.judges.take(slice(1)))).any())
    return fit


def _average(state: State, model: Model) -> Average:
    basis, components = _basis(state.part("basis"), model.q), state.part("components")
    sizes = state.part("members").array("K", None, dtype=np.int64)
    shares, spreads = (
        state.part("members").array("shares", len(sizes)),
        state.array("response_sd", model.p),
    )
    model, count = replace(model, q=basis.size, gate=Logistic(basis.straight)), int(sizes.sum())
    doubts = components.array("parameters_per_row", count)
    trim, stretch = (state.part("sharpening").number(name) for name in Sharpening._fields)
    require(sizes.min() > 0 and shares.min() > 0 and abs(shares.sum() - 1) < 1e-9)
    require(doubts.min() >= 0 and 0 <= trim < 1 and 0 < stretch < np.inf)
    members = Members(read_mixture(components, model, count), doubts, sizes)
    return Average(basis, members, shares, spreads, Sharpening(trim, stretch))


def _basis(state: State, width: int) -> Basis:
    d = len(columns := _positions(state, "columns", width, None))
    centres, scales, knots = (
        state.array("centres", d),
        state.array("scales", d),
        state.array("knots", d, KNOTS),
    )
    require((scales > 0).all() and (knots[:, 0] < knots[:, -1]).all())
    products, waves = (
        _positions(state, "products", d, 2, None),
        state.array("waves", 2, None, dtype=np.int64),
    )
    require(np.isin(waves[0], range(d)).all() and (waves[1] > 0).all())
    return Basis(columns, centres, scales, knots, products, waves)


def _positions(state: State, name: str, count: int, *shape: int | None) -> np.ndarray:
    positions = state.array(name, *shape, dtype=np.int64)
    require(((positions >= 0) & (positions < count)).all())
    return positions
