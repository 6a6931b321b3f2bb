"""The law of a new response, which also allows for the error in the estimates.

Given which rows it holds, each component is a regression of its own. A Gaussian one then predicts
by Student's t, exactly so if it is the only one. Other families average over the error in
their predictor.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.engine.covariance import VARIABLE
from mixreg.mixture.families import Gaussian, Student
from mixreg.mixture.families.family import Component, Marginals
from mixreg.mixture.fit.scaling import Scaling
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

# Gauss-Hermite nodes and weights.
NODES, SHARES = np.array([-(3**0.5), 0, 3**0.5]), np.array([1, 4, 1]) / 6
NORMAL_DF = 200


@dataclass(frozen=True, eq=False)
class Predictive:
    """A mixture with unbiased sigmas, and for each component what is unknown about it.

    Attributes
    ----------
    roots : ndarray, (K, rank, q)
        The norm of a root times a row of the design is the error of the predictor there. For an
        elliptical family it is in sigmas.
    df : ndarray, (K,)
        The rows that are left to estimate the spread.
    """

    mixture: Mixture
    roots: Floats
    df: Floats

    @classmethod
    def of(
        cls, model: Model, scaling: Scaling, mixture: Mixture, sample: Sample, weight: float
    ) -> Self:
        """Measure a fit to rows of total `weight`, of which `sample` may be only a part."""
        K, own, family = mixture.K, model.q - model.shared, model.family
        inner, rows = scaling.inner(mixture), scaling.inner_sample(model, sample)
        held = mixture.posterior(sample).T * (
            sample.row_weights * weight / sample.row_weights.sum()
        )
        sizes, variances = held.sum(axis=1).clip(1e-9), inner.covariance[:, 0, 0]
        if family.is_elliptical:
            grams = (
                np.array([rows.design * line @ rows.design.T for line in held])
                / variances[:, None, None]
            )
        else:
            parts = [Component(inner.coef[k], np.eye(1), variances[[k]], (), 1.0) for k in range(K)]
            hessians = [
                family.derivatives(rows, *each).hessian for each in zip(parts, held, strict=True)
            ]
            grams = -np.array(hessians)[:, : model.q, : model.q]
        # Where its rows say nothing, a component is as unsure as the pooled residuals are wide.
        grams += np.eye(model.q) * (K > 1 or not family.is_elliptical)
        if model.shared:
            rest = np.linalg.inv(np.linalg.inv(grams)[:, own:, own:])
            grams[:, own:, own:] += rest.sum(axis=0) - rest
        roots = np.linalg.solve(np.linalg.cholesky(grams), scaling.design[None])
        if family.is_elliptical:
            roots /= np.sqrt(variances)[:, None, None]

        if model.structure.volume != VARIABLE:
            sizes, own = np.full(K, weight), K * own
        df = np.maximum(sizes - own - model.shared * sizes / weight, 1.0)
        growth = np.maximum(sizes / df, 1.0) if family.spread else np.ones(K)
        sigma = mixture.sigma * np.sqrt(growth)[:, None, None]
        if K == 1 and isinstance(family, Gaussian):  # the residuals' own spread, whatever its floor
            sigma *= (scaling.scales / np.linalg.norm(mixture.sigma[0], axis=1))[:, None]
        return cls(replace(mixture, sigma=sigma), np.asarray(roots, float), df)

    def conditional(self, sample: Sample, response: int) -> Conditional:
        """Return the predictive law of one response at the rows of a sample."""
        fitted = Conditional.of(self.mixture, sample, response)
        predictor, scale, tail, trials = fitted.marginals
        squares = np.array([((root @ sample.design) ** 2).sum(axis=0) for root in self.roots])
        if not fitted.family.is_elliptical:
            moved = predictor + NODES[:, None, None] * np.sqrt(squares)
            marginals = Marginals(
                np.vstack(moved), np.tile(scale, (3, 1)), np.tile(tail, (3, 1)), trials
            )
            return Conditional(
                fitted.family, np.vstack(SHARES[:, None, None] * fitted.weights), marginals
            )
        df, scale = self.df[:, None], scale * np.sqrt(1 + squares)
        if fitted.family.tail:
            df = 1 / (1 / df + 1 / tail)
        elif df.min() > NORMAL_DF and self.mixture.K > 1:  # as good, and ten times as fast
            return replace(
                fitted, marginals=Marginals(predictor, scale * np.sqrt(df / (df - 2)), df, trials)
            )
        return Conditional(Student(), fitted.weights, Marginals(predictor, scale, df, trials))
