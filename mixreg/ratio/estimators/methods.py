"""The table of methods."""

from collections.abc import Callable
from typing import NamedTuple

from mixreg.core.arguments import one_of
from mixreg.core.errors import MixregError
from mixreg.ratio.estimators.named.kde import fit_kde
from mixreg.ratio.estimators.named.kliep import fit_kliep
from mixreg.ratio.estimators.named.kmm import fit_kmm
from mixreg.ratio.estimators.named.logreg import fit_logreg
from mixreg.ratio.estimators.named.lsif import fit_lsif
from mixreg.ratio.estimators.named.ulsif import fit_ulsif
from mixreg.ratio.estimators.problem import Estimate, RatioProblem
from mixreg.ratio.estimators.stack.classifier import fit_classifier, is_classifier
from mixreg.ratio.estimators.stack.fit import fit_stack


class Method(NamedTuple):
    """A method's name in print, its fit, and the arguments beyond the bandwidth that it takes."""

    title: str
    fit: Callable[[RatioProblem], Estimate]
    takes: tuple[str, ...] = ()
    zero_penalty: bool = False
    least_squares: bool = False
    # Whether the weights are the values of a formula, which a file can keep.
    predicts: bool = True
    # If only test rows were centres, a held-out centre would give its label away to a classifier.
    pools_centers: bool = False
    takes_weights: bool = False
    # These keep rows with gaps, and count a factor as one column.
    is_stack: bool = False


METHODS = {
    "auto": Method("a stack of models", fit_stack, ("penalty",), takes_weights=True, is_stack=True),
    "ulsif": Method(
        "uLSIF", fit_ulsif, ("penalty", "clip"), least_squares=True, takes_weights=True
    ),
    "lsif": Method(
        "LSIF", fit_lsif, ("penalty", "criterion"), zero_penalty=True, least_squares=True
    ),
    "rulsif": Method(
        "RuLSIF", fit_ulsif, ("penalty", "clip", "relative"), least_squares=True, takes_weights=True
    ),
    "kliep": Method("KLIEP", fit_kliep),
    "kmm": Method("kernel mean matching", fit_kmm, ("penalty",), zero_penalty=True, predicts=False),
    "logreg": Method(
        "kernel logistic regression",
        fit_logreg,
        ("penalty",),
        pools_centers=True,
        takes_weights=True,
    ),
    "kde": Method("kernel density estimates", fit_kde),
}
CLASSIFIER = "classifier"
ENTRIES = METHODS | {
    CLASSIFIER: Method(
        "a classifier", fit_classifier, predicts=False, takes_weights=True, is_stack=True
    )
}


def method_name(method: object) -> str:
    """Return the key in `ENTRIES` of the argument `method`."""
    if is_classifier(method):
        return CLASSIFIER
    if hasattr(method, "fit"):
        raise MixregError(
            "A classifier as the method needs fit and predict_proba. Pass an instance, such as "
            "LogisticRegression()."
        )
    return one_of("method", method, METHODS)
