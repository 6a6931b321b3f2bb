"""A fit's estimates under the user's names, with their covariance."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError, suggestion
from mixreg.mixture.inference.errors import NOT_ESTIMABLE, Entry, Errors, values
from mixreg.regression.predictions import Predictor
from mixreg.results.coefficients import wald_table

INDEX = ["part", "component", "response", "term"]
POSITIVE_PARTS = ("spread", "tail", "random")


def position_of(argument: str, component: object, names: list[Any]) -> int:
    """Return the position of a component that is given by its name, or by its number from 1."""
    if isinstance(component, Real | str) and not isinstance(component, bool):
        for known in (names, range(1, len(names) + 1)):
            if component in known:
                return list(known).index(component)
    raise MixregError(
        f"{argument} must be one of {names}, not {component!r}.{suggestion(component, names)}"
    )


@dataclass(frozen=True, eq=False)
class Estimates:
    """The `entries` of the components of these `names`, each with its value and its `index`."""

    names: list[Any]
    entries: list[Entry]
    index: pd.MultiIndex
    values: Floats
    errors: Errors

    @classmethod
    def of(
        cls, predictor: Predictor, names: list[Any], entries: list[Entry], errors: Errors
    ) -> Self:
        """Name the entries, and read their values."""
        variant, responses = predictor.variant, [*predictor.coding.response_names, ""]
        terms = {"mean": variant.mean_names, "weights": variant.gate.names, "covariance": responses}
        if variant.spread:
            spread = variant.spread.design.names
            cells = [f"sd({a})" if a == b else f"cor({a}, {b})" for a in spread for b in spread]
            terms |= {"dispersion": spread, "random": cells}
        family = predictor.coding.family
        named = {"spread": family.spread and family.spread.name, "tail": family.tail}
        labels = [
            (named.get(part, part), names[k], responses[j], named.get(part) or terms[part][column])
            for part, k, j, column in entries
        ]
        # Levels in order of appearance keep pandas' lookups on the leading levels quick and quiet.
        codes, levels = zip(
            *(pd.factorize(pd.Index(level)) for level in zip(*labels, strict=True)), strict=True
        )
        found = values(predictor.mixture, entries)
        found[np.array(errors.withheld) == NOT_ESTIMABLE] = np.nan
        index = pd.MultiIndex(levels, codes, names=INDEX)
        return cls(names, entries, index, found, errors)

    @cached_property
    def owners(self) -> Ints:
        """The position of each entry's component."""
        return np.array([entry.component for entry in self.entries], int)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the estimates with their errors, tests and intervals."""
        parts = np.array([entry.part for entry in self.entries])
        is_correlation = (parts == "random") & self.index.get_level_values("term").str.startswith(
            "cor("
        )
        errors = np.sqrt(self.errors.covariance.diagonal().clip(0))
        is_positive = np.isin(parts, POSITIVE_PARTS) & ~is_correlation
        return wald_table(self.values, errors, level, is_positive, is_correlation).set_axis(
            self.index
        )

    def errors_within(self, component: int, slopes: Floats) -> Floats:
        """Return the errors of figures of one component, given `slopes` (entries, figures)."""
        at = np.flatnonzero(self.owners == component)
        return self.errors.among(at).of(slopes[at].T)
