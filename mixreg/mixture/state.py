"""A mixture's parameters as a saved file holds them."""

from typing import Any

from mixreg.core.state import State
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model


def mixture_state(mixture: Mixture) -> dict[str, Any]:
    """Return the parameters that the family has."""
    named = {"df": mixture.df, "sigma": mixture.sigma if mixture.distribution.spread else None}
    named |= {"dispersion": mixture.dispersion, "effects": mixture.effects}
    return {"coef": mixture.coef, "log_odds": mixture.gate, "limits": mixture.limits} | named


def read_mixture(state: State, model: Model, K: int) -> Mixture:
    """Rebuild a mixture, which must have the shape of the model."""
    coef = state.array("coef", K, model.p, model.q)
    gate = state.array("log_odds", K + model.n_fixed, model.gate.columns)
    sigma = state.array("sigma", K, model.p, model.p) if state.has("sigma") else None
    df = state.array("df", K) if state.has("df") else None
    limits = state.array("limits", K, model.p, 2, finite=False) if state.has("limits") else None
    m, is_mixed = model.spread_columns, model.family.is_mixed
    dispersion = state.array("dispersion", K, m) if m and not is_mixed else None
    effects = state.array("effects", K, m, m) if is_mixed else None
    return Mixture(
        coef,
        gate,
        sigma,
        model.family.name,
        df,
        model.gate,
        limits,
        model.fixed,
        dispersion,
        effects,
    )
