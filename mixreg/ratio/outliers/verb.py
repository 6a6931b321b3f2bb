"""The verb `outliers`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mixreg.core.arguments import one_of, seed_of, whole_number
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.formula.translator import caller_scope
from mixreg.ratio.arguments import AUTO, HUNDRED, stated
from mixreg.ratio.estimators.methods import METHODS
from mixreg.ratio.estimators.scores.conformal import by_neighbours, by_ratio
from mixreg.ratio.features.learning import learn_coding
from mixreg.ratio.features.rows import CodedRows
from mixreg.ratio.features.samples import GivenSample, as_sample, paired
from mixreg.ratio.features.terms import FeatureTerms
from mixreg.ratio.outliers.fitted import FittedOutliers
from mixreg.ratio.outliers.result import OutliersResult


def outliers(
    reference: Any,
    candidates: Any = None,
    *,
    formula: str | None = None,
    method: str = "auto",
    calibration: float | None = None,
    bandwidth: float | Sequence[float] | str = AUTO,
    penalty: float | Sequence[float] | str = AUTO,
    centers: int = HUNDRED,
    scale: bool = True,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> OutliersResult:
    """Score how far each candidate lies from a clean reference sample, with valid p-values.

    The default score grows with the distance to the nearest reference rows, and with any one value
    far beyond its column's tails. A candidate's p-value is its rank among the reference rows, each
    scored without itself.

    Parameters
    ----------
    reference, candidates : DataFrame, Series or array_like
        Rows known to be regular, and the rows to screen. They are read as by `densratio`. Without
        `candidates`, the result is ready to `predict` for rows that come later.
    formula : str, optional
        The features, such as ``"~ . - id"``. By default, every column.
    method : str
        ``"neighbours"`` is the score above. ``"ratio"`` is the paper's, minus the log of
        p_reference / p_candidates by uLSIF, and each named method of `densratio` gives that ratio
        its own way. The next five arguments belong to a ratio. ``"auto"`` is ``"ratio"`` if you
        pass one of them, and otherwise ``"neighbours"``.
    calibration : float, optional
        The share of the reference that is hidden among the candidates to rank them, by default a
        half. More allows smaller p-values, and leaves fewer rows to learn from.
    bandwidth, penalty : float, sequence of float or "auto"
        As for `densratio`, except that "auto" keeps the kernels narrow.
    centers : int
        How many reference rows to centre kernels on.
    scale : bool
        Whether to divide each feature by its standard deviation over both samples.
    seed : int
        Fixes any draws from the reference. One seed gives one answer, whatever `n_jobs` is.
    n_jobs : int, optional
        Threads to use. By default, every core.
    progress : bool or "auto"
        "auto" shows a bar on a terminal or in a notebook, once work passes two seconds.

    Returns
    -------
    OutliersResult

    Examples
    --------
    >>> import numpy as np
    >>> from mixreg import outliers
    >>> reference = np.random.default_rng(0).normal(size=(400, 2))
    >>> found = outliers(reference, [[0.1, -0.3], [6.0, 5.0], [0.5, 0.2]])
    >>> found.flag(fdr=0.1).tolist()
    [False, True, False]
    """
    options = stated(bandwidth=bandwidth, penalty=penalty, centers=centers)
    options |= {} if calibration is None else {"calibration": calibration}
    options |= {} if scale is True else {"scale": scale}
    if one_of("method", method, ["neighbours", "ratio", *METHODS]) == "auto":
        method = "ratio" if options else "neighbours"
    if (is_default := method == "neighbours") and options:
        raise MixregError(
            f"method='neighbours' takes no {next(iter(options))}. It belongs to 'ratio'."
        )
    method = "ulsif" if method == "ratio" else method
    seed, workers = seed_of(seed), Workers(n_jobs, progress, "outliers")
    samples: Sequence[GivenSample] = [as_sample(reference, "reference")]
    if candidates is not None:
        samples = paired(reference, candidates, ("reference", "candidates"))
    terms = FeatureTerms.of(formula, samples, caller_scope())
    coding, (clean, *rest) = learn_coding(
        terms, samples, keep_gaps=is_default, keep_constants=is_default
    )
    screened = rest[0] if rest else CodedRows(clean.matrix[:0], clean.kept[:0], clean.index[:0])
    with workers:
        if is_default:
            is_factor = np.array([bool(levels) for levels in coding.variables.values()])
            known, new = (coding.variables_of(rows.matrix) for rows in (clean, screened))
            fit = by_neighbours(known, new, is_factor, seed, workers)
        else:
            # Points chosen by hand could be calibration rows, which would spoil the p-values.
            options |= {"centers": whole_number("centers", centers)}
            fit = by_ratio(
                clean.matrix, screened.matrix, method=method, **options, seed=seed, workers=workers
            )
    clean, screened = (replace(rows, originals=None) for rows in (clean, screened))
    notes, kept = ([], coding) if is_default else (coding.notes, None)
    fitted = FittedOutliers(coding.names, fit, clean, screened, notes, kept, workers.count)
    return OutliersResult(fitted)
