"""Student components, whose heavy tails take in outliers."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mixreg.core.arrays import Bools, Floats
from mixreg.core.compiled import implements, inlined, kernel
from mixreg.core.simd import WIDE, log, store
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.covariance import Structure, update_covariances
from mixreg.mixture.engine.layout import EXTRAS, SIZE, Layout
from mixreg.mixture.families.elliptical import Elliptical, prepare_precisions, squared_distance
from mixreg.mixture.families.family import Derivatives, Marginals
from mixreg.mixture.sample import Sample

# Estimated degrees of freedom stay in this range. Below it the likelihood is unbounded on a few
# rows, and above it the component is Gaussian for every purpose.
LEAST_DF, MOST_DF = 1.0, 200.0


class StudentDriver(NamedTuple):
    """The settings that the kernels see. Given degrees of freedom have equal bounds."""

    structure: Structure
    floors: Floats
    least_df: float
    most_df: float


@dataclass(frozen=True)
class Student(Elliptical):
    """Errors from a t distribution, whose degrees of freedom are estimated within bounds.

    Equal bounds fix them.
    """

    least_df: float = LEAST_DF
    most_df: float = MOST_DF

    title = "Student"
    extras = 2  # each row's weight in the regression, and log(1 + δ/ν)
    seed_scale = 0.2
    # Gross outliers always fit better in a component of their own than in the others' tails.
    least_share = 0.05
    first_tail = math.log(4.0)

    @property
    def free_tails(self) -> int:
        return int(self.least_df < self.most_df)

    def on_bound(self, df: Floats) -> Bools:
        return (df < 1.001 * self.least_df) | (df > 0.999 * self.most_df)

    def admitting(self, df: Floats | None) -> "Student":
        return self if df is None else Student(float(df.min()), float(df.max()))

    def tails(self, stored: Floats) -> Floats:
        return np.exp(stored).clip(self.least_df, self.most_df)

    def driver(self, structure: Structure, floors: Floats) -> StudentDriver:
        return StudentDriver(structure, floors, self.least_df, self.most_df)

    def cdf(self, marginals: Marginals, y: Floats, upper: bool = False) -> Floats:
        standard = (y - marginals.predictor) / marginals.scale
        return special.stdtr(marginals.tail, -standard if upper else standard)

    def density(self, marginals: Marginals, y: Floats) -> Floats:
        df, standard = marginals.tail, (y - marginals.predictor) / marginals.scale
        peak = 1 / (special.beta(0.5, df / 2) * np.sqrt(df) * marginals.scale)
        return peak * (1 + standard**2 / df) ** (-(df + 1) / 2)

    def characteristic(self, frequency: Floats, df: Floats) -> Floats:
        order = np.minimum(df, MOST_DF) / 2
        reach = (np.sqrt(2 * order) * frequency).clip(1.0, 1e4)
        logs = order * np.log(reach / 2) - reach - special.gammaln(order)
        return 2 * special.kve(order, reach) * np.exp(logs)

    def standard_quantile(self, marginals: Marginals, level: Floats) -> Floats:
        return special.stdtrit(marginals.tail, level)

    def draw(
        self, rng: np.random.Generator, predictor: Floats, noise: Floats, rows: Marginals
    ) -> Floats:
        return predictor + noise * np.sqrt(rows.tail / rng.chisquare(rows.tail))

    def derivatives(self, sample: Sample, component: Any, weights: Floats) -> Derivatives:
        distance, df, p = self.distance(sample, component), component.df, len(component.axes)
        gradient, room = distance.gradient, df + distance.value
        pull = (df + p) / room
        scores, hessian = self.chain(sample, component, distance, -pull / 2, weights)
        hessian += gradient * (weights * pull / room / 2) @ gradient.T
        if not self.free_tails:
            return Derivatives(scores, hessian)
        halves = np.array([(df + p) / 2, df / 2])
        digamma, trigamma = (special.polygamma(order, halves) @ [1, -1] for order in (0, 1))
        first = (digamma - np.log(room / df) + 1 - pull) / 2
        second = (trigamma / 2 + 1 / df - (2 - pull) / room) / 2
        # The parameter is log ν.
        mixed = df * gradient @ (weights * (pull - 1) / room / 2)
        corner = weights @ (df * first + df**2 * second)
        hessian = np.block([[hessian, mixed[:, None]], [mixed, corner]])
        return Derivatives(np.vstack([scores, df * first]), hessian)


@inlined
def _df(family: StudentDriver, stored: float) -> float:
    return min(family.most_df, max(family.least_df, math.exp(stored)))


@implements(drivers.prepare_densities, StudentDriver)
def _prepare(family: StudentDriver, layout: Layout, theta: Floats, constants: Floats) -> None:
    p = layout.p
    for k in range(layout.K):
        df = constants[k, p + 1] = _df(family, theta[k, layout.tail_at])
        log_volume = prepare_precisions(layout, theta, constants, k) + p * math.log(df * math.pi)
        constants[k, p] = math.lgamma((df + p) / 2) - math.lgamma(df / 2) - log_volume / 2


@implements(drivers.log_densities, StudentDriver)
def _log_densities(
    family: StudentDriver, layout: Layout, theta: Floats, constants: Floats, work: Floats, rows: int
) -> None:
    p = layout.p
    for k in range(layout.K):
        df = constants[k, p + 1]
        for i in range(0, rows, WIDE):
            room = 1.0 + squared_distance(layout, theta, constants, work, k, i) * (1.0 / df)
            decay = log(room)
            store(work, layout.extra_line + 2 * k, i, (1.0 + p / df) / room)
            store(work, layout.extra_line + 2 * k + 1, i, decay)
            store(work, layout.posterior_line + k, i, constants[k, p] - (df + p) / 2 * decay)


@implements(drivers.update_spreads, StudentDriver)
def _update_spreads(family: StudentDriver, layout: Layout, space: Any, fresh: bool) -> None:
    update_covariances(family.structure, family.floors, layout, space, fresh)
    p, sums = layout.p, space.sums
    for k in range(layout.K):
        df, size = _df(family, space.trial[k, layout.tail_at]), sums[k, SIZE]
        digamma = _digamma((df + p) / 2) - _digamma(df / 2)
        slope = df / 2 * (size * (digamma + 1.0) - sums[k, EXTRAS] - sums[k, EXTRAS + 1])
        # A scoring step in log ν, where EM's own step would crawl. The information is rough.
        information = size * p * (p + 6) / (2 * (df + 1) * (df + 1 + p * (p + 6) / (df + 7)))
        step = 0.0 if fresh else min(0.5, max(-0.5, slope / information))
        updated = _df(family, math.log(df) + step)
        space.proposal[k, layout.tail_at] = math.log(updated)
        space.gradient[k, layout.tail_at] = slope if updated != df else 0.0


@kernel
def _digamma(x: float) -> float:
    shift = 0.0
    while x < 12.0:
        shift, x = shift + 1.0 / x, x + 1.0
    s = 1.0 / (x * x)
    return math.log(x) - 0.5 / x - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240))) - shift
