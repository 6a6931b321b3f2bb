"""What the results of the three verbs share: each wraps a fitted model, which its views take."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar, Generic, Self, TypeVar

import pandas as pd

from mixreg.core.state import State
from mixreg.ratio.wording import tuning_table
from mixreg.results.result import Result

Fitted = TypeVar("Fitted", bound=Any)


@dataclass(frozen=True, eq=False, repr=False)
class RatioResult(Result, Generic[Fitted]):
    """The result of the verb named by `saved_as`, whose fitted model is of the class `wraps`."""

    fitted: Fitted
    wraps: ClassVar[Any]

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        return self.wraps.to_state(self.fitted)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a result, and check all of it."""
        return cls(cls.wraps.from_state(state))

    @property
    def tuning(self) -> pd.DataFrame:
        """Every candidate with its held-out `score` (lower is better), and which was `chosen`."""
        return tuning_table(self.fitted.tuning)

    @property
    def bandwidth(self) -> float:
        """The kernels' standard deviation, in scaled units. NaN if the model has no kernels."""
        return self.fitted.tuning.best("bandwidth")

    @property
    def penalty(self) -> float:
        """The chosen penalty. NaN if the model has none."""
        return self.fitted.tuning.best("penalty")

    @property
    def notes(self) -> list[str]:
        """What you should know before you trust the result."""
        return self.fitted.notes

    @property
    def _views(self) -> ModuleType:
        return import_module(f"mixreg.ratio.{self.saved_as}.plots")  # matplotlib is slow to import

    def _plots(self) -> dict[str, Any]:
        return self._views.plots(self.fitted)

    def _default_plots(self) -> Sequence[str]:
        return list(self._plots())[:4]

    def _sections(self) -> Sequence[Any]:
        return self._views.sections(self.fitted)
