"""The functions and constants that a formula may use without defining them."""

from functools import partial, reduce
from typing import Any

import numpy as np

from mixreg.formula import bases, factors, functions, operators
from mixreg.formula.contrasts import CONTRASTS
from mixreg.formula.values import as_character, as_list, as_numbers, elementwise


def _of_one_number(names: str) -> dict[str, Any]:
    def unary(function: np.ufunc) -> Any:
        return lambda x: elementwise(function)(x)

    return {name: unary(getattr(np, name.replace("ceiling", "ceil"))) for name in names.split()}


CONSTANTS = {"pi": np.pi, "Inf": np.inf, "TRUE": True, "FALSE": False, "NULL": None}
CONSTANTS |= {"True": True, "False": False, "None": None}

RESERVED: dict[str, Any] = {
    **_of_one_number("abs sign sqrt floor ceiling exp expm1 log10 log1p log2"),
    **_of_one_number("sin cos tan tanh asin acos atan"),
    **CONTRASTS,
    "I": lambda x: x,
    "offset": lambda x: as_numbers(x),
    "log": functions.log,
    "round": functions.rounded,
    "pmin": elementwise(lambda *values: reduce(np.minimum, values)),
    "pmax": elementwise(lambda *values: reduce(np.maximum, values)),
    "c": functions.combine,
    "seq": functions.sequence,
    "ifelse": factors.if_else,
    "center": bases.center,
    "scale": bases.scale,
    "poly": bases.poly,
    "bs": bases.b_spline,
    "ns": bases.natural_spline,
    "cr": partial(bases.cubic_spline, False),
    "cc": partial(bases.cubic_spline, True),
    "Surv": functions.survival,
    "C": factors.with_contrasts,
    "factor": factors.factor,
    "as.factor": factors.as_factor,
    "as_factor": factors.as_factor,
    "ordered": factors.ordered,
    "relevel": factors.relevel,
    "cut": factors.cut,
    "as.character": as_character,
    "as.numeric": factors.as_numeric,
    "as.integer": lambda x: np.trunc(factors.as_numeric(x)),
}
"""These come before the caller's functions of the same name: their `scale` may be sklearn's."""

SUMMARIES: dict[str, Any] = {
    **{name: functions.summary(getattr(np, name)) for name in ("mean", "median")},
    **{name: functions.summary(getattr(np, name)) for name in ("min", "max", "sum")},
    "sd": functions.summary(partial(np.std, ddof=1)),
    "var": functions.summary(partial(np.var, ddof=1)),
    "range": functions.summary(lambda x: [x.min(), x.max()]),
    "IQR": functions.summary(lambda x: np.ptp(np.quantile(x, [0.25, 0.75]))),
    "quantile": functions.quantile,
    "levels": factors.levels_of,
}
"""Of a column, these may only set knots, breaks, levels and the like."""

FUNCTIONS: dict[str, Any] = {
    **RESERVED,
    **SUMMARIES,
    **_of_one_number("trunc sinh cosh asinh acosh atanh"),
    "plogis": functions.special("expit"),
    "qlogis": functions.special("logit"),
    "pnorm": functions.special("ndtr"),
    "qnorm": functions.special("ndtri"),
    "lgamma": functions.special("gammaln"),
    "signif": functions.significant,
    "findInterval": functions.find_interval,
    "cbind": functions.bind,
    "rowSums": functions.across(np.sum),
    "rowMeans": functions.across(np.mean),
    "rev": lambda x: as_list(x)[::-1],
    "as.Date": functions.as_date,
    "xor": operators.exclusive_or,
    "as.logical": operators.as_logical,
    "as.double": factors.as_numeric,
    "as.ordered": factors.ordered,
    "droplevels": factors.factor,
    "interaction": factors.interaction,
    "paste": factors.paste,
    "paste0": lambda *values: factors.paste(*values, sep=""),
    "polym": bases.poly,
    "s": bases.smooth,
}

# What a function does to the columns that it is given.
FACTOR_MAKERS = {
    "C",
    "factor",
    "as.factor",
    "as_factor",
    "ordered",
    "as.ordered",
    "droplevels",
    "relevel",
}
TYPE_SETTERS = FACTOR_MAKERS | {"interaction", "paste", "paste0"}
TYPE_SETTERS |= {"as.character", "as.numeric", "as.double", "as.integer"}
STEPPING = TYPE_SETTERS - {"as.numeric", "as.double"} | {"cut", "findInterval", "as.logical"}
STEPPING |= {"floor", "ceiling", "trunc", "round", "signif", "sign"}
STEPPING |= {f"np.{name}" for name in ("floor", "ceil", "trunc", "round", "rint", "sign", "isin")}
STEPPING |= {f"np.{name}" for name in ("less", "less_equal", "greater", "greater_equal")}
STEPPING |= {"np.equal", "np.not_equal", "np.mod", "np.floor_divide"}
TAKE_SUMMARIES = FACTOR_MAKERS | {"cut", "scale", "bs", "ns", "cr", "cc"}

_NUMPY_EXTRAS = ("clip", "where", "round", "isin", "array", "pi", "e")


def is_numpy(name: str) -> bool:
    """Say whether a dotted name is one of NumPy's that can do nothing but compute."""
    head, _, attribute = name.partition(".")
    is_pure = attribute in _NUMPY_EXTRAS or isinstance(vars(np).get(attribute), np.ufunc)
    return head == "np" and is_pure
