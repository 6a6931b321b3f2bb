"""The checks of `mixreg`'s arguments."""

import re
from typing import Any

import numpy as np

from mixreg.core import limits
from mixreg.core.arguments import alternatives, number, one_of
from mixreg.core.arrays import Ints
from mixreg.core.errors import MixregError
from mixreg.mixture.families import FAMILIES, Family
from mixreg.mixture.fit.control import Control
from mixreg.mixture.model import Model
from mixreg.regression.data.extras import Extras
from mixreg.regression.data.prepared import Call
from mixreg.regression.data.rows import RowArguments

COV_TYPES = ("observed", "sandwich", "cluster")
# Names in other tools, which a match by spelling would mistake.
OTHER_NAMES = dict.fromkeys(["negativebinomial", "negbinomial", "nbinom", "nb", "nb2"], "negbin")
OTHER_NAMES |= {"normal": "gaussian", "t": "student", "logit": "binomial", "logistic": "binomial"}


def control_of(control: object) -> Control:
    """Return the control, or the default one."""
    if control is None or isinstance(control, Control):
        return control or Control()
    raise MixregError(f"control must be a Control, such as Control(starts=100), not {control!r}.")


def cov_type_of(cov_type: object, by_row: RowArguments) -> str:
    """Return the kind of standard errors that the arguments call for."""
    chosen = one_of("cov_type", cov_type, COV_TYPES)
    if by_row.case_weights is not None and by_row.importance_weights is not None:
        raise MixregError("Give case_weights or importance_weights, not both.")
    if by_row.cluster is not None:
        return "cluster"
    if chosen == "cluster":
        raise MixregError("cov_type='cluster' needs cluster=, the column of the clusters.")
    return chosen if by_row.importance_weights is None else "sandwich"


def family_of(name: object, df: object, covariances: list[object]) -> Family:
    """Return the family, with any given degrees of freedom."""
    if meant := OTHER_NAMES.get(re.sub(r"[\W_]", "", str(name).lower())):
        raise MixregError(f"There is no family {name!r}. Did you mean {meant!r}?")
    family = FAMILIES[one_of("family", name.lower() if isinstance(name, str) else name, FAMILIES)]()
    if not family.spread and covariances != ["full"]:
        raise MixregError(f"{family.title.capitalize()} components have no covariance to choose.")
    if df is None:
        return family
    if not family.free_tails:
        raise MixregError("df is the degrees of freedom of family='student'. The data go in data=.")
    return family.admitting(np.array([number("df", df, high=1e6)]))


def check_size(model: Model, K: int, rows: int, groups: Ints | None = None) -> None:
    """Refuse a model that would not fit in memory, or whose Newton step would take hours."""
    layout, advice = model.layout(K), " Use fewer terms, fewer components, or a Dask data frame."
    limits.check(
        "weight parameters", model.gate.n_params(K), f"K = {K} has", " Use fewer terms in weights."
    )
    rows = rows if groups is None or not model.family.is_mixed else int(groups.max()) + 1
    per_start = K * (40 * (layout.tail_at + 1) + 4 * layout.gram_side**2)
    limits.check_memory(
        8 * (2 * rows * layout.residual_line + 4 * per_start), "The fit needs", advice
    )


def call_of(
    formula: Any,
    by_row: RowArguments,
    Ks: list[int],
    weights: Any = None,
    covariance: Any = "full",
    family: object = "gaussian",
    df: object = None,
    shared: object = None,
    **extras: Any,
) -> Call:
    """Check the arguments that say which models to fit."""
    formulas, covariances = alternatives(formula, "formula"), alternatives(covariance, "covariance")
    gates = alternatives("~ 1" if weights is None else weights, "weights")
    count = len(formulas) * len(gates) * len(covariances) * len(Ks)
    limits.check("models", count, "The collection has")
    kind = family_of(family, df, covariances)
    return Call(formulas, gates, covariances, shared, kind, by_row, Extras.of(**extras))
