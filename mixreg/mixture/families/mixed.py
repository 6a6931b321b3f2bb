"""Gaussian components with random effects, by exact maximum likelihood.

A group's rows have the covariance σ² (I + Z L Lᵀ Zᵀ), where the slopes are the lower triangle of L.
Any L is valid, so a variance of 0 is an ordinary point. With Z = Q R, a group is condensed into R,
Qᵀ[X y], and the Gram matrix of what Q leaves of [X y]. Only V = I + R L Lᵀ Rᵀ is then inverted,
whose side is the number of effects.
"""

from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.engine import effects
from mixreg.mixture.families.family import Component, Derivatives, Sizes
from mixreg.mixture.families.gaussian import Gaussian
from mixreg.mixture.sample import Sample

# A random effect with less variance, relative to the residuals', is on its boundary.
LEAST_EFFECT = 1e-5


def absent_effects(component: Component) -> Floats:
    """Return the combinations of the covariance's triangle that are held at 0, a column each."""
    null, _ = _null_and_inverse(component)
    products = null.T[:, None, :, None] * null.T[:, None]
    a, b = np.tril_indices(len(null))
    return ((products + products.mT)[..., a, b] / (1 + (a == b))).reshape(-1, len(a)).T


def _null_and_inverse(component: Component) -> tuple[Floats, Floats]:
    strengths, axes = np.linalg.eigh(component.slopes)
    kept = strengths >= LEAST_EFFECT * component.variances[0]
    return axes[:, ~kept], axes[:, kept] / strengths[kept] @ axes[:, kept].T


def _bending(component: Component, gradient: Floats) -> Floats:
    """Return what the boundary's own curvature adds to the Hessian of a singular covariance D.

    To keep its rank, a step Δ must go with Δ D⁺ Δ in the null space, where the gradient is not 0.
    """
    (null, inverse), (a, b) = _null_and_inverse(component), np.tril_indices(len(component.slopes))
    steps = np.zeros((len(a), *inverse.shape))
    steps[np.arange(len(a)), a, b] = steps[np.arange(len(a)), b, a] = 1
    slope = np.tensordot(gradient / (2 - (a == b)), steps, 1)
    outward = null @ null.T @ slope @ null @ null.T
    return 2 * np.einsum("pab,rba->pr", outward @ steps @ inverse, steps)


class Condensed(NamedTuple):
    """Lines of columns C, split by each group's Z = Q R.

    Attributes
    ----------
    R : ndarray, (m, m, groups)
    between : ndarray, (m, columns, groups)
        QᵀC.
    within : ndarray, (columns, n)
        C - Q QᵀC.
    """

    R: Floats
    between: Floats
    within: Floats

    @classmethod
    def of(cls, sample: Sample, columns: Floats) -> "Condensed":
        """Apply Gram-Schmidt to all groups at once. An effect that a group cannot show gets 0."""
        starts, m = sample.unit_starts, len(sample.spread_lines)
        sizes, rest = np.diff(starts, append=len(sample)), np.vstack([sample.spread_lines, columns])
        least = 1e-11 * np.sqrt(np.add.reduceat(rest[:m] ** 2, starts, axis=1))
        parts = np.zeros((m, len(rest), len(starts)))
        for a in range(m):
            norms = np.sqrt(np.add.reduceat(rest[a] ** 2, starts))
            axis = rest[a] / np.where(norms > least[a], norms, np.inf).repeat(sizes)
            parts[a, a:] = np.add.reduceat(rest[a:] * axis, starts, axis=1)
            rest[a:] -= parts[a, a:].repeat(sizes, axis=1) * axis
        return cls(parts[:, :m], parts[:, m:], rest[m:])


class Mixed(Gaussian):
    """One response, whose groups have Gaussian random effects on the spread's design."""

    is_mixed, least_sigma = True, 1e-6
    terms = staticmethod(Gaussian.terms)  # gives the class kernels of its own

    def sizes(self, q: int, spread_columns: int) -> Sizes:
        m = spread_columns
        lines = 1 + m * m + m * (q + 1) + (q + 1) * (q + 2) // 2
        return Sizes(lines, m * (m + 1) // 2, effects.scratch_lines(q, m))

    def table_lines(self, sample: Sample, offset: Floats) -> list[Floats]:
        starts, columns = sample.unit_starts, np.vstack([sample.design, sample.y - offset])
        R, between, within = Condensed.of(sample, columns)
        grams = [
            np.add.reduceat(line * within[: a + 1], starts, 1) for a, line in enumerate(within)
        ]
        return [np.diff(starts, append=len(sample)), *R, *between, *grams]

    def derivatives(self, sample: Sample, component: Component, weights: Floats) -> Derivatives:
        """Differentiate by group: in the coefficients, log σ², and the covariance's triangle."""
        q, variance, starts = len(sample.design), component.variances[0], sample.unit_starts
        columns = np.vstack([sample.design, sample.y - component.predictor(sample)])
        R, between, within = Condensed.of(sample, columns)
        R, between, m = R.transpose(2, 0, 1), between.transpose(2, 0, 1), len(R)
        inverse = np.linalg.inv(variance * np.eye(m) + R @ component.slopes @ R.mT)
        solved = inverse @ between
        # How each parameter of the spread changes a group's covariance.
        a, b = np.tril_indices(m)
        outers = R.mT[:, a, :, None] * R.mT[:, b, None, :]
        changes = (outers + outers.mT) / (1 + (a == b))[:, None, None]
        changes = np.concatenate([variance * np.eye(m) + 0 * changes[:, :1], changes], axis=1)
        turned, pushed = inverse[:, None] @ changes, (changes @ solved[:, None, :, q:])[..., 0]
        crossed = pushed @ solved
        rest = np.add.reduceat(within * within[q], starts, axis=1) / variance
        by_spread = (crossed[..., q] - np.einsum("gpaa->gp", turned)).T / 2
        by_spread[0] += (rest[q] - np.diff(starts, append=len(sample)) + m) / 2
        by_coef = rest[:q] + np.einsum("gaj,ga->jg", between[..., :q], solved[..., q])

        w, design = weights[starts], within[:q]
        means = design * weights @ design.T / variance
        means += np.einsum("g,gaj,gal->jl", w, between[..., :q], solved[..., :q], optimize=True)
        mixed = np.tensordot(w, crossed[..., :q], 1).T
        mixed[:, 0] += rest[:q] @ w
        spreads = np.einsum("g,gpa,gra->pr", w, pushed @ inverse, pushed, optimize=True)
        spreads -= np.einsum("g,gpab,grba->pr", w, turned, turned, optimize=True) / 2
        first = (crossed[:, 0, q] - np.einsum("gaa->g", turned[:, 0])) / 2
        spreads[0, 0] += (rest[q] / 2 - first) @ w
        spreads[1:, 1:] -= _bending(component, by_spread[1:] @ w)
        hessian = -np.block([[means, mixed], [mixed.T, spreads]])
        return Derivatives(np.vstack([by_coef, by_spread]), hessian)

    @classmethod
    def implement_kernels(cls) -> None:
        effects.implement(cls.driver_type)
