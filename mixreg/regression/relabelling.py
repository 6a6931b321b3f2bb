"""A fit with its components in another order, under other names, or with another baseline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from mixreg.core.errors import MixregError
from mixreg.regression.estimates import position_of
from mixreg.regression.fitted import Fitted


def relabelled(fit: Fitted, order: Any, names: Any, baseline: Any) -> Fitted:
    """Return the same model in a copy of its analysis. `names` and `baseline` follow `order`."""
    old, K = fit.found, fit.K
    places = list(range(K)) if order is None else _order(fit, order)
    # Components that are no regression, such as a point mass, stay at the end.
    everyone = [*places, *range(K, len(fit.names))]
    current = [
        name if isinstance(name := fit.names[k], str) else at for at, k in enumerate(everyone, 1)
    ]
    renamed = _names(names, current, K)
    reference = everyone.index(old.baseline) if old.baseline else 0
    if baseline is not None:
        is_former = isinstance(baseline, str) and baseline in current and baseline not in renamed
        reference = position_of("baseline", baseline, current if is_former else renamed)
    found = replace(
        old.reordered(np.array(places)),
        names=tuple(name if isinstance(name, str) else "" for name in renamed),
        baseline=reference,
    )
    searched = [
        each._replace(fits=[found if other is old else other for other in each.fits])
        for each in fit.analysis.searched
    ]
    prepared = fit.prepared
    if (remote := prepared.remote) and (places != sorted(places) or reference != old.baseline):
        if remote.frame is None:
            raise MixregError(
                "A fit to a Dask frame is saved without the data that its errors need. "
                "Change its order or baseline before saving it."
            )
        errors = {at: each for at, each in remote.errors.items() if at != fit.selection.index}
        prepared = replace(prepared, remote=replace(remote, errors=errors))
    return Fitted(replace(fit.analysis, searched=searched, prepared=prepared), fit.selection)


def _order(fit: Fitted, order: Any) -> list[int]:
    given = order if is_list_like(order) else ()
    places = [position_of("order", component, fit.names) for component in given]
    if sorted(places) != list(range(fit.K)):
        raise MixregError(f"order must list each of {fit.names[: fit.K]} once, not {order!r}.")
    return places


def _names(given: Any, current: list[Any], K: int) -> list[Any]:
    if given is None:
        return current
    if isinstance(given, Mapping):
        changes = {position_of("A key of names", key, current): given[key] for key in given}
    elif is_list_like(given) and len(given := list(given)) in (K, len(current)):
        changes = dict(enumerate(given))
    else:
        raise MixregError(f"names must be a list of {K} names, or a dict such as {{1: 'low'}}.")
    names = [changes.get(k, name) for k, name in enumerate(current)]
    if not all(isinstance(name, str) and name.strip() for name in changes.values()):
        raise MixregError(f"Each name must be text, not {given!r}. To renumber, pass order=.")
    if len({*map(str, names), "all"}) <= len(names):
        raise MixregError(f"The names must differ from each other and from 'all', not {names}.")
    return [str(name) if isinstance(name, str) else name for name in names]
