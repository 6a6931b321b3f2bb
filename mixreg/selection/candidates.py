"""The models to choose from, as far as a criterion needs to know them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Bools, Floats


class Candidate(NamedTuple):
    """One model. Its `kind` holds the arguments that set it apart, beside its K.

    A model that could not be fitted has a log-likelihood of NaN, and a `reason`. A `flaw` is a
    reason for the default criterion to pass it over.
    """

    kind: dict[str, str]
    K: int
    n_params: float
    llf: float
    entropy: float = 0.0
    status: str = "converged"
    reason: str = ""
    flaw: str = ""
    is_identified: bool = True
    relative_entropy: float = math.nan
    smallest_share: float = math.nan


@dataclass(frozen=True, eq=False)
class Candidates:
    """The `models`, which run through the same values of K once for each kind.

    Attributes
    ----------
    n : float
        Independent units in the data.
    ceiling : float, optional
        The largest κ that the slope heuristic may use, in place of BIC's. Where the units are
        dependent, as an image's pixels are, the slope may rightly exceed BIC's.
    theorem : tuple of float
        κ and C of the penalty κ (C + ln n) dim.
    held_out : tuple of ndarray, optional
        Each model's cross-validated loss, and the errors of their differences.
    trial : callable, optional
        Gives the same for one model and the smaller ones of its kind, smallest first.
    """

    models: list[Candidate]
    n: float
    ceiling: float | None = None
    theorem: tuple[float, float] = (0.5, 0.0)
    held_out: tuple[Floats, Floats] | None = None
    trial: Callable[[int], tuple[Floats, Floats]] | None = None

    @property
    def Ks(self) -> list[int]:
        """The numbers of components that were asked for."""
        return sorted({model.K for model in self.models})

    @cached_property
    def n_params(self) -> Floats:
        """The dimensions."""
        return np.array([model.n_params for model in self.models], float)

    @cached_property
    def llf(self) -> Floats:
        """The log-likelihoods."""
        return np.array([model.llf for model in self.models])

    @property
    def calibrates(self) -> Bools:
        """Which models inform the slope."""
        return np.isfinite(self.llf) & [model.status != "duplicate" for model in self.models]

    @property
    def calibration(self) -> tuple[Floats, Floats]:
        """The dimensions and contrasts of the models that inform the slope."""
        return self.n_params[self.calibrates], -self.llf[self.calibrates]

    @property
    def bic_kappa(self) -> float:
        """BIC's penalty per parameter."""
        return math.log(self.n) / 2
