"""The verb `densreg`."""

from dataclasses import replace
from typing import Any

import numpy as np

from mixreg.core.arguments import seed_of, suggesting_keywords
from mixreg.core.arrays import Ints
from mixreg.core.errors import MixregError
from mixreg.density.ensemble import Ensemble
from mixreg.density.fitted import Fitted, Settings
from mixreg.density.folding import FOLDS, MOST_FITTED
from mixreg.density.result import DensregResult
from mixreg.formula import lazy
from mixreg.formula.translator import caller_scope
from mixreg.mixture.fit.scaling import DegenerateResponse
from mixreg.mixture.sample import Sample
from mixreg.regression import checks
from mixreg.regression.data.prepared import prepare
from mixreg.regression.data.remote import needs_memory
from mixreg.regression.data.rows import RowArguments


@suggesting_keywords
def densreg(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    case_weights: Any = None,
    importance_weights: Any = None,
    groups: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> DensregResult:
    """Estimate the whole law of a response given covariates, for prediction.

    The estimate is an average of many mixtures of regressions. Held-out rows decide how many
    components they have, what each kind of mixture counts for, and how far the average is
    sharpened. There is nothing to tune, and no component to interpret: for that, use `mixreg`.

    Parameters
    ----------
    formula : str
        As in R, such as ``"y ~ ."``. Curves and interactions are found without being named.
        ``"y1 + y2 ~ x"`` has a vector response.
    data : DataFrame
        From pandas or polars, or a dict of columns. Rows with a missing value are left out.
    family : str
        That of the components, as for `mixreg`. Mixtures of Gaussians take any shape, so change
        it for counts, or to keep the law on positive values.
    case_weights : str or array_like, optional
        Frequencies: a row counts this whole number of times.
    importance_weights : str, array_like or the result of `densratio`, optional
        Relative weights. The fit and its scores are then for the population that they describe.
    groups : str or array_like, optional
        Rows with the same value are held out together, so that the fit is right for new groups.
    seed : int
        One seed gives one answer, whatever `n_jobs` is.
    n_jobs : int, optional
        Threads to use. By default, every core.
    progress : bool or "auto"
        "auto" shows a bar on a terminal or in a notebook, once work passes two seconds.

    Returns
    -------
    DensregResult

    Examples
    --------
    >>> from mixreg import datasets, densreg
    >>> fit = densreg("Equivalence ~ NO", datasets.load("ethanol"))
    >>> fit.hdr({"NO": [1.0]}, level=0.8).round(1)
       lower  upper
    0    0.6    0.7
    0    1.1    1.2
    """
    if not isinstance(formula, str):
        raise MixregError(f"formula must be one string, such as 'y ~ .', not {formula!r}.")
    if lazy.is_lazy(data):
        raise needs_memory("densreg")
    by_row = RowArguments(case_weights, importance_weights, groups)
    checks.cov_type_of("observed", by_row)  # which refuses two kinds of weights
    settings = Settings(importance_weights is not None, seed_of(seed), n_jobs, progress)
    call = checks.call_of(formula, by_row, [1], family=family)
    with settings.workers() as workers:
        prepared, _, matrices = prepare(call, data, caller_scope(), settings.seed)
        (kind,), coding, rows = prepared.kinds, prepared.coding, prepared.data
        if kind.model.censored or kind.model.blocks:
            raise MixregError(
                "densreg takes no Surv(), and no s(): it finds curves by itself. mixreg has both."
            )
        try:
            sample = coding.with_response(kind.variant.sample(rows.rows, matrices), rows.rows)
        except MixregError as error:
            raise MixregError(str(error).replace("pass inflate", "use mixreg's inflate")) from None
        model, are_counts = replace(kind.model, grouped=False), importance_weights is None
        sample = replace(sample, weights=rows.weights, groups=rows.groups)
        order = _order(sample, are_counts)
        try:
            ensemble = Ensemble.of(model, sample.take(order), are_counts, settings.seed, workers)
        except DegenerateResponse as error:
            raise error.named(coding.response_names) from None
    ensemble = replace(ensemble, judges=order[ensemble.judges])
    return DensregResult(Fitted(prepared, settings, ensemble))


def _order(sample: Sample, are_counts: bool) -> Ints:
    """Return the rows that count: each group's together, or else in one order however they came."""
    kept = np.flatnonzero(sample.row_weights)
    if len(kept) < FOLDS:
        raise MixregError(f"densreg needs {FOLDS} rows for its folds, and there are {len(kept)}.")
    weights = sample.row_weights / sample.row_weights.sum()
    if not are_counts and (size := 1 / (weights @ weights)) < FOLDS - 1:
        raise MixregError(
            f"The importance weights are so uneven that the data are worth {size:.1f} rows, too "
            "few for a density. Cap the largest weights."
        )
    if sample.groups is None:
        return kept if len(kept) > MOST_FITTED else kept[sample.take(kept).fixed_order()]
    if len(kept) - np.bincount(groups := sample.groups[kept]).max() < FOLDS - 1:
        raise MixregError("All or nearly all the rows are in one group, so it cannot be held out.")
    return kept[np.argsort(groups, kind="stable")]
