"""The likelihood-ratio test of two fits."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from mixreg.core.arguments import seed_of, whole_number
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.mixture.inference.resampling import NullRatios
from mixreg.mixture.sample import Sample
from mixreg.regression.fitted import Fitted
from mixreg.regression.result import MixregResult
from mixreg.results import numbers

# A family that another one holds as a limit.
_LIMITS = {"negbin": "poisson"}


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatio:
    """A likelihood-ratio test.

    Attributes
    ----------
    statistic : float
        Twice the gain in log-likelihood.
    df : int
        The parameters that the larger model adds.
    p_value : float
    method : str
        Where the p-value comes from.
    null_statistics : ndarray
        The bootstrap's statistics. A χ² test has none.
    """

    statistic: float
    df: int
    p_value: float
    method: str
    null_statistics: Floats

    def __repr__(self) -> str:
        return (
            f"Likelihood-ratio test: statistic {numbers.fixed(self.statistic)} on "
            f"{numbers.counted(self.df, 'more parameter')}, p = {self.p_value:.3g} ({self.method})"
        )


def lrtest(a: MixregResult, b: MixregResult, *, B: int = 199, seed: int = 0) -> LikelihoodRatio:
    """Test a fit against a larger one that contains it.

    With the same K, the statistic is referred to χ². With different K that law fails, so a
    parametric bootstrap draws from the smaller fit and searches for both models each time.

    Parameters
    ----------
    a, b : MixregResult
        Fits to the same rows and response, in either order.
    B : int
        The bootstrap's replicates.
    seed : int

    Returns
    -------
    LikelihoodRatio

    Examples
    --------
    >>> from mixreg import datasets, lrtest, mixreg
    >>> ethanol = datasets.load("ethanol")
    >>> constant = mixreg("Equivalence ~ NO", ethanol, K=2)
    >>> lrtest(constant, mixreg("Equivalence ~ NO", ethanol, weights="~ NO", K=2))
    Likelihood-ratio test: statistic 3.16 on 1 more parameter, p = 0.0753 (chi-squared)
    """
    if not (isinstance(a, MixregResult) and isinstance(b, MixregResult)):
        raise MixregError("lrtest compares two results of mixreg().")
    small, large = sorted([a.fitted, b.fitted], key=lambda fit: fit.found.n_params)
    _check_nested(small, large)
    statistic, df = (
        2 * (large.found.llf - small.found.llf),
        int(large.found.n_params - small.found.n_params),
    )
    if statistic < -1e-3:
        raise MixregError(
            "The larger model fits worse, so its search missed the maximum. Refit it with "
            "start= set to the smaller fit, or with more starts."
        )
    statistic = max(statistic, 0.0)
    # A further component, variance or dispersion of 0 lies on the boundary, where χ² fails.
    forms = [
        (f.K, f.model.fixed, f.model.family.is_mixed * f.model.spread_columns)
        for f in (small, large)
    ]
    if forms[0] == forms[1] and small.mixture.family == large.mixture.family:
        return LikelihoodRatio(
            statistic, df, float(special.chdtrc(df, statistic)), "chi-squared", np.zeros(0)
        )
    small.prepared.require_memory("A test of K")
    if small.sample.weights is not None:
        raise MixregError(
            "A test of K simulates the rows, which case weights do not allow. "
            "Repeat the rows instead."
        )
    settings, models = (
        large.settings,
        [(f.kind.model, f.K, f.sample) for f in (small, large)],
    )
    with settings.workers("lrtest") as workers:
        ratios = NullRatios(small.mixture, models, settings.control, workers)
        null = ratios.draw(whole_number("B", B), seed_of(seed))
    null = null[np.isfinite(null)]
    p_value = (1 + int((null >= statistic).sum())) / (1 + len(null))
    return LikelihoodRatio(statistic, df, p_value, f"parametric bootstrap of {len(null)}", null)


def _check_nested(small: Fitted, large: Fitted) -> None:
    inner, outer = small.sample, large.sample
    for what in ("response", "trials", "weights", "groups"):
        if small.nobs != large.nobs or not np.array_equal(
            getattr(inner, what), getattr(outer, what)
        ):
            raise MixregError(
                f"The fits differ in their rows or their {what}. Missing values can cause this: "
                "fit both formulas in one call, as a list, and take each with select()."
            )
    if any(fit.settings.cov_type != "observed" for fit in (small, large)):
        raise MixregError(
            "With robust errors or importance weights the likelihood ratio has no known law. "
            "Use wald_test()."
        )
    if small.model.blocks or large.model.blocks:
        raise MixregError(
            "Smooth terms have no likelihood-ratio test. Compare the fits by their bic."
        )
    is_discrete = small.family.support.is_discrete
    if not np.array_equal(inner.censoring, outer.censoring) or (  # type: ignore[arg-type]
        not is_discrete and small.model.fixed.point != large.model.fixed.point
    ):
        raise MixregError("The fits differ in censored= or inflate=, so their likelihoods do too.")
    own = [len(fit.variant.own) for fit in (small, large)]
    offsets = _offset(inner) - _offset(outer)
    is_nested = (
        small.K <= large.K
        and small.found.n_params < large.found.n_params
        and small.mixture.family in (large.mixture.family, _LIMITS.get(large.mixture.family))
        and (small.family.given_tail == large.family.given_tail or large.family.free_tails > 0)
        and all(a in (None, b) for a, b in zip(small.model.fixed, large.model.fixed, strict=True))
        and (not small.variant.spread or small.model.family.is_mixed == large.model.family.is_mixed)
        and _spans(outer.spread_lines, inner.spread_lines)
        and (small.K == 1 or all(np.less_equal(small.model.structure, large.model.structure)))
        and all(np.less_equal(np.minimum(small.model.structure, 1), large.model.structure))
        and _spans(outer.design, np.vstack([inner.design, offsets]))
        and (small.K == 1 or _spans(outer.design[: own[1]], inner.design[: own[0]]))
        and (small.K == 1 or _spans(outer.gate_design, inner.gate_design))
    )
    if not is_nested:
        raise MixregError(
            "Neither model contains the other. Compare them by their bic, or by criterion='cv'."
        )


def _offset(sample: Sample) -> Floats:
    return np.zeros(len(sample)) if sample.offset is None else sample.offset


def _spans(basis: Floats, lines: Floats) -> bool:
    scaled = (basis / (np.linalg.norm(basis, axis=1, keepdims=True) + 1e-300)).T
    rest = lines.T - scaled @ np.linalg.lstsq(scaled, lines.T, rcond=1e-14)[0]
    return bool(
        (
            np.linalg.norm(rest, axis=0)
            <= 1e-6 * np.linalg.norm(lines - lines.mean(axis=1, keepdims=True), axis=1)
            + 1e-9 * np.linalg.norm(lines, axis=1)
        ).all()
    )
