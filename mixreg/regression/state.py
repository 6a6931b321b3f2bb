"""A fit as a saved file holds it."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.limits import LIMITS
from mixreg.core.state import State, require
from mixreg.formula import state as formulas
from mixreg.formula.responses import Responses
from mixreg.mixture.fit.control import Control
from mixreg.mixture.fit.scaling import Scaling, Totals
from mixreg.mixture.fit.search import STATUSES, Fit
from mixreg.mixture.fit.validation import HeldOut
from mixreg.mixture.fixed import Fixed
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.inference.errors import Errors, entries
from mixreg.mixture.model import Model
from mixreg.mixture.runner import entropy
from mixreg.mixture.sample import Sample
from mixreg.mixture.state import mixture_state, read_mixture
from mixreg.regression.analysis import Analysis, Searched, Settings
from mixreg.regression.checks import COV_TYPES, family_of
from mixreg.regression.data.coding import Coding, Spread, Variant
from mixreg.regression.data.prepared import Kind, Prepared
from mixreg.regression.data.remote import Remote
from mixreg.regression.data.rows import Data, RowArguments
from mixreg.regression.fitted import Fitted
from mixreg.selection.choice import Choice
from mixreg.selection.selection import Selection


def state_of(fit: Fitted) -> dict[str, Any]:
    """Return the formulas, the data, every model's parameters, and the choice."""
    analysis, coding, data, remote = fit.analysis, fit.coding, fit.data, fit.prepared.remote
    # A Dask frame stays behind, and without it errors cannot be worked out.
    errors = {} if remote is None else remote.errors | {fit.selection.index: fit.estimates.errors}
    return coded_state(coding, data) | {
        "inflate": coding.fixed.point,
        "noise": coding.fixed.box and np.array(coding.fixed.box),
        "censored": fit.variant.bounds and np.array(fit.variant.bounds),
        "spread": (spread := fit.variant.spread)
        and spread._asdict() | {"design": formulas.design_state(spread.design)},
        "settings": asdict(fit.settings),
        "totals": fit.totals._asdict(),
        "kinds": [_kind_state(searched) for searched in analysis.searched],
        "held_out": analysis.held_out and analysis.held_out._asdict(),
        "dask": remote and {"rows": remote.rows, "complete_rows": remote.complete_rows},
        "errors": [
            {"model": at, "covariance": e.spread, "withheld": e.withheld}
            | {"unseen": e.unseen, "clusters": e.clusters}
            for at, e in errors.items()
        ],
        "choice": fit.selection.choice.to_state(),
        "selected": fit.selection.index,
    }


def coded_state(coding: Coding, data: Data) -> dict[str, Any]:
    """Return the family, the responses and the rows."""
    responses = coding.responses
    return {
        "family": coding.family.name,
        "df": coding.family.given_tail,
        "responses": {"names": responses.names, "design": formulas.design_state(responses.design)},
        "levels": coding.schema.levels,
        "groups_column": coding.groups,
        "data": {name: getattr(data, name) for name in ("weights", "groups", "clusters")}
        | {"rows": formulas.rows_state(data.rows)},
    }


def _kind_state(searched: Searched) -> dict[str, Any]:
    kind, scaling = searched.kind, searched.scaling
    return kind.arguments | {
        "means_design": formulas.design_state(kind.variant.mean),
        "weights_design": formulas.design_state(kind.variant.gate),
        "shared_columns": kind.variant.shared,
        "means_whitener": scaling.design,
        "weights_whitener": scaling.gate,
        "weights_bulk": searched.model.gate.unit,  # type: ignore[attr-defined]
        "spread_whitener": scaling.spread,
        "least_squares": scaling.base,
        "residual_sd": scaling.scales,
        "fits": [
            vars(fit)
            | {"mixture": fit.mixture and mixture_state(fit.mixture)}
            | {"rivals": {origin: mixture_state(rival) for origin, rival in fit.rivals.items()}}
            for fit in searched.fits
        ],
    }


def read_coded(state: State) -> tuple[Coding, Data]:
    """Read what `coded_state` returned."""
    responses = state.part("responses")
    coding = Coding(
        formulas.read_schema(state.part("levels")),
        Responses(responses.items("names", str), formulas.read_design(responses.part("design"))),
        family_of(state.get("family", str), state.get("df", float | None), ["full"]),
        state.get("groups_column", str | None),
    )
    return coding, _data(state.part("data"))


def read_fitted(state: State) -> Fitted:
    """Rebuild a fit, and check that its formulas still code its rows."""
    (coding, data), settings = read_coded(state), _settings(state.part("settings"))
    box = state.array("noise", len(coding.response_names), 2) if state.has("noise") else None
    point = state.get("inflate", float | None)
    coding = replace(
        coding, fixed=Fixed(point, None if box is None else tuple(map(tuple, box.tolist())))
    )
    common = _common(state)
    counts = state.part("totals")
    searched = [_searched(kind, coding, data, settings.Ks, common) for kind in state.parts("kinds")]
    sizes = counts.whole("rows", 1), counts.whole("units", 1)
    totals = Totals(*sizes, counts.number("weight"), counts.number("unit_weight"))
    require(totals.weight > 0 < totals.unit_weight)
    count, held_out, remote = len(searched) * len(settings.Ks), None, None
    if state.has("held_out"):
        losses = state.part("held_out")
        errors = losses.array("paired_error", count, count, finite=False)
        held_out = HeldOut(losses.array("loss", count, finite=False), errors)
    if state.has("dask"):
        rows = [state.part("dask").whole(name) for name in ("rows", "complete_rows")]
        remote = Remote(None, RowArguments(), rows[0], rows[1])

    prepared = Prepared(coding, data, [each.kind for each in searched], remote)
    analysis = Analysis(prepared, settings, totals, searched, held_out)
    for each in state.parts("errors") if remote else ():
        kind, fit = analysis.models[at := each.whole("model")]
        size, withheld = len(entries(kind.model, kind.scaling, fit.K)), each.items("withheld", str)
        require(len(withheld) == size)
        covariance = each.array("covariance", size, size, finite=False)
        unseen = each.array("unseen", size, None) if each.has("unseen") else np.zeros((size, 0))
        remote.errors[at] = Errors(covariance, withheld, unseen, each.whole("clusters"))  # type: ignore[union-attr]
    choice = Choice.from_state(state.part("choice"), count)
    return Fitted(analysis, Selection(analysis.candidates, choice, state.whole("selected")))


def _common(state: State) -> dict[str, Any]:
    common: dict[str, Any] = {}
    if state.has("censored"):
        common["bounds"] = tuple(state.array("censored", 2, finite=False).tolist())
    if state.has("spread"):
        spread = state.part("spread")
        argument = spread.choice("argument", ("dispersion", "random"))
        design = formulas.read_design(spread.part("design"))
        common["spread"] = Spread(argument, spread.get("formula", str), design)
    return common


def _settings(state: State) -> Settings:
    Ks = state.items("Ks", int)
    require(Ks == sorted(set(Ks)) and Ks[0] > 0 and Ks[-1] <= LIMITS["components"])
    settings = Settings(
        Ks,
        Control(**state.get("control", dict)),
        state.choice("cov_type", COV_TYPES),
        state.get("is_importance_weighted", bool),
        state.whole("seed"),
        state.get("n_jobs", int | None),
        state.get("progress", bool | str),
    )
    settings.workers()  # which checks the last two
    return settings


def _data(state: State) -> Data:
    rows = formulas.read_rows(state.part("rows"))
    weights, groups, clusters = (
        state.array(name, len(rows.clean), dtype=dtype) if state.has(name) else None
        for name, dtype in [("weights", float), ("groups", np.int64), ("clusters", np.int64)]
    )
    require(len(rows.clean) and (weights is None or weights.min() >= 0))
    # The kernels index by these codes.
    require(groups is None or np.array_equal(groups, pd.factorize(groups)[0]))
    return Data(rows, weights, groups, clusters)


def _searched(
    state: State, coding: Coding, data: Data, Ks: list[int], common: dict[str, Any]
) -> Searched:
    mean, gate = (
        formulas.read_design(state.part(f"{side}_design")) for side in ("means", "weights")
    )
    formula, weights, covariance = (state.get(n, str) for n in ("formula", "weights", "covariance"))
    variant = Variant.of(formula, weights, mean, gate, state.items("shared_columns", int), **common)
    model = coding.model(variant, covariance, data.groups is not None)
    require(len((sample := coding.sample(variant, data)).y) == model.p)
    scaling = Scaling(
        state.array("means_whitener", None, model.q),
        state.array("weights_whitener", None, model.gate.columns),
        state.array("least_squares", model.p, model.q),
        state.array("residual_sd", model.p),
        state.array("spread_whitener", None, m) if (m := model.spread_columns) else None,
    )
    inner = scaling.inner_model(model)
    require(inner.gate.columns)
    inner = replace(inner, gate=Logistic(inner.gate.columns, state.number("weights_bulk")))
    fits = [_fit(fit, model, K, sample) for fit, K in zip(state.parts("fits"), Ks, strict=True)]
    for fit in fits:
        require(fit.mixture is None or scaling.inner(fit.mixture))
        for each in (fit.ridge, fit.edf):
            require(each is None or each.shape[1] == len(inner.blocks))
    return Searched(Kind(variant, covariance, model), inner, scaling, fits)


def _fit(state: State, model: Model, K: int, sample: Sample) -> Fit:
    fit = Fit(
        K,
        state.get("n_params", int | float),
        state.choice("status", STATUSES),
        state.get("reason", str),
    )
    if not state.has("mixture"):
        return fit
    count = K + model.n_fixed
    floored, heats, rivals = state.items("floored", int), state.part("heats"), state.part("rivals")
    mixture, sizes = read_mixture(state.part("mixture"), model, K), state.array("sizes", count)
    require(set(floored) <= set(range(K)) and len(names := state.items("names", str)) in (0, count))
    require(len({name or str(k) for k, name in enumerate(names, 1)}) == len(names))
    if np.isnan(doubt := state.number("posterior_entropy")):
        entropies = entropy(mixture.posterior(sample).T)
        doubt = np.average(entropies, weights=sample.unit_weights) * sizes.sum()
    return replace(
        fit,
        mixture=mixture,
        posterior_entropy=doubt,
        names=tuple(names),
        baseline=state.whole("baseline", most=count - 1),
        ridge=state.array("ridge", count, None) if model.blocks else None,
        edf=state.array("edf", count, None) if model.blocks else None,
        origin=state.get("origin", str),
        floored=tuple(floored),
        sizes=sizes,
        trace=state.array("trace", None),
        heats={origin: heats.array(origin, None, finite=False) for origin in heats.entries},
        rivals={origin: read_mixture(rivals.part(origin), model, K) for origin in rivals.entries},
        **{name: state.number(name) for name in ("llf", "entropy")},  # type: ignore[arg-type]
    )
