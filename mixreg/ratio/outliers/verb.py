"""The verb `outliers`."""

from collections.abc import Sequence
from typing import Any

from mixreg.core.arguments import seed_of, whole_number
from mixreg.core.workers import Workers
from mixreg.formula.translator import caller_scope
from mixreg.ratio.estimators.conformal import fit_outliers
from mixreg.ratio.features import FeatureCoding, FeatureTerms
from mixreg.ratio.outliers.fitted import FittedOutliers
from mixreg.ratio.outliers.result import OutliersResult
from mixreg.ratio.samples import paired


def outliers(
    reference: Any,
    candidates: Any,
    *,
    formula: str | None = None,
    method: str = "ulsif",
    calibration: float = 0.5,
    bandwidth: float | Sequence[float] | str = "auto",
    penalty: float | Sequence[float] | str = "auto",
    centers: int = 100,
    scale: bool = True,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
) -> OutliersResult:
    """Score how far each candidate lies from a clean reference sample, with valid p-values.

    The ratio p_reference / p_candidates is near 1 at regular rows and small at outliers. Part of
    the reference is hidden among the candidates during the fit, and each candidate's p-value is
    its rank among those rows.

    Parameters
    ----------
    reference, candidates : DataFrame, Series or array_like
        Rows known to be regular, and the rows to screen. They are read as by `densratio`.
    formula : str, optional
        The features, such as ``"~ . - id"``. By default, every column.
    method : str
        As for `densratio`.
    calibration : float
        The share of the reference that is set aside to rank the candidates. More allows smaller
        p-values, and leaves fewer rows to learn from.
    bandwidth, penalty : float, sequence of float or "auto"
        As for `densratio`, except that "auto" keeps the kernels narrow.
    centers : int
        How many reference rows to centre kernels on.
    scale : bool
        Whether to divide each feature by its standard deviation over both samples.
    seed : int
        Fixes the split of the reference. One seed gives one answer, whatever `n_jobs` is.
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
    options: dict[str, Any] = {"method": method, "calibration": calibration, "scale": scale}
    # Points chosen by hand could be calibration rows, which would spoil the p-values.
    options |= {
        "bandwidth": bandwidth,
        "penalty": penalty,
        "centers": whole_number("centers", centers),
    }
    seed, workers = seed_of(seed), Workers(n_jobs, progress, "outliers")
    samples = paired(reference, candidates, ("reference", "candidates"))
    coding, (clean, screened) = FeatureCoding.learn(
        FeatureTerms.of(formula, samples, caller_scope()), samples
    )
    with workers:
        fit = fit_outliers(clean.matrix, screened.matrix, **options, seed=seed, workers=workers)
    return OutliersResult(FittedOutliers(coding.names, fit, clean, screened, coding.notes))
