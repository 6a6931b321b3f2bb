"""The functions and constants that a formula may use without defining them."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms
from formulaic.transforms import TRANSFORMS, stateful_transform

from mixreg.core.errors import MixregError, warn
from mixreg.formula.columns import as_levels, observed_levels

FACTOR_FUNCTIONS = ("C", "factor", "as_factor", "relevel")
R_SPELLINGS = {"as.factor": "as_factor", "as.numeric": "as_numeric", "as.integer": "as_integer"}
R_SPELLINGS |= {"as.character": "as_factor", "ordered": "as_factor"}
NUMPY_EXTRAS = ("clip", "where", "round", "array", "pi", "e")


def _series(values: Any) -> pd.Series:
    # An inner call may have wrapped its values for formulaic.
    return pd.Series(getattr(values, "__wrapped__", values))


@stateful_transform
def _factor(values: Any, contrasts: Any = None, levels: Any = None, _state: Any = None) -> Any:
    # R's second argument is the levels, and formulaic's is the contrasts.
    if isinstance(contrasts, list) and np.ndim(contrasts) == 1:
        contrasts, levels = None, contrasts
    values = _series(values)
    if "levels" not in _state:
        seen = observed_levels(values)
        _state["levels"] = seen if levels is None else [v for v in levels if v in seen]
    coded = as_levels(
        values, _state["levels"], values.name if isinstance(values.name, str) else "C()"
    )
    return transforms.C(pd.Series(coded), contrasts)


@stateful_transform
def _relevel(values: Any, ref: Any, _state: Any = None) -> Any:
    seen = _state.get("levels") or observed_levels(_series(values))
    ref = next((level for level in seen if str(level) == ref), ref)
    if ref not in seen:
        raise MixregError(f"relevel() was given ref={ref!r}, which is not among the levels {seen}.")
    return _factor(values, levels=sorted(seen, key=lambda level: level != ref), _state=_state)


@stateful_transform
def _b_spline(x: Any, df: int | None = None, _state: Any = None, **options: Any) -> Any:
    options = _spline_options(options)
    basis = transforms.basis_spline(x, df, _state=_state, **{"extrapolation": "extend"} | options)
    low, high = _state["lower_bound"], _state["upper_bound"]
    if "extrapolation" not in options and (np.min(x) < low or np.max(x) > high):
        warn(f"bs() is extrapolated beyond its range, {low:g} to {high:g}. ns() is safer there.")
    return basis


@stateful_transform
def _natural_spline(x: Any, df: int | None = None, _state: Any = None, **options: Any) -> Any:
    # Like R's, the basis is 0 at the left boundary, which matters in an interaction.
    options = _spline_options(options)
    if df == 1:
        raise MixregError("ns(x, 1) is a straight line. Write x, or give more degrees of freedom.")
    size = len(options["knots"]) + 2 if "knots" in options else (df or 0) + 1
    return transforms.natural_cubic_spline(
        x, df, constraints=np.eye(size)[:1], _state=_state, **options
    )


def _centred(spline: Callable[..., Any]) -> Callable[..., Any]:
    # Left as it is, a cubic spline's basis holds the intercept a second time.
    @stateful_transform
    def centred(x: Any, df: int | None = None, _state: Any = None, **options: Any) -> Any:
        return spline(x, df, _state=_state, **{"constraints": "center"} | _spline_options(options))

    return centred


def _spline_options(options: dict[str, Any]) -> dict[str, Any]:
    # R's spellings, and its single knot.
    renamed = {
        "include_intercept" if name == "intercept" else name: v for name, v in options.items()
    }
    return renamed | ({"knots": np.ravel(options["knots"]).tolist()} if "knots" in options else {})


@stateful_transform
def _cut(x: Any, breaks: Any, right: bool = True, _state: Any = None) -> Any:
    if "breaks" not in _state:
        _state["breaks"] = pd.cut(x, breaks, right=right, retbins=True)[1].astype(float).tolist()
    bins = pd.Series(pd.cut(x, _state["breaks"], right=right))
    if bins.isna().any():
        raise MixregError(f"cut() has a value outside its breaks, {_state['breaks']}.")
    return _factor(bins.cat.rename_categories(str), _state=_state)


@stateful_transform
def _if_else(condition: Any, yes: Any, no: Any, _state: Any = None) -> Any:
    values = np.where(condition, yes, no)
    return values if values.dtype.kind in "fiub" else _factor(values, _state=_state)


def _logical(values: Any) -> Any:
    series = pd.Series(values)
    coded = as_levels(series * 1.0, [0, 1], str(series.name)).rename_categories([False, True])
    return transforms.C(pd.Series(coded))


def _as_numeric(values: Any) -> Any:
    if hasattr(values, "__wrapped__"):  # as in R, a call to factor() gives its codes
        return _series(values).cat.codes + 1.0
    return pd.to_numeric(_series(values).astype(object)).astype(float)


def _log(x: Any, base: float = np.e) -> Any:
    return np.log(x) / np.log(base)


VOCABULARY: dict[str, Any] = {
    **{name: TRANSFORMS[name] for name in ("I", "center", "scale", "poly", "contr")},
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    **{name: getattr(np, name) for name in "abs exp expm1 floor log10 log1p log2 round".split()},  # noqa: SIM905
    **{name: getattr(np, name) for name in "sign sqrt sin cos tan tanh asin acos atan pi".split()},  # noqa: SIM905
    **dict.fromkeys(("C", "factor", "as_factor"), _factor),
    "relevel": _relevel,
    "bs": _b_spline,
    "ns": _natural_spline,
    "cr": _centred(transforms.natural_cubic_spline),
    "cc": _centred(transforms.cyclic_cubic_spline),
    "np": np,
    "log": _log,
    "ceiling": np.ceil,
    "offset": TRANSFORMS["I"],
    "ifelse": _if_else,
    "cut": _cut,
    **dict.fromkeys(("as_logical", "logical_I"), _logical),
    "as_float": lambda values: values * 1.0,
    "seq": lambda first, last, by=1: np.arange(first, last + by / 2, by).tolist(),
    "Inf": np.inf,
    "pmin": lambda *values: reduce(np.minimum, values),
    "pmax": lambda *values: reduce(np.maximum, values),
    "as_numeric": _as_numeric,
    "as_integer": lambda values: np.trunc(_as_numeric(values)),
    "is_in": lambda values, choices: pd.Series(values).isin(np.atleast_1d(choices)),
    "is_second_level": lambda values: values.cat.codes == 1,
    "c": lambda *values: list(values),
    "TRUE": True,
    "FALSE": False,
}


def is_built_in(name: str) -> bool:
    """Say whether a name, perhaps dotted, is the vocabulary's and can do nothing but compute."""
    head, _, attribute = name.partition(".")
    if head == "np":
        return attribute in NUMPY_EXTRAS or isinstance(vars(np).get(attribute), np.ufunc)
    if head == "contr":
        return attribute in ("treatment", "sum", "helmert", "diff", "poly", "SAS")
    return name in VOCABULARY or name in ("True", "False", "None")
