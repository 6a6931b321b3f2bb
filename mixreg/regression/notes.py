"""What a user should know about a fit, in sentences."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from mixreg.core.linear import kept_columns
from mixreg.mixture.inference import diagnostics, errors
from mixreg.regression.fitted import Fitted
from mixreg.results.numbers import count, listed

_WITHHELD = {
    errors.NOT_ESTIMABLE: "Not estimable, because the component lacks the rows for it: {}.",
    errors.SEPARATED: (
        "The weights are separated, or nearly: the covariates all but decide the component, so "
        "much larger log-odds fit as well. No errors or p-values are given for {}."
    ),
    errors.DIVERGENT: (
        "A component has rows whose counts are all 0, or all at their maximum, so its coefficients "
        "could be larger without bound. No errors or p-values are given for {}."
    ),
    errors.BOUNDED: "Degrees of freedom at an end of their range (1 to 200) have no error: {}.",
    errors.SINGULAR: (
        "The information matrix is singular, which often means that K is too large. "
        "No errors are given for {}."
    ),
    errors.TOO_MANY: "The model has too many parameters for standard errors.",
    errors.FEW_CLUSTERS: "Cluster-robust errors need more than one cluster.",
}


def notes_on(fit: Fitted) -> list[str]:
    """Return the notes on the model in hand, and then on its choice."""
    sources = (_status, _aliased, _floors, _withheld, _outliers)
    return [note for source in sources for note in source(fit)] + fit.selection.notes


def _status(fit: Fitted) -> Iterator[str]:
    if fit.found.status == "stopped":
        limit = fit.settings.control.max_iterations
        yield f"The fit did not converge in {limit} iterations. Raise Control(max_iterations=)."
    if fit.found.status == "duplicate":
        yield f"No start beat the fit with a smaller K than {fit.K}, so two components are equal."


def _aliased(fit: Fitted) -> Iterator[str]:
    variant, scaling = fit.variant, fit.scaling
    sides = {
        "means": (variant.mean_names, scaling.design),
        "weights": (variant.gate.names, scaling.gate),
    }
    levels = fit.coding.schema.levels
    if constant := [name for name in variant.columns if len(levels[name] or ()) == 1]:
        yield f"Factors with one level add nothing, and were dropped: {listed(constant, 10)}."
    for side, (names, whitener) in sides.items():
        if whitener is not None and (dropped := np.array(names)[~kept_columns(whitener)].tolist()):
            yield f"Dropped from the {side} as aliased with earlier columns: {listed(dropped, 10)}."


def _floors(fit: Fitted) -> Iterator[str]:
    _, p, q = fit.mixture.coef.shape
    spread = fit.family.spread and fit.family.spread.name
    for k in fit.found.floored:
        size = fit.found.sizes[k]
        cause = "its rows lie on its line, to the resolution of the data"
        if tied := diagnostics.tied_value(fit.mixture, k, fit.sample):
            cause = f"most of its rows have {fit.responses[tied[0]]} = {tied[1]:.10g}"
        elif size < q + p + 20 and fit.K > 1:
            units = "groups" if fit.model.grouped else "rows"
            cause = f"it has too few {units} ({size:.1f}) to support less"
        yield (
            f"Component {k + 1} rests on the variance floor: {cause}. "
            f"Its {spread} is a bound, with no error."
        )


def _withheld(fit: Fitted) -> Iterator[str]:
    terms: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for reason, (_, component, _, term) in zip(
        fit.estimates.errors.withheld, fit.estimates.index, strict=True
    ):
        if reason in _WITHHELD and term not in terms[reason][component]:
            terms[reason][component].append(term)
    for reason, by_component in terms.items():
        places = [f"{listed(names, 3)} in component {k}" for k, names in by_component.items()]
        yield _WITHHELD[reason].format("; ".join(places))


def _outliers(fit: Fitted) -> Iterator[str]:
    if fit.mixture.family != "gaussian":
        return
    rows = diagnostics.outlying_rows(fit.mixture, fit.found.sizes, fit.sample)
    rows = rows[fit.sample.row_weights[rows] > 0]
    if len(rows):
        labels = listed([fit.data.label(row) for row in rows[:5]])
        subject = f"Row {labels} is" if len(rows) == 1 else f"Rows {labels} are"
        if len(rows) > 5:
            subject = f"{count(len(rows))} rows, the worst being {labels}, are"
        yield (
            f"{subject} far from every main component. Outliers can ruin a Gaussian mixture: "
            "check the data, or try family='student'."
        )
