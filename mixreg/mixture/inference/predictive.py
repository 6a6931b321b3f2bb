"""The law of a new response, which also allows for the error in the estimates.

Given which rows it holds, each component is a regression of its own. A Gaussian one then predicts
by Student's t, exactly so if it is the only one. Other families average over the error in
their predictor.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.engine.covariance import VARIABLE
from mixreg.mixture.families import Gaussian, Student
from mixreg.mixture.families.family import Marginals
from mixreg.mixture.fit.scaling import Scaling
from mixreg.mixture.inference.information import Information
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

# Gauss-Hermite nodes and weights.
NODES, SHARES = np.array([-(3**0.5), 0, 3**0.5]), np.array([1, 4, 1]) / 6
NORMAL_DF = 30


@dataclass(frozen=True, eq=False)
class Predictive:
    """A mixture with unbiased sigmas, and for each component what is unknown about it.

    Attributes
    ----------
    roots : ndarray, (K, rank, q)
        The norm of a root times a row of the design is the error of the predictor there. Without
        a link it is in sigmas.
    df : ndarray, (K,)
        The rows that are left to estimate the spread.
    """

    mixture: Mixture
    roots: Floats
    df: Floats

    @classmethod
    def of(
        cls,
        model: Model,
        scaling: Scaling,
        mixture: Mixture,
        sample: Sample,
        weight: float,
        ridge: Floats | None = None,
    ) -> Self:
        """Measure a fit to rows of total `weight`, of which `sample` may be only a part."""
        K, own, family = mixture.K, model.q - model.shared, model.family
        inner, rows = scaling.inner(mixture), scaling.inner_sample(model, sample)
        held = mixture.posterior(sample).T[:K] * (
            sample.row_weights * weight / sample.row_weights.sum()
        )
        sizes, variances = held.sum(axis=1).clip(1e-9), inner.covariance[:, 0, 0]
        if family.is_elliptical and not family.is_mixed:
            grams = np.array([rows.design * line @ rows.design.T for line in held])
            grams /= variances[:, None, None]
        else:
            parts = zip(Information(model, inner, weight).components, held, strict=True)
            hessians = [family.derivatives(rows, *each).hessian for each in parts]
            grams = -np.array(hessians)[:, : model.q, : model.q]
        # Where its rows say nothing, a component is as unsure as the pooled residuals are wide.
        grams += np.eye(model.q) * (1.0 if K > 1 or not family.is_scaled else 1e-300)
        grams *= 1 + 1e-13 * np.eye(model.q)
        spent = np.full(K, float(own))
        if ridge is not None:
            grams += np.eye(model.q) * (smoothing := ridge[:K, None, model.gate.columns :])
            spent -= (np.linalg.inv(grams) * np.eye(model.q) * smoothing).sum(axis=(1, 2))
        if model.shared:
            rest = np.linalg.inv(np.linalg.inv(grams)[:, own:, own:])
            grams[:, own:, own:] += rest.sum(axis=0) - rest
        roots: Any = np.linalg.solve(np.linalg.cholesky(grams), scaling.design[None])
        if family.is_scaled:
            roots /= np.sqrt(variances)[:, None, None]

        share = sizes / sizes.sum()
        if family.is_mixed:  # the groups are what measures the effects
            sizes, spent = held[:, sample.unit_starts].sum(axis=1), np.ones(K)
        if model.structure.volume != VARIABLE:
            sizes, spent, share = np.full(K, sizes.sum()), spent.sum(), np.ones(K)
        df = np.maximum(sizes - spent - model.shared * share, 1.0)
        growth = np.sqrt(np.maximum(sizes / df, 1.0) if family.spread else np.ones(K))
        if K == 1 and isinstance(family, Gaussian) and _is_plain(model):
            # The residuals' own spread, whatever its floor.
            growth = growth * scaling.scales[:, None] / np.linalg.norm(mixture.sigma, axis=2).T
        else:
            growth = growth[None]
        factors = growth.T[..., None]
        effects = None if mixture.effects is None else mixture.effects * factors
        return cls(replace(mixture, sigma=mixture.sigma * factors, effects=effects), roots, df)

    def conditional(self, sample: Sample, response: int, level: float) -> Conditional:
        """Return one response's predictive law at a sample's rows, for regions of this `level`."""
        fitted, K = Conditional.of(self.mixture, sample, response), self.mixture.K
        predictor, scale, tail, trials = fitted.marginals
        squares = np.array([((root @ sample.design) ** 2).sum(axis=0) for root in self.roots])
        if not fitted.family.is_scaled:
            moved = predictor + NODES[:, None, None] * np.sqrt(squares)
            marginals = Marginals(
                np.vstack(moved), np.tile(scale, (3, 1)), np.tile(tail, (3, 1)), trials
            )
            weights = np.vstack([*SHARES[:, None, None] * fitted.weights[:K], fitted.weights[K:]])
            return replace(fitted, weights=weights, marginals=marginals)
        variances = self.mixture.covariance[:, response, response, None]
        df, scale = self.df[:, None], np.sqrt(scale**2 + variances * squares)
        if fitted.family.tail:
            df = 1 / (1 / df + 1 / tail)
        elif df.min() > NORMAL_DF or len(fitted.weights) == 1:
            # A Gaussian with the same quantile is as good, and ten times as fast.
            scale *= special.stdtrit(df, (1 - level) / 2) / special.ndtri((1 - level) / 2)
            return replace(fitted, marginals=Marginals(predictor, scale, df, trials))
        return replace(fitted, family=Student(), marginals=Marginals(predictor, scale, df, trials))


def _is_plain(model: Model) -> bool:
    return not (model.n_fixed or model.spread_columns or model.blocks)
