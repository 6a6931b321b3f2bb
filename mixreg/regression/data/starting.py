"""The `start` argument: a fit, a mixture, posteriors or labels."""

from typing import Any

import numpy as np
import pandas as pd

from mixreg.core import limits
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import per_row
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.search import Fit, refit
from mixreg.mixture.fit.starts import FIRST_FIXED_ODDS
from mixreg.mixture.mixture import Mixture
from mixreg.regression.data.prepared import Kind, Prepared


def read_start(start: Any, frame: pd.DataFrame, prepared: Prepared) -> Mixture | Floats:
    """Return a mixture, or else posteriors with a row per row of a sample."""
    if isinstance(start, Mixture):
        return start
    if prepared.remote is not None:
        raise MixregError("With a Dask frame, start must be a Mixture, such as fit.mixture.")
    data = prepared.data
    if hasattr(start, "posterior"):
        # Through its posteriors, a fit can start a model with other formulas.
        start = start.posterior(frame).iloc[:, : start.K]
        start = start.assign(**dict.fromkeys(prepared.coding.fixed.names, FIRST_FIXED_ODDS))
    if np.ndim(start) != 2:
        codes, levels = pd.factorize(per_row(frame, start, "start")[data.rows.kept], sort=True)
        limits.check("components", len(levels), "The labels of start make")
        posteriors = (codes[:, None] == np.arange(len(levels))) * 1.0
    else:
        table = start if isinstance(start, pd.DataFrame) else dict(enumerate(np.asarray(start).T))
        lines = [per_row(frame, values, "start") for _, values in table.items()]
        posteriors = np.column_stack([pd.to_numeric(line, errors="coerce") for line in lines])
        posteriors = np.nan_to_num(posteriors.astype(float)[data.rows.kept])
    if (posteriors < 0).any() or not posteriors.any(axis=0).all() or posteriors.size == 0:
        raise MixregError("start must give every component some rows, and no negative posterior.")
    return posteriors[data.order]


def K_of_start(start: Mixture | Floats, prepared: Prepared, asked: list[int] | None) -> int:
    """Return the start's number of components, which must be the one that was asked for."""
    K = start.K if isinstance(start, Mixture) else start.shape[1] - len(prepared.coding.fixed.names)
    if K < 1:
        raise MixregError("start needs a regression, before its point mass or noise.")
    limits.check("components", K, "start has")
    if asked not in (None, [K]):
        raise MixregError(f"start has {K} components, so K must be {K} or be left out.")
    return K


def fits_from(
    start: Mixture | Floats, prepared: Prepared, problem: Problem, kind: Kind
) -> list[Fit]:
    """Iterate from the start alone."""
    if not isinstance(start, Mixture):
        return [refit(problem, problem.theta_from_posteriors(prepared.sample(kind), start))]
    needed = (kind.model.p, kind.model.q, kind.model.gate.columns)
    if (found := (*start.coef.shape[1:], start.gate.shape[1])) != needed:
        raise MixregError(
            f"The formulas have {needed} responses, mean columns and weight columns, "
            f"but start has {found}."
        )
    varying = start.effects if kind.model.family.is_mixed else start.dispersion
    has = len(start.gate) - start.K, 0 if varying is None else varying.shape[1]
    if has != (kind.model.n_fixed, kind.model.spread_columns):
        raise MixregError(
            "start must have the same inflate, noise, dispersion and random as the call. "
            "Or pass the fit itself, which starts from its posteriors."
        )
    return [refit(problem, problem.theta(start))]
