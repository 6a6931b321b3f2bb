"""The average of the members, which is itself a mixture, and what it says about rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.density.basis import Basis
from mixreg.density.merging import merged
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.families.elliptical import Elliptical
from mixreg.mixture.families.family import Family, Marginals
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample

# Components times rows in one step, so that its arrays stay in the cache.
CELLS = 2**16
# On the scale of a link, a spread is never widened beyond this.
WIDEST_LINKED = 1.0


class Sharpening(NamedTuple):
    """An average is wider than its members' errors, since it adds their disagreement.

    A share `trim` of the weight moves from each row's outer components towards its middle ones.
    Every spread is multiplied by `stretch`.
    """

    trim: float = 0.0
    stretch: float = 1.0

    def weights(self, weights: Floats) -> Floats:
        """Trim weights that are in the order of their components' predictors."""
        below = weights.cumsum(axis=0).clip(max=1.0)
        middling = np.diff(below**3 * (10 + below * (6 * below - 15)), axis=0, prepend=0.0)
        return (1 - self.trim) * weights + self.trim * middling.clip(0) * (weights > 0)

    def __call__(self, law: Conditional) -> Conditional:
        """Sharpen a merged law."""
        marginals = law.marginals._replace(scale=law.marginals.scale * self.stretch)
        return Conditional(law.family, self.weights(law.weights), marginals)


class Members(NamedTuple):
    """Mixtures on one basis.

    Attributes
    ----------
    components : Mixture
        Those of one member after another. Their log-odds hold within a member.
    doubts : ndarray, (components,)
        Each component's parameters per fitted row, by which its variance grows.
    sizes : ndarray of int, (members,)
        The number of components of each member.
    """

    components: Mixture
    doubts: Floats
    sizes: Ints

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Return the members of several sets."""
        mixtures, doubts, sizes = zip(*parts, strict=True)
        arrays = {
            name: np.concatenate([getattr(mixture, name) for mixture in mixtures])
            for name in ("coef", "gate", "sigma", "df", "limits")
            if getattr(mixtures[0], name) is not None
        }
        return cls(replace(mixtures[0], **arrays), np.concatenate(doubts), np.concatenate(sizes))


@dataclass(frozen=True, eq=False)
class Average:
    """The `members` in their `shares`.

    `spreads` has each response's standard deviation on the scale of the predictor. Methods take
    rows as the formula codes them, unless they say that they are `expanded` on the basis.
    """

    basis: Basis
    members: Members
    shares: Floats
    spreads: Floats
    sharpening: Sharpening = field(default_factory=Sharpening)

    @property
    def family(self) -> Family:
        """The family of the components."""
        return self.members.components.distribution

    def conditional(
        self, sample: Sample, response: int = 0, shares: Floats | None = None
    ) -> Conditional:
        """Return the law of one response. Each row may have its own `shares`, (members, n)."""
        laws, family = [], self.family
        for rows, weights, widening in self._blocks(self.basis.expanded(sample), shares):
            marginals = self._marginals(rows, widening, response)
            # Counts have no spread to take up the gap between two means, so they must be closer.
            widths = (
                marginals.scale
                if family.spread
                else 0.3 / family.variance(marginals).clip(1) ** 0.5
            )
            laws.append(merged(weights, *marginals[:3], widths))
        found = np.concatenate(laws, axis=-1)
        weights, centres, scales, tails = found[:, : np.count_nonzero(found[0].any(axis=1))]
        marginals = Marginals(
            centres, scales, tails, np.ones(1) if sample.trials is None else sample.trials
        )
        return self.sharpening(Conditional(self.family, weights, marginals))

    def mean(self, sample: Sample) -> Floats:
        """Return the conditional mean, (n, p). A binomial's is of one trial."""
        laws = (self.conditional(sample, j) for j in range(len(self.spreads)))
        one = {"trials": np.ones(1)}
        means = [law.weights * law.family.mean(law.marginals._replace(**one)) for law in laws]
        return np.column_stack([each.sum(axis=0) for each in means])

    def logpdf(self, sample: Sample, shares: Floats | None = None) -> Floats:
        """Return the log of each row's density."""
        if len(self.spreads) > 1:
            return self.joint_logpdf(self.basis.expanded(sample), shares)
        return log_density(self.conditional(sample, 0, shares), sample.y[0])

    def joint_logpdf(self, expanded: Sample, shares: Floats | None = None) -> Floats:
        """Return the log-density of all the responses, from every component, with no trimming."""
        blocks = self._blocks(expanded, shares)
        return np.concatenate([_log_sum(self._logs(rows, wide), w) for rows, w, wide in blocks])

    def simulate(self, sample: Sample, rng: np.random.Generator) -> Floats:
        """Draw a response for each row, (n, p)."""
        if len(self.spreads) == 1:
            law = self.conditional(sample)
            at, (centres, scales, tails, trials) = _drawn(law.weights, rng), law.marginals
            chosen = Marginals(centres[at], scales[at], tails[at], trials)
            noise = chosen.scale * rng.standard_normal((1, len(sample)))
            return self.family.draw(rng, chosen, noise).reshape(-1, 1)
        draws, components = [], self.members.components
        for rows, weights, widening in self._blocks(self.basis.expanded(sample), None):
            k, i = _drawn(weights, rng)
            white = rng.standard_normal((len(self.spreads), len(rows))) * widening[k, i]
            noise = np.einsum("nab,bn->an", components.sigma[k], white) * self.sharpening.stretch
            marginals = components.marginals(rows)
            centres = components.component_means(rows)[k, :, i].T
            chosen = marginals._replace(predictor=centres, tail=marginals.tail[k, 0])
            draws.append(self.family.draw(rng, chosen, noise))
        return np.hstack(draws).T

    def _blocks(
        self, expanded: Sample, shares: Floats | None
    ) -> Iterator[tuple[Sample, Floats, Floats]]:
        """Yield a few rows, with each component's weight there and the factor on its spread."""
        components, doubts, sizes = self.members
        step, starts = max(16, CELLS // components.K), sizes.cumsum() - sizes
        for first in range(0, len(expanded), step):
            rows = expanded.take(at := slice(first, first + step))
            scores = components.gate @ rows.gate_design
            scores -= np.maximum.reduceat(scores, starts).repeat(sizes, axis=0)
            weights = np.exp(scores.clip(-100.0))
            own = self.shares[:, None] if shares is None else shares[:, at]
            weights *= (own / np.add.reduceat(weights, starts)).repeat(sizes, axis=0)
            leverage = (rows.design[: self.basis.straight] ** 2).mean(axis=0)
            growth = np.c_[1 + doubts, doubts * (1 + doubts), self._narrowness]
            unknown = self._unknown(rows) ** 2 * self.family.is_elliptical
            yield rows, weights, np.sqrt(growth @ [np.ones(len(rows)), leverage, unknown])

    @cached_property
    def _narrowness(self) -> Floats:
        variances = (self.members.components.sigma**2).sum(axis=2)
        return (self.spreads**2 / variances).min(axis=1)

    def _unknown(self, rows: Sample) -> Floats:
        """Return the error of extrapolating, in the responses' standard deviations."""
        novelty = self.basis.novelty(rows)
        return novelty**2 / (1 + novelty)

    def _marginals(self, rows: Sample, widening: Floats, response: int) -> Marginals:
        marginals = self.members.components.marginals(rows, response)
        scale = marginals.scale * widening
        if self.family.is_elliptical:
            return marginals._replace(scale=scale)
        # Such a family may have no spread, so far from the data the predictors part instead.
        sides = (np.arange(len(scale)) + 1) % 3 - 1.0
        apart = (self.spreads[0] * self._unknown(rows)).clip(max=WIDEST_LINKED)
        scale = np.minimum(scale, np.maximum(marginals.scale, WIDEST_LINKED))
        return marginals._replace(
            predictor=marginals.predictor + np.outer(sides, apart), scale=scale
        )

    def _logs(self, rows: Sample, widening: Floats) -> Floats:
        family, components, p = self.family, self.members.components, len(self.spreads)
        if p == 1:
            return family.log_density(self._marginals(rows, widening, 0), rows.y[0])
        assert isinstance(family, Elliptical)
        widening = widening * self.sharpening.stretch
        white = np.linalg.inv(components.sigma) @ (rows.y - components.component_means(rows))
        df = 1.0 if components.df is None else components.df[:, None]
        volumes = np.log(np.einsum("kjj->kj", components.sigma)).sum(axis=1, keepdims=True)
        falls = family.terms((white**2).sum(axis=1) / widening**2, df, p)[0]
        return falls + family.normaliser(df, p)[0] - volumes - p * np.log(widening)


def log_density(law: Conditional, y: Floats) -> Floats:
    """Return the log of a law's density, which stays finite far into the tails."""
    return _log_sum(law.family.log_density(law.marginals, y), law.weights)


def _log_sum(logs: Floats, weights: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        logs = logs + np.log(weights)
        peaks = logs.max(axis=0).clip(-1e300)
        return peaks + np.log(np.exp(logs - peaks).sum(axis=0))


def _drawn(weights: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    below, rows = weights.cumsum(axis=0), np.arange(weights.shape[1])
    return (below < below[-1] * rng.random(len(rows))).sum(axis=0), rows
