"""The table of a collection's models, and the one in hand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mixreg.core.arguments import whole_number
from mixreg.core.errors import MixregError, warn
from mixreg.selection import criteria
from mixreg.selection.candidates import Candidates
from mixreg.selection.choice import Choice

RIVALS = ("bic", "aic", "icl")


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """How a model was chosen.

    Attributes
    ----------
    criterion : str
        The criterion, in words.
    kappa : float
        The penalty per parameter that was used. ICL and cross-validation have none.
    minimal_slope : float
        The estimated minimal slope. Unless `clipped`, `kappa` is twice it.
    jump_slope, fitted_slope : float
        The two estimates of which the default criterion takes the larger.
    kappa_range : tuple of float
        The κ that choose the same model.
    guards : tuple of str
        The names of the guards that acted.
    clipped : bool
        Whether a guard moved κ to AIC's or BIC's value.
    """

    candidates: Candidates
    choice: Choice
    index: int

    criterion = property(lambda self: self.choice.title)
    kappa = property(lambda self: self.choice.kappa)
    minimal_slope = property(lambda self: self.choice.minimal_slope)
    jump_slope = property(lambda self: self.choice.jump_slope)
    fitted_slope = property(lambda self: self.choice.fitted_slope)
    kappa_range = property(lambda self: self.choice.kappa_range)
    guards = property(lambda self: self.choice.guards)
    clipped = property(lambda self: "kappa bounds" in self.choice.guards)

    @classmethod
    def by(cls, candidates: Candidates, criterion: str | float) -> Self:
        """Apply a checked criterion, and warn if it chooses the largest K."""
        choice = criteria.choose(candidates, criterion)
        selection = cls(candidates, choice, choice.index)
        for message in selection.short_range:
            warn(message)
        return selection

    @cached_property
    def picks(self) -> dict[str, int]:
        """The row of `table` that each of BIC, AIC and ICL would choose."""
        return {name.upper(): criteria.choose(self.candidates, name).index for name in RIVALS}

    @property
    def table(self) -> pd.DataFrame:
        """A row per model. `penalised` is what the criterion minimises, on the scale of -log L.

        It is NaN for a model that was passed over. Mixtures of regressions also have their relative
        `entropy`, and the `smallest_share` of the units that a component holds.
        """
        models = self.candidates.models
        columns = {name: [model.kind[name] for model in models] for name in models[0].kind}
        columns |= {name: [getattr(m, name) for m in models] for name in ("K", "n_params", "llf")}
        scores = {"penalised": self.choice.values}
        scores |= {name: 2 * criteria.CRITERIA[name](self.candidates).values for name in RIVALS}
        if (held_out := self.candidates.held_out) is not None:
            scores |= {"cv_loss": held_out[0], "cv_error": held_out[1][self.index]}
        if not np.isnan(models[self.index].relative_entropy):
            scores["entropy"] = np.array([model.relative_entropy for model in models])
            scores["smallest_share"] = np.array([model.smallest_share for model in models])
        ends = {name: [getattr(m, name) for m in models] for name in ("status", "reason")}
        selected = np.arange(len(models)) == self.index
        return pd.DataFrame({**columns, **scores, "selected": selected, **ends})

    @property
    def short_range(self) -> list[str]:
        """A sentence, if the criterion chose the largest K that it was offered."""
        Ks, K = self.candidates.Ks, self.candidates.models[self.index].K
        if len(Ks) == 1 or Ks[-1] > K or self.index != self.choice.index:
            return []
        return [f"The largest K, {K}, was chosen, so the range may be too short. Try larger K."]

    @property
    def notes(self) -> list[str]:
        """What you should know about the choice, if the model in hand is the chosen one."""
        return [*self.short_range, *self.choice.notes] if self.index == self.choice.index else []

    def of(self, **asked: object) -> Self:
        """Take the best model that has these values, leaving out any that is None."""
        table = self.table
        for column, value in asked.items():
            if value is None:
                continue
            wanted = whole_number("K", value) if column == "K" else value
            matches = table[column].map(_squeezed) == _squeezed(wanted)
            if not matches.any():
                fitted = table[column].unique().tolist()
                raise MixregError(f"No model has {column}={value!r}. They have {fitted}.")
            table = table[matches]
        if table["llf"].isna().all():
            raise MixregError(f"That model could not be fitted: {table['reason'].iloc[0]}.")
        # A model that the criterion passed over has no score, but can still be asked for.
        scores = table.dropna(subset="llf")["penalised"].fillna(np.inf)
        return replace(self, index=int(scores.idxmin()))

    def __repr__(self) -> str:
        texts = self.table.select_dtypes(exclude=["number", "bool"])
        shown = self.table.drop(columns=texts.columns[texts.nunique() == 1])
        return f"Selection by {self.criterion}\n{shown.round(2).to_string(index=False)}"


def _squeezed(value: object) -> str:
    return "".join(str(value).split())
