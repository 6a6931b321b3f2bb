"""The components' means of variables outside the model, corrected for misclassification.

If a variable z is independent of the response within a component, its mean given a unit's data is
the sum of the posteriors p times the components' means. Its regression on p then gives those means:
that is the method of Bolck, Croon and Hagenaars (BCH), with proportional assignment. The mixing
weights join the regression, so that z may also depend on the covariates.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import linalg

from mixreg.core.arguments import number
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Schema, as_frame
from mixreg.formula.matrices import Design, columns_of, declared_factors, terms_of
from mixreg.formula.sources import Sources
from mixreg.formula.tokens import restore
from mixreg.mixture.families.family import IDENTITY
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.sample import Sample
from mixreg.regression.fitted import Fitted
from mixreg.regression.inference import delta
from mixreg.regression.inference.wald import chi_squared
from mixreg.regression.origin import Origin

RIDGE = 0.25
"""On the weights' coefficients, for where the posteriors all but equal the weights."""


class Units(NamedTuple):
    """Each unit's posteriors and then its mixing weights (2K, units), and its log-likelihood."""

    lines: Floats
    llf: Floats

    @classmethod
    def of(cls, mixture: Mixture, sample: Sample) -> Self:
        """Evaluate a mixture."""
        starts = sample.unit_starts
        parts = mixture.posterior(sample), mixture.mixing_weights(sample)
        return cls(np.hstack(parts)[starts].T, mixture.logpdf(sample)[starts])


@dataclass(frozen=True, eq=False)
class Term:
    """The columns of one term, by unit. A unit that lacks it has a weight of 0."""

    names: list[str]
    values: Floats
    weights: Floats

    def means(self, units: Units) -> Floats:
        """Return the corrected means, (K, columns)."""
        return self._estimator(units)[0] @ (units.lines * self.weights @ self.values.T)

    def influences(self, units: Units) -> Floats:
        """Return how each unit of weight 1 moves the means, (K, columns, units)."""
        (estimator, inverse), lines, K = self._estimator(units), units.lines, len(units.lines) // 2
        moments = lines * self.weights @ self.values.T
        coef, means = inverse @ moments, estimator @ moments
        # A residual is too small by the pull of its own unit on the regression.
        leverages = np.einsum("kn,kn->n", lines, inverse @ lines) * np.minimum(self.weights, 1)
        residuals = (self.values - coef.T @ lines) / np.sqrt(1 - leverages.clip(max=0.99))
        explained = (coef[:K] - means)[..., None] + coef[K:].T @ lines[K:]
        shares = lines[:K] / (lines[:K] @ self.weights)[:, None]
        influences = (estimator @ lines)[:, None] * residuals + shares[:, None] * explained
        return influences * (self.weights > 0)

    def _estimator(self, units: Units) -> tuple[Floats, Floats]:
        # A mean is its posterior's coefficient, plus what the weights add for its own units.
        gram, K = units.lines * self.weights @ units.lines.T, len(units.lines) // 2
        inverse = linalg.pinvh(gram + np.diag(np.repeat([0, RIDGE], K)))
        sizes = gram[:K, :K].sum(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            return np.hstack([np.eye(K), gram[:K, K:] / sizes]) @ inverse, inverse


def profile(
    fit: Fitted, origin: Origin, formula: Any, data: Any, level: float, scope: Mapping[str, Any]
) -> pd.DataFrame:
    """Return the corrected means with their errors, and a test that they are equal."""
    fit.prepared.require_memory("profile()")
    level, sample = number("level", level, high=1), fit.sample
    terms = list(_terms(fit, _frame(fit, origin, data), formula, scope, data is None))
    units = Units.of(fit.mixture, sample)
    means, neighbours = (
        [term.means(units) for term in terms],
        delta.neighbours(fit.mixture, fit.estimates),
    )
    scores, slopes = [], []
    for near in (Units.of(mixture, sample) for mixture in neighbours or [fit.mixture]):
        scores.append((near.llf - units.llf) / delta.STEP)
        slopes.append([(t.means(near) - m) / delta.STEP for t, m in zip(terms, means, strict=True)])
    # A unit moves the means directly, and also through the estimates of the model.
    pulls, tables = np.array(scores), []
    if fit.settings.cov_type != "observed":
        # Along these directions the sandwich is the identity, so its bread is its meat's root.
        strengths, axes = np.linalg.eigh(_meat(fit, pulls))
        pulls = linalg.pinvh(axes * np.sqrt(strengths.clip(0)) @ axes.T, rtol=1e-4) @ pulls
    for term, own, slope in zip(terms, means, zip(*slopes, strict=True), strict=True):
        influences = term.influences(units) + np.tensordot(np.array(slope), pulls, (0, 0))
        covariance = _meat(fit, influences.reshape(own.size, -1))
        tables.append(_table(fit, term, own, covariance * (1 if neighbours else np.nan), level))
    return pd.concat(tables)


def _frame(fit: Fitted, origin: Origin, data: Any) -> pd.DataFrame:
    frame, index = origin.data(fit) if data is None else as_frame(data), fit.data.rows.frame_index
    if frame.index.equals(index):
        return frame
    if not (frame.index.is_unique and index[fit.data.rows.kept].isin(frame.index).all()):
        raise MixregError("data must have the fitted rows, under the index that they had then.")
    return frame.reindex(index)


def _terms(
    fit: Fitted, frame: pd.DataFrame, formula: Any, scope: Mapping[str, Any], is_kept: bool
) -> Iterator[Term]:
    responses, data, sample = fit.coding.responses.columns, fit.data, fit.sample
    hidden = [*fit.coding.schema.levels, fit.coding.groups or ""]
    try:
        sources = Sources.of(
            frame, scope, one_sided={"profile's formula": [formula]}, reserved=hidden
        )
    except MixregError as error:
        advice = " Pass the frame as data=." * (is_kept and "not a column" in str(error))
        raise MixregError(f"{error}{advice}") from None
    if not (terms := [term for term in terms_of(*sources.predictors) if term != "1"]):
        raise MixregError(f"profile needs a variable, such as '~ age', and {formula!r} has none.")
    for term in terms:
        if set(names := columns_of([term])) & set(responses):
            raise MixregError(
                f"{restore(term)} uses the response, on which the components themselves rest. "
                "For its means, see predict(component='all')."
            )
        # Each term has its own complete rows, and a group has the mean of those that it holds.
        _, rows = Schema.learn(frame, names, declared_factors([term]), data.rows.kept)
        design, matrix = Design.learn(f"0 + {term}", sources.captured, rows)
        lines = np.zeros((len(matrix) + 1, len(rows.kept)))
        lines[:-1, rows.kept], lines[-1] = matrix, rows.kept
        *sums, counts = np.add.reduceat(
            lines[:, data.rows.kept][:, data.order], sample.unit_starts, 1
        )
        weights = sample.row_weights[sample.unit_starts] * (counts > 0)
        yield Term(design.names, np.array(sums) / counts.clip(1), weights)


def _meat(fit: Fitted, lines: Floats) -> Floats:
    sample = fit.sample
    weights = sample.row_weights[sample.unit_starts]
    if sample.clusters is None:
        return lines * weights ** (1 + fit.settings.is_importance_weighted) @ lines.T
    codes = pd.factorize(sample.clusters[sample.unit_starts])[0]
    sums = np.array([np.bincount(codes, line * weights) for line in lines])
    return sums @ sums.T * sums.shape[1] / max(sums.shape[1] - 1, 1)


def _table(
    fit: Fitted, term: Term, means: Floats, covariance: Floats, level: float
) -> pd.DataFrame:
    K, columns = means.shape
    errors = np.sqrt(covariance.diagonal()).reshape(K, columns)
    figures = delta.with_limits(means.T.ravel(), errors.T.ravel(), level, IDENTITY)
    index = pd.MultiIndex.from_product([term.names, fit.names], names=["term", "component"])
    table = pd.DataFrame(dict(zip(delta.FIGURES, figures, strict=True)), index)
    # The shares of a factor's levels add up to 1, so the first adds nothing to the test.
    are_shares = columns > 1 and np.allclose(term.values.sum(axis=0)[term.weights > 0], 1)
    contrasts = np.kron(np.eye(K)[1:] - np.eye(K)[0], np.eye(columns)[int(are_shares) :])
    test = chi_squared(contrasts, means.ravel(), covariance, fit.estimates.errors.clusters)
    return table.assign(**dict(zip(["statistic", "df", "p_value"], test, strict=True)))
