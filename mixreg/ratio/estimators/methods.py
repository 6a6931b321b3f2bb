"""The table of methods."""

from collections.abc import Callable
from typing import NamedTuple

from mixreg.ratio.estimators.auto import fit_auto
from mixreg.ratio.estimators.kde import fit_kde
from mixreg.ratio.estimators.kliep import fit_kliep
from mixreg.ratio.estimators.kmm import fit_kmm
from mixreg.ratio.estimators.logreg import fit_logreg
from mixreg.ratio.estimators.lsif import fit_lsif
from mixreg.ratio.estimators.problem import Estimate, RatioProblem
from mixreg.ratio.estimators.ulsif import fit_ulsif


class Method(NamedTuple):
    """A method's name in print, its fit, and the arguments beyond the bandwidth that it takes."""

    title: str
    fit: Callable[[RatioProblem], Estimate]
    takes: tuple[str, ...] = ()
    zero_penalty: bool = False
    least_squares: bool = False
    predicts: bool = True
    # If only test rows were centres, a held-out centre would give its label away to a classifier.
    pools_centers: bool = False


METHODS = {
    "ulsif": Method("uLSIF", fit_ulsif, ("penalty", "clip"), least_squares=True),
    "lsif": Method(
        "LSIF", fit_lsif, ("penalty", "criterion"), zero_penalty=True, least_squares=True
    ),
    "rulsif": Method("RuLSIF", fit_ulsif, ("penalty", "clip", "relative"), least_squares=True),
    "kliep": Method("KLIEP", fit_kliep),
    "kmm": Method("kernel mean matching", fit_kmm, ("penalty",), zero_penalty=True, predicts=False),
    "logreg": Method("kernel logistic regression", fit_logreg, ("penalty",), pools_centers=True),
    "kde": Method("kernel density estimates", fit_kde),
    "auto": Method("the best of several models", fit_auto, pools_centers=True),
}
