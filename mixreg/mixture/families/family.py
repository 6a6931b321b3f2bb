"""The contract of a family of components.

A family declares its support and its parameters. It gives its log-density with the derivatives
once, as `terms` and `normaliser`, which the engine compiles and the information matrix calls on
arrays. Its cdf, quantiles and draws come from SciPy and NumPy. A new family extends `Scalar` or
`Elliptical`, which do the rest.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.compiled import pointwise
from mixreg.core.simd import Pack
from mixreg.mixture.engine.covariance import Structure
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.sample import Sample

Terms = tuple[Pack, Pack, Pack, Pack, Pack, Pack]
"""A function of (a, b), and its derivatives by a, b, aa, ab and bb."""


class Support(NamedTuple):
    """The values that a response can have."""

    words: str
    lower: float = -math.inf
    is_discrete: bool = False

    def holds(self, y: Floats) -> Bools:
        """Say which values belong."""
        if self.is_discrete:
            return (y >= self.lower) & (np.abs(y - y.round()) <= 1e-7)
        return y > self.lower


REAL = Support("numbers")
POSITIVE = Support("above 0", 0.0)
COUNTS = Support("whole numbers from 0", 0.0, is_discrete=True)


class Link(NamedTuple):
    """From a mean to its linear predictor, and back."""

    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]


IDENTITY = Link(np.asarray, np.asarray)
LOG = Link(np.log, np.exp)
LOGIT = Link(special.logit, special.expit)


class Spread(NamedTuple):
    """A parameter with a log link: a `power` of sigma, the spread on the predictor's scale."""

    name: str
    power: float = 1.0


class Marginals(NamedTuple):
    """Each component's distribution of one response, in arrays that broadcast to (K, n)."""

    predictor: Floats
    scale: Floats
    tail: Floats
    trials: Floats


class Component(NamedTuple):
    """One component, with its covariance as variances along axes. Ω turns each of the `planes`.

    Its `slopes` are those of the log-variance, or else the covariance of its random effects.
    """

    coef: Floats
    axes: Floats
    variances: Floats
    planes: tuple[Ints, ...]
    df: float
    slopes: Floats

    def predictor(self, sample: Sample) -> Floats:
        """Return the linear predictor, (p, n)."""
        return self.coef @ sample.design + (0.0 if sample.offset is None else sample.offset)


class Derivatives(NamedTuple):
    """Of one component's log-density: a column of scores per row, and the weighted Hessian.

    The parameters are the coefficients (p × q), the spread's coordinates, any slopes, and any tail.
    """

    scores: Floats
    hessian: Floats


class Sizes(NamedTuple):
    """The family's lines of the table, its slopes per component, and its scratch lines."""

    lines: int
    slopes: int
    scratch: int


@dataclass(frozen=True)
class Family(ABC):
    """A distribution whose location is linear in the design, on the scale of its link."""

    name: ClassVar[str]
    title: ClassVar[str]
    """As in "Mixture of 2 Gaussian regressions"."""
    support: ClassVar[Support] = REAL
    link: ClassVar[Link] = IDENTITY
    spread: ClassVar[Spread | None] = None
    tail: ClassVar[str | None] = None
    """The name of a further parameter with a log link, which stays within `tail_range`."""
    has_trials: ClassVar[bool] = False
    """Whether a response of two columns means successes and failures."""
    is_elliptical: ClassVar[bool] = False
    """Whether the response may be a vector, with the closed-form update of a covariance."""
    is_mixed: ClassVar[bool] = False
    """Whether there are random effects, so that a group is one column of the table."""
    seed_scale: ClassVar[float] = 0.2
    """The scale of a random start's components, relative to the spread of the data."""
    least_sigma: ClassVar[float] = 1e-4
    least_share: ClassVar[float] = 0.0
    """A model with a smaller component is fitted, but the default never chooses it."""

    # What `Scalar` and `Elliptical` supply: the lines that the kernel writes for each component,
    # and the type that selects the kernels.
    extras: ClassVar[int] = 0
    driver_type: ClassVar[Any]

    tail_range: tuple[float, float] = (1.0, 1.0)

    def __init_subclass__(cls) -> None:
        if "terms" in vars(cls):
            cls.driver_type = NamedTuple(cls.__name__, list(Driver.__annotations__.items()))  # type: ignore[misc]
            # numba's cache pickles the type, and must find it again by name.
            cls.driver_type.__module__ = cls.__module__
            cls.driver_type.__qualname__ = f"{cls.__qualname__}.driver_type"
            cls.implement_kernels()

    @classmethod
    @abstractmethod
    def implement_kernels(cls) -> None:
        """Give `driver_type` the kernels of `engine.drivers`."""

    @staticmethod
    @pointwise
    def normaliser(b: Pack, p: int) -> tuple[Pack, Pack, Pack]:
        """Return the part of the log-density that has no row in it, and two derivatives in b."""
        return 0.0, 0.0, 0.0

    def driver(self, structure: Structure, floors: Floats) -> Driver:
        """Return the named tuple that selects the family's kernels."""
        return self.driver_type(structure, floors, *self.tail_range)

    @property
    def is_scaled(self) -> bool:
        """Whether the response may be shifted and scaled."""
        return self.link is IDENTITY

    def sizes(self, q: int, spread_columns: int) -> Sizes:
        """Return the room that the kernels need, given the columns of the two designs."""
        return Sizes(0, 0, 0)

    def sigma_floor(self, sample: Sample) -> float:
        """Return the spread below which the log-density loses its digits, in the data's scale."""
        return self.least_sigma

    @property
    def free_tails(self) -> int:
        """Estimated parameters per component, beyond its coefficients and spread."""
        return int(self.tail_range[0] < self.tail_range[1])

    @property
    def given_tail(self) -> float | None:
        """The tail, if there is one and it is not estimated."""
        return self.tail_range[0] if self.tail and not self.free_tails else None

    def admitting(self, df: Floats | None) -> Self:
        """Return the family with just the room for these tails, whatever its usual bounds."""
        return self if df is None else type(self)((float(df.min()), float(df.max())))

    def outside_support(self, sample: Sample) -> Bools:
        """Say which rows have a response that the family cannot have."""
        failures = [] if sample.trials is None else [sample.trials - sample.y]
        return np.logical_not(self.support.holds(np.vstack([sample.y, *failures])).all(axis=0))

    def linked_response(self, sample: Sample) -> Floats:
        """Return the response on the scale of the predictor, (p, n). Starts are drawn from it."""
        return self.link.forward(sample.y)

    def table_lines(self, sample: Sample, offset: Floats) -> list[Floats]:
        """Return the lines that the kernel reads, given the fixed part of the predictor."""
        return []

    def mean(self, marginals: Marginals) -> Floats:
        """Return the components' means."""
        return self.link.inverse(marginals.predictor)

    @abstractmethod
    def variance(self, marginals: Marginals) -> Floats:
        """Return the components' variances."""

    def mean_below(self, marginals: Marginals, y: Floats) -> Floats:
        """Return the components' E[Y; Y ≤ y]. Only a family that can be censored has it."""
        raise NotImplementedError

    def density(self, marginals: Marginals, y: Floats) -> Floats:
        """Return the components' densities, or probabilities, at y."""
        return np.exp(self.log_density(marginals, y))

    @abstractmethod
    def log_density(self, marginals: Marginals, y: Floats) -> Floats:
        """Return the logs of the components' densities at y."""

    @abstractmethod
    def derivatives(self, sample: Sample, component: Component, weights: Floats) -> Derivatives:
        """Differentiate the log-density of one component."""

    @abstractmethod
    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        """Return the components' P(Y ≤ y), or P(Y > y) if `upper`."""

    @abstractmethod
    def bracket(self, marginals: Marginals, level: Floats) -> tuple[Floats, Floats]:
        """Return values at or below, and at or above, the quantiles. Continuous ones are exact."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, rows: Marginals, noise: Floats) -> Floats:
        """Draw responses (p, n), given Gaussian `noise` of each row's own covariance."""
