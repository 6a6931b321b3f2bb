"""A fit's estimates under the user's names, with their covariance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats
from mixreg.mixture.inference.errors import NOT_ESTIMABLE, Entry, Errors, values
from mixreg.regression.predictions import Predictor
from mixreg.results.coefficients import wald_table

INDEX = ["part", "component", "response", "term"]
POSITIVE_PARTS = ("spread", "tail")


@dataclass(frozen=True, eq=False)
class Estimates:
    """Each of the `entries` of K components, with its name in `index` and its value."""

    K: int
    entries: list[Entry]
    index: pd.MultiIndex
    values: Floats
    errors: Errors

    @classmethod
    def of(cls, predictor: Predictor, entries: list[Entry], errors: Errors) -> Self:
        """Name the entries, and read their values."""
        variant, responses = predictor.variant, [*predictor.coding.response_names, ""]
        terms = {"mean": variant.mean_names, "weights": variant.gate.names, "covariance": responses}
        family = predictor.coding.family
        named = {"spread": family.spread and family.spread.name, "tail": family.tail}
        labels = [
            (named.get(part, part), k + 1, responses[j], named.get(part) or terms[part][column])
            for part, k, j, column in entries
        ]
        # Levels in order of appearance keep pandas' lookups on the leading levels quick and quiet.
        codes, levels = zip(
            *(pd.factorize(pd.Index(level)) for level in zip(*labels, strict=True)), strict=True
        )
        found = values(predictor.mixture, entries)
        found[np.array(errors.withheld) == NOT_ESTIMABLE] = np.nan
        index = pd.MultiIndex(levels, codes, names=INDEX)
        return cls(predictor.mixture.K, entries, index, found, errors)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the estimates with their errors, tests and intervals."""
        is_positive = np.array([entry.part in POSITIVE_PARTS for entry in self.entries])
        errors = np.sqrt(self.errors.covariance.diagonal().clip(0))
        return wald_table(self.values, errors, level, is_positive).set_axis(self.index)

    def gate_errors(self, gradients: Floats) -> Floats:
        """Return the errors of quantities with these gradients (quantities, K, r) in the gate."""
        at = [i for i, entry in enumerate(self.entries) if entry.part == "weights"]
        slopes = np.zeros((len(gradients), len(self.entries)))
        slopes[:, at] = gradients[
            :, [self.entries[i].component for i in at], [self.entries[i].column for i in at]
        ]
        return self.errors.of(slopes)
