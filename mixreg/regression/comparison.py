"""`compare`, which sets several fits side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mixreg.core.errors import MixregError
from mixreg.regression import tables
from mixreg.regression.fitted import Fitted
from mixreg.regression.result import MixregResult
from mixreg.results.numbers import count, fixed, listed
from mixreg.results.summary import Block, Paragraph, Summary, note_blocks


def compare(*fits: Any, names: Sequence[str] | None = None, estimates: bool = True) -> Summary:
    """Set fits side by side in one table: their estimates, and then their criteria.

    Parameters
    ----------
    *fits : MixregResult
        Or one list of them, or one dict of them by name.
    names : list of str, optional
        The heads of the columns. By default the fits are numbered.
    estimates : bool
        False leaves only the criteria, as in a table that chooses K.

    Returns
    -------
    Summary
        Text when printed, HTML in Jupyter, and LaTeX by `as_latex`.

    Examples
    --------
    >>> from mixreg import compare, datasets, mixreg
    >>> fit = mixreg("Equivalence ~ NO", datasets.load("ethanol"), K=2)
    >>> table = compare(fit, fit.update(weights="~ NO"), names=["constant", "by NO"])
    >>> latex = table.as_latex()
    """
    if len(fits) == 1 and isinstance(fits[0], Mapping):
        names, fits = names or list(fits[0]), tuple(fits[0].values())
    elif len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    if not fits or not all(isinstance(fit, MixregResult) for fit in fits):
        raise MixregError("compare takes one or more results of mixreg().")
    heads = (
        [f"({at})" for at in range(1, len(fits) + 1)] if names is None else list(map(str, names))
    )
    if isinstance(names, str) or len(heads) != len(fits):
        raise MixregError(f"names must be a list with a name for each of the {len(fits)} fits.")
    models = [fit.fitted for fit in fits]
    columns = [(tables.stacked(fit) if estimates else {}) | _figures(fit) for fit in models]
    blocks: list[Block] = [tables.side_by_side(heads, columns)]
    blocks += [
        Paragraph(f"{head}: {', '.join(tables.specification(fit))}")
        for head, fit in zip(heads, models, strict=True)
    ]
    blocks += [Paragraph(tables.footer(models))] * estimates
    notes = []
    if apart := [h for h, fit in zip(heads, models, strict=True) if not _is_alike(fit, models[0])]:
        notes.append(
            f"The rows or the response of {listed(apart)} differ from those of {heads[0]}, or only "
            "one counts it in whole numbers. Their likelihoods and criteria cannot be compared."
        )
    return Summary([*blocks, *note_blocks(notes)])


def _figures(fit: Fitted) -> tables.Column:
    found = fit.found
    figures = {"family": fit.family.title, "K": str(fit.K), "n": count(fit.nobs)}
    if fit.model.grouped:
        figures["groups"] = count(fit.totals.units)
    figures |= {"parameters": count(found.n_params), "log-likelihood": fixed(found.llf)}
    figures |= {name.upper(): fixed(value) for name, value in fit.criteria.items()}
    if len(fit.names) > 1:
        figures["entropy"] = fixed(found.relative_entropy, 3)
    if fit.K > 1:
        figures["smallest share"] = f"{found.smallest_share:.1%}"
    return {(tables.FIT, name): (text, "") for name, text in figures.items()}


def _is_alike(fit: Fitted, other: Fitted) -> bool:
    if (fit.nobs, fit.family.support.is_discrete) != (other.nobs, other.family.support.is_discrete):
        return False
    if fit.prepared.remote or other.prepared.remote:
        return fit.responses == other.responses
    sums, others = (np.sort(each.sample.y @ each.sample.row_weights) for each in (fit, other))
    return sums.shape == others.shape and np.allclose(sums, others, rtol=1e-9, atol=0)
