"""The settings of the search for a maximum."""

from dataclasses import dataclass
from typing import Self

from mixreg.core.arguments import number, whole_number


@dataclass(frozen=True, kw_only=True)
class Control:
    """How `mixreg` searches. The defaults suit almost all data.

    Parameters
    ----------
    starts : int
        Draws of K random lines, for each K.
    start_iterations : int
        Iterations that each draw gets before the draws are compared.
    neighbours : bool
        Whether to start also from the fit with one component fewer, by splitting a component or
        adding a narrow one, and from the fit with one more, by removing one. The likelihood
        then never falls as K grows.
    subsample : bool
        Whether to race the starts on subsamples. The last iterations always use all the rows.
    tolerance : float
        A fit has converged when two iterations running each gain less log-likelihood per row.
    max_iterations : int
        The most iterations of the final run.
    newton_steps : int
        The most Newton steps on the weights in an iteration. Each step past the first needs
        its own pass over the data, which gains less than a whole iteration would.
    accelerate : bool
        Whether to correct each Newton-EM step by BFGS.
    ridge : bool
        Whether to hold back weights steeper than about 30 log-odds per standard deviation, which
        would otherwise turn into steps. It has no effect on other fits.
    min_sigma : float
        A floor on every standard deviation, in the response's units, on top of the built-in ones.
    folds : int
        Folds of ``criterion="cv"``.
    kappa, C : float
        The constants of ``criterion="theorem"``, whose penalty is κ (C + ln n) dim.

    Examples
    --------
    >>> Control(starts=200).starts
    200
    """

    starts: int = 50
    start_iterations: int = 3
    neighbours: bool = True
    subsample: bool = True
    tolerance: float = 1e-9
    max_iterations: int = 1000
    newton_steps: int = 1
    accelerate: bool = True
    ridge: bool = True
    min_sigma: float = 0.0
    folds: int = 5
    kappa: float = 0.5
    C: float = 0.0

    def __post_init__(self) -> None:
        counts = {"starts": 1, "start_iterations": 1, "max_iterations": 1, "newton_steps": 1}
        for name, least in (counts | {"folds": 2}).items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least))
        for name in ("tolerance", "min_sigma", "kappa", "C"):
            object.__setattr__(self, name, number(name, getattr(self, name), closed=True))

    @classmethod
    def paper(cls, **changes: object) -> Self:
        """Return the recipe of Montuelle and Le Pennec, with any `changes`.

        That is 50 draws of 3 iterations on all the rows, up to 5 Newton steps an iteration, and
        plain Newton-EM from the best draw.
        """
        recipe = dict.fromkeys(["neighbours", "subsample", "accelerate", "ridge"], False)
        return cls(**recipe | {"newton_steps": 5} | changes)  # type: ignore[arg-type]
