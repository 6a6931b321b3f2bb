"""The assumptions of the oracle inequality, each with what a collection shows about it."""

import math

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats
from mixreg.mixture.inference.assumptions import Extent
from mixreg.mixture.inference.errors import SEPARATED
from mixreg.regression.fitted import Fitted
from mixreg.results.numbers import significant

# No bound is known. Past these, a parameter is in practice on its way to infinity or to 0.
LARGEST_COEFFICIENT, WIDEST_SIGMA_RATIO = 100.0, 1000.0

Finding = tuple[bool, str]


def assumption_checks(fit: Fitted, kraft_weights: Floats) -> pd.DataFrame:
    """Return a row per assumption: whether the model in hand meets it, and the evidence."""
    extents = {
        at: Extent.of(each.mixture, searched.scaling)
        for at, (searched, each) in enumerate(fit.analysis.models)
        if each.mixture is not None
    }
    findings = {"setting": _setting(fit), "bounded coefficients": _coefficients(fit, extents)}
    if fit.family.spread and not fit.family.support.is_discrete:
        findings["bounded covariances"] = _covariances(fit, extents[fit.selection.index])
    findings |= {"Kraft sum": _kraft(fit, kraft_weights), "optimisation slack": _slack(fit)}
    index = pd.Index(list(findings), name="assumption")
    return pd.DataFrame(list(findings.values()), index, ["met", "finding"])


def _setting(fit: Fitted) -> Finding:
    departures = {
        f"{fit.family.title} components": fit.mixture.family != "gaussian",
        "groups": fit.model.grouped,
        "a point mass or noise": fit.model.n_fixed > 0,
        "censoring": fit.model.censored,
        "a spread that varies": fit.model.spread_columns > 0,
        "smooth terms": bool(fit.model.blocks),
        "clusters": fit.data.clusters is not None,
        "importance weights": fit.settings.is_importance_weighted,
    }
    proved = "The theorem is proved for Gaussian components and independent rows"
    if found := [name for name, is_present in departures.items() if is_present]:
        return False, f"{proved}. With {' and '.join(found)} it serves by analogy only."
    return True, f"{proved}. The data cannot show that the rows are independent."


def _coefficients(fit: Fitted, extents: dict[int, Extent]) -> Finding:
    is_large = {at: max(e.means, e.log_odds) > LARGEST_COEFFICIENT for at, e in extents.items()}
    own = extents[fit.selection.index]
    unit = "residual sd" if fit.family.is_scaled else "on the link's scale"
    is_separated = SEPARATED in fit.estimates.errors.withheld
    return not (is_large[fit.selection.index] or is_separated), (
        f"In root mean square, the components lie within {own.means:.3g} {unit} of least "
        f"squares, and the log-odds reach {significant(own.log_odds, 3)}. Either exceeds "
        f"{LARGEST_COEFFICIENT:g} in {sum(is_large.values())} of {len(extents)} models."
        + " The weights are separated, and only the ridge bounds them."
        * is_separated
    )


def _covariances(fit: Fitted, own: Extent) -> Finding:
    floored = sum(bool(each.floored) for _, each in fit.analysis.models)
    is_met = not fit.found.floored and own.most_sigma < WIDEST_SIGMA_RATIO * own.least_sigma
    return is_met, (
        f"The sigmas run from {own.least_sigma:.3g} to {own.most_sigma:.3g} residual sd. A "
        f"variance floor is reached in {floored} of {len(fit.analysis.models)} models"
        f"{', this one among them' if fit.found.floored else ''}."
    )


def _kraft(fit: Fitted, weights: Floats) -> Finding:
    total, bound = np.exp(-weights).sum(), 1 / (math.e - 1)
    share = (weights / fit.analysis.candidates.n_params.clip(1)).max()
    kinds = len(fit.analysis.searched)
    return bool(total <= bound + 1e-12), (
        f"With x(m) = K{f' + ln {kinds}' * (kinds > 1)}, the sum of exp(-x) is {total:.3f}, "
        f"and no range of K takes it past {bound:.3f}. x(m) is at most {share:.2f} dim(m), "
        "which kappa absorbs."
    )


def _slack(fit: Fitted) -> Finding:
    fits, values = [each for _, each in fit.analysis.models], fit.selection.choice.values
    unsettled = sum(each.status in ("stopped", "duplicate", "failed") for each in fits)
    last_gain = np.abs(np.diff(fit.found.trace[-2:])).sum()
    finding = (
        f"The last iteration gained {last_gain:.1g} in log-likelihood. {unsettled} of {len(fits)} "
        "searches stopped early, failed or did not beat a smaller model."
    )
    if len(finite := np.sort(values[np.isfinite(values)])) > 1:
        finding += f" The runner-up is {significant(finite[1] - finite[0], 3)} behind."
    return fit.found.status == "converged", f"{finding} A higher maximum can never be ruled out."
