"""Wald tests of whether components differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.mixture.inference.errors import Errors
from mixreg.regression.estimates import INDEX, Estimates, position_of


def wald_test(
    estimates: Estimates, terms: Any, components: Sequence[int | str] | None, part: str
) -> pd.DataFrame:
    """Return a χ² test of each contrast."""
    if terms is None or all(isinstance(term, str) for term in np.ravel(np.array(terms, object))):
        contrasts = _contrasts(estimates, terms, components, part)
    else:
        try:
            contrasts = {"contrast": np.atleast_2d(np.asarray(terms, float))}
        except (TypeError, ValueError):
            raise MixregError("terms must be names of terms, or a matrix of numbers.") from None
        if contrasts["contrast"].shape[1] != len(estimates.index):
            raise MixregError(f"A contrast needs {len(estimates.index)} columns, one per estimate.")
    rows = [_wald(matrix, estimates.values, estimates.errors) for matrix in contrasts.values()]
    columns = ["estimate", "std_error", "statistic", "df", "p_value"]
    return pd.DataFrame(rows, pd.Index(contrasts, name="term"), columns)


def _contrasts(
    estimates: Estimates, terms: Any, components: Sequence[int | str] | None, part: str
) -> dict[str, Floats]:
    table, names = estimates.index.to_frame(index=False), estimates.names
    given = names if components is None else np.ravel(np.array(components, object))
    chosen = sorted({position_of("components", component, names) for component in given})
    if len(chosen) < 2:
        raise MixregError(f"A contrast needs two or more of the components {names}.")
    table = table[table["part"] == one_of("part", part, list(table["part"].unique()))]
    known = list(table["term"].unique())
    wanted = known if terms is None else []
    for term in [] if terms is None else np.ravel(terms).tolist():
        # A factor's name stands for all its levels.
        levels = [name for name in known if name.startswith(f"{term}[") and ":" not in name]
        wanted += levels or [one_of("terms", term, known)]
    contrasts = {}
    for (response, term), rows in table[table["term"].isin(wanted)].groupby(INDEX[2:], sort=False):
        # The weights of the baseline are fixed at 0, and have no row.
        picks = np.zeros((len(names), len(estimates.index)))
        picks[estimates.owners[rows.index], rows.index] = 1
        name = f"{response}: {term}" if response and table["response"].nunique() > 1 else term
        contrasts[name] = picks[chosen[1:]] - picks[chosen[0]]
    return contrasts | ({"all": np.vstack(list(contrasts.values()))} if len(contrasts) > 1 else {})


def _wald(contrasts: Floats, values: Floats, errors: Errors) -> tuple[float, ...]:
    used = contrasts.any(axis=0)
    contrasts, covariance = contrasts[:, used], errors.covariance[np.ix_(used, used)]
    single = np.nan, np.nan
    if len(contrasts) == 1:
        single = contrasts[0] @ values[used], np.sqrt(abs(contrasts[0] @ covariance @ contrasts[0]))
    return *single, *chi_squared(contrasts, values[used], covariance, errors.clusters)


def chi_squared(
    contrasts: Floats, values: Floats, covariance: Floats, clusters: int
) -> tuple[float, int, float]:
    """Return the statistic, the degrees of freedom and the p-value for contrasts of 0."""
    differences, spread = contrasts @ values, contrasts @ covariance @ contrasts.T
    # G clusters can support a test of G - 1 contrasts at most.
    if np.isnan(spread).any() or 0 < clusters <= len(contrasts):
        return np.nan, len(contrasts), np.nan
    # Tied and shared estimates cannot differ, and add no degree of freedom.
    units = np.sqrt(contrasts**2 @ covariance.diagonal()) + 1e-300
    strengths, directions = np.linalg.eigh(spread / units / units[:, None])
    kept = strengths > 1e-13
    statistic = ((directions.T @ (differences / units))[kept] ** 2 / strengths[kept]).sum()
    return (
        statistic,
        int(kept.sum()),
        special.chdtrc(kept.sum(), statistic) if kept.any() else np.nan,
    )
