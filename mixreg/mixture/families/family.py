"""What the rest of the package asks of a family, beside its kernels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mixreg.core.arrays import Bools, Floats
from mixreg.mixture.engine.covariance import Structure
from mixreg.mixture.sample import Sample


class Marginals(NamedTuple):
    """Each component's distribution of one response, in arrays that broadcast to (K, n)."""

    predictor: Floats
    scale: Floats
    tail: Floats
    trials: Floats


class Derivatives(NamedTuple):
    """Of one component's log-density: a column of scores per row, and the weighted Hessian.

    The parameters are the coefficients (p × q), the spread's coordinates, then any free tail.
    """

    scores: Floats
    hessian: Floats


class InvalidResponse(NamedTuple):
    """The first row whose response the family cannot have, and what it needs."""

    row: int
    need: str


@dataclass(frozen=True)
class Family(ABC):
    """A distribution whose location is linear in the design, on the scale of its link."""

    title: ClassVar[str]
    """As in "Mixture of 2 Gaussian regressions"."""
    discrete: ClassVar[bool] = False
    """A discrete family has one whole-number response, and no spread."""
    has_trials: ClassVar[bool] = False
    """Whether a response of two columns means successes and failures."""
    own_lines: ClassVar[int] = 0
    """Lines of the table that `table_lines` fills."""
    extras: ClassVar[int] = 0
    """Lines per component that the kernel writes beside the residuals."""
    seed_scale: ClassVar[float] = 1.0
    """The scale of a random start's components, relative to the spread of the data."""
    least_share: ClassVar[float] = 0.0
    """A model with a smaller component is fitted, but no criterion chooses it."""
    first_tail: ClassVar[float] = 0.0
    """The tail of a start, as theta holds it."""

    @property
    def free_tails(self) -> int:
        """Estimated parameters per component, beyond its coefficients and spread."""
        return 0

    def tails(self, stored: Floats) -> Floats | None:
        """Return the degrees of freedom that theta's last column stands for, if any."""
        return None

    def characteristic(self, frequency: Floats, df: Floats) -> Floats:
        """Return the characteristic function of a continuous error of scale 1."""
        return np.zeros_like(frequency)

    def on_bound(self, df: Floats) -> Bools:
        """Say which degrees of freedom were estimated at an end of their range."""
        return np.zeros(len(df), bool)

    def admitting(self, df: Floats | None) -> "Family":
        """Return the family with room for these degrees of freedom, whatever its usual bounds."""
        return self

    def invalid_response(self, sample: Sample) -> InvalidResponse | None:
        """Find a response that the family cannot have."""
        return None

    def table_lines(self, sample: Sample, offset: Floats) -> list[Floats]:
        """Return the lines that the kernel reads, given the fixed part of the predictor."""
        return []

    @abstractmethod
    def linked_response(self, sample: Sample) -> Floats:
        """Return the response on the scale of the predictor, (p, n). Starts are drawn from it."""

    @abstractmethod
    def driver(self, structure: Structure, floors: Floats) -> Any:
        """Return the named tuple that selects the family's kernels."""

    @abstractmethod
    def mean(self, marginals: Marginals) -> Floats:
        """Return the components' means."""

    @abstractmethod
    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        """Return the components' P(Y ≤ y), or P(Y > y) if `upper`."""

    @abstractmethod
    def density(self, marginals: Marginals, y: Floats) -> Floats:
        """Return the components' densities, or probabilities, at y."""

    @abstractmethod
    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        """Return values at or below, and at or above, the components' quantiles."""

    @abstractmethod
    def draw(
        self, rng: np.random.Generator, predictor: Floats, noise: Floats, rows: Marginals
    ) -> Floats:
        """Draw responses (p, n), given Gaussian `noise` of each row's own covariance."""

    @abstractmethod
    def derivatives(self, sample: Sample, component: Any, weights: Floats) -> Derivatives:
        """Differentiate the log-density of a `Component` of the information matrix."""
