"""What a user should know about a fit, in sentences."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from mixreg.core.linear import kept_columns
from mixreg.mixture.inference import diagnostics, errors
from mixreg.regression.fitted import Fitted
from mixreg.regression.misfit import misfits
from mixreg.results.numbers import counted, listed

FEWEST_SPARE_UNITS = 3
_CONFOUNDED = "confounded"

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
    errors.POISSON_LIMIT: (
        "The counts vary no more than Poisson counts do, so theta has run to its Poisson limit. "
        "No error is given for {}."
    ),
    errors.BOUNDARY: (
        "The random effects are on their boundary, with a variance of 0 or a correlation of ±1. "
        "Fewer terms in random= would fit as well. No errors are given for {}."
    ),
    errors.SINGULAR: (
        "The information matrix is singular, which often means that K is too large. "
        "No errors are given for {}."
    ),
    _CONFOUNDED: (
        "The groups cannot tell these variances apart: they have too few rows, or a term of "
        "random= does not change within them. Use fewer terms there. No errors are given for {}."
    ),
    errors.TOO_MANY: "The model has too many parameters for standard errors.",
    errors.FEW_CLUSTERS: "Cluster-robust errors need more than one cluster.",
}


def notes_on(fit: Fitted) -> list[str]:
    """Return the notes on the model in hand, any misfit first, and then those on its choice."""
    sources = (unidentified, misfits, _status, _components, _rival, _aliased, _withheld)
    return [note for source in sources for note in source(fit)] + fit.selection.notes


def unidentified(fit: Fitted) -> Iterator[str]:
    """Say so if no amount of such data could tell the components apart."""
    if not fit.analysis.candidates.models[fit.selection.index].is_identified:
        yield (
            f"A mixture of {fit.K} binomials cannot be identified from fewer than {2 * fit.K - 1} "
            "trials per row, so these estimates mean little. Pass groups= for repeated trials, or "
            "cbind(successes, failures)."
        )


def _status(fit: Fitted) -> Iterator[str]:
    if fit.found.status == "stopped":
        limit = fit.settings.control.max_iterations
        yield f"The fit did not converge in {limit} iterations. Raise Control(max_iterations=)."
    if fit.found.status == "rough":
        yield f"This model could not win, so its fit stopped early. Finish it by update(K={fit.K})."
    if fit.found.status == "duplicate":
        yield f"No start beat the fit with a smaller K than {fit.K}, so two components are equal."


def _aliased(fit: Fitted) -> Iterator[str]:
    variant, scaling = fit.variant, fit.scaling
    sides = {
        "means": (variant.mean_names, scaling.design),
        "weights": (variant.gate.names, scaling.gate),
    }
    if variant.spread:
        sides[f"terms of {variant.spread.argument}="] = variant.spread.design.names, scaling.spread
    levels = fit.coding.schema.levels
    if constant := [name for name in variant.columns if len(levels[name] or ()) == 1]:
        yield f"Factors with one level add nothing, and were dropped: {listed(constant, 10)}."
    for side, (names, whitener) in sides.items():
        if whitener is not None and (dropped := np.array(names)[~kept_columns(whitener)].tolist()):
            yield f"Dropped from the {side} as aliased with earlier columns: {listed(dropped, 10)}."


def _components(fit: Fitted) -> Iterator[str]:
    spread = fit.family.spread and fit.family.spread.name
    unit = "group" if fit.model.grouped else "row"
    needed = FEWEST_SPARE_UNITS + (0 if fit.model.grouped else fit.model.n_params(1) / fit.model.p)
    sizes = fit.found.sizes * fit.analysis.n_units / fit.totals.unit_weight
    floored = () if fit.family.support.is_discrete else fit.found.floored
    is_tiny = (sizes[: fit.K] < needed) & (fit.K > 1)
    is_tiny[[k for k in floored if fit.K > 1 and sizes[k] < needed + 20]] = True
    for k, heap in fit.spikes.items():
        yield (
            f"Component {fit.names[k]} is a spike, not a regression: most of its rows have "
            f"{fit.responses[heap.response]} = {heap.value:.10g}. It gets no errors. To model "
            f"that value as a point mass, pass inflate={heap.value:.10g}."
        )
    if few := [k for k in np.flatnonzero(is_tiny) if k not in fit.spikes]:
        held = listed(
            f"component {fit.names[k]} holds {counted(round(sizes[k]), unit)}" for k in few
        )
        yield (
            f"Too few to support the estimates: {held}. Look at those {unit}s by fit.labels, or "
            "select a smaller K."
        )
    if bounded := [fit.names[k] for k in floored if k not in (*fit.spikes, *few)]:
        yield (
            f"The {spread} of component {listed(bounded)} rests on its floor, the resolution of "
            "the data. Read it as a bound, with no error."
        )


def _rival(fit: Fitted) -> Iterator[str]:
    if fit.K == 1 or len(fit.checked_rows) < fit.totals.rows:
        return
    gap = diagnostics.close_rival(fit.mixture, fit.found.rivals.values(), fit.checked_rows)
    if gap is not None:
        yield (
            f"Other components fit nearly as well, within {gap:.2f} of this log-likelihood. "
            "Compare them in fit.modes before you interpret these."
        )


def _withheld(fit: Fitted) -> Iterator[str]:
    terms: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    rows = list(zip(fit.estimates.errors.withheld, fit.estimates.index, strict=True))
    singular = {part for reason, (part, *_) in rows if reason == errors.SINGULAR}
    for reason, (part, component, _, term) in rows:
        if reason == errors.SINGULAR and singular - {"sigma"} == {"random"}:
            reason = _CONFOUNDED
        if part == "dispersion" or (part == "weights" and reason != errors.SEPARATED):
            term = f"{part}: {term}"
        if reason in _WITHHELD and term not in terms[reason][component]:
            terms[reason][component].append(term)
    for reason, by_component in terms.items():
        places = [f"{listed(names, 3)} in component {k}" for k, names in by_component.items()]
        yield _WITHHELD[reason].format("; ".join(places))
