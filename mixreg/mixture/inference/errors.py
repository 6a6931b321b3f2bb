"""A fit's parameters in the user's units, with their covariance or the reason for none."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import linalg

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.linear import kept_columns
from mixreg.core.partitions import Partitions
from mixreg.mixture.engine.covariance import IDENTITY
from mixreg.mixture.families.mixed import absent_effects
from mixreg.mixture.fit.scaling import Scaling
from mixreg.mixture.inference.information import Information, Sums
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

PARTS = ("mean", "spread", "covariance", "dispersion", "random", "tail", "weights")
MOST_LOCAL_PARAMETERS = 4000
# A direction of the gate with less information has a standard error above 10 log-odds per
# standard deviation of the bulk of the covariates.
SEPARATED_INFORMATION = 0.01
# Counts have no ridge, so their coefficients run on until next to no information is left.
DIVERGENT_INFORMATION = 1e-4

# Why a standard error is withheld.
NOT_ESTIMABLE, SEPARATED, FLOORED, BOUNDED = "not estimable", "separated", "floored", "bounded"
DIVERGENT, SINGULAR, TOO_MANY, FEW_CLUSTERS = "divergent", "singular", "too many", "one cluster"
POISSON_LIMIT, BOUNDARY = "Poisson limit", "boundary"


class Entry(NamedTuple):
    """What one estimate is. `column` is of the design, or for a covariance the other response.

    For random effects it counts through the rows of their m × m covariance, whose diagonal is given
    as standard deviations and the rest as correlations.
    """

    part: str
    component: int
    response: int
    column: int


@dataclass(frozen=True, eq=False)
class Errors:
    """The covariance of the estimates, and for each the reason why its error is `withheld`.

    The `spread` holds NaN only where the information is singular. An estimate on a bound counts
    there as fixed, so that it leaves an error to the figures that are derived from it. The data say
    nothing about the `unseen` directions (estimates, directions), which are held fixed too.
    """

    spread: Floats
    withheld: list[str]
    unseen: Floats
    clusters: int = 0

    @cached_property
    def is_unknown(self) -> Bools:
        """Which estimates the data do not determine."""
        return np.isnan(self.spread.diagonal()) | self.unseen.any(axis=1)

    @cached_property
    def covariance(self) -> Floats:
        """The covariance as it is shown, with NaN for all that is withheld."""
        return _masked(self.spread, np.array(self.withheld) != "")

    def of(self, gradients: Floats) -> Floats:
        """Return the errors of figures with these gradients (figures, estimates)."""
        is_lost = np.isnan(self.spread.diagonal())
        known = gradients[:, ~is_lost]
        variances = (known @ self.spread[np.ix_(~is_lost, ~is_lost)] * known).sum(axis=1)
        # A sum of estimates can be known though none of them is.
        moves = np.abs(gradients @ self.unseen) > 1e-5 * np.abs(gradients) @ np.abs(self.unseen)
        is_unknown = gradients[:, is_lost].any(axis=1) | moves.any(axis=1)
        return np.where(is_unknown, np.nan, np.sqrt(variances.clip(0)))

    def among(self, at: Ints) -> "Errors":
        """Return the errors of some of the estimates."""
        withheld = [self.withheld[i] for i in at.tolist()]
        return Errors(self.spread[np.ix_(at, at)], withheld, self.unseen[at], self.clusters)

    def without(self, entries: Iterable[int], reason: str) -> "Errors":
        """Return the errors with those of more entries withheld."""
        more = set(entries)
        reasons = [old or reason * (at in more) for at, old in enumerate(self.withheld)]
        return replace(self, withheld=reasons)


def entries(model: Model, scaling: Scaling, K: int, baseline: int = 0) -> list[Entry]:
    """List the estimates by part, and within a part by component. The `baseline` has no weights."""
    responses, columns = range(model.p), np.flatnonzero(kept_columns(scaling.design)).tolist()
    varying = (
        [] if scaling.spread is None else np.flatnonzero(kept_columns(scaling.spread)).tolist()
    )
    listed = []
    for k in range(K):
        listed += [Entry("mean", k, j, column) for j in responses for column in columns]
        if model.family.is_mixed:
            m, cells = scaling.spread.shape[1], list(combinations(varying, 2))  # type: ignore[union-attr]
            listed += [
                Entry("random", k, 0, a * m + b)
                for a, b in [*zip(varying, varying, strict=True), *cells]
            ]
        if varying and not model.family.is_mixed:
            listed += [Entry("dispersion", k, 0, column) for column in varying]
        elif model.family.spread:
            listed += [Entry("spread", k, j, j) for j in responses]
            if model.structure.orientation != IDENTITY:
                listed += [
                    Entry("covariance", k, j, i) for j in responses for i in range(j + 1, model.p)
                ]
        listed += [Entry("tail", k, -1, -1)] * model.family.free_tails
    gate = [] if scaling.gate is None else np.flatnonzero(kept_columns(scaling.gate)).tolist()
    listed.sort(key=lambda entry: PARTS.index(entry.part))
    others = [k for k in range(K + model.n_fixed) if k != baseline]
    return listed + [Entry("weights", k, -1, column) for k in others for column in gate]


def baseline_of(listed: Sequence[Entry]) -> int:
    """Return the component against which the weights are listed."""
    others = {entry.component for entry in listed if entry.part == "weights"}
    return min(set(range(len(others) + 1)) - others)


def values(mixture: Mixture, listed: Sequence[Entry]) -> Floats:
    """Return the estimates themselves."""
    covariance, gate = mixture.covariance, mixture.gate - mixture.gate[baseline_of(listed)]
    readers = {
        "mean": lambda k, j, column: mixture.coef[k, j, column],
        "spread": lambda k, j, _: np.sqrt(covariance[k, j, j]) ** _power(mixture),
        "covariance": lambda k, j, i: covariance[k, j, i],
        "dispersion": lambda k, _, column: (
            _power(mixture)
            * (
                mixture.dispersion[k, column] + np.log(mixture.sigma[k, 0, 0]) * (column == 0)  # type: ignore[index]
            )
        ),
        "random": lambda k, _, cell: _effect(mixture.effects[k], cell),  # type: ignore[index]
        "tail": lambda k, *_: mixture.df[k],  # type: ignore[index]
        "weights": lambda k, _, column: gate[k, column],
    }
    return np.array([readers[part](*where) for part, *where in listed])


def _effect(root: Floats, cell: int) -> float:
    (a, b), sds = divmod(cell, len(root)), np.linalg.norm(root, axis=1)
    return sds[a] if a == b else root[a] @ root[b] / (sds[a] * sds[b] + 1e-300)


def errors_of(
    model: Model,
    scaling: Scaling,
    mixture: Mixture,
    floored: Sequence[int],
    partitions: Partitions,
    total_weight: float,
    weight_power: int = 0,
    baseline: int = 0,
    ridge: Floats | None = None,
) -> Errors:
    """Return the covariance of the estimates.

    It is the inverse observed information, or a sandwich if the data have clusters or
    `weight_power` is not 0. Directions in which the usual theory fails are held fixed, and the
    estimates that they touch get no error.
    """
    listed = entries(model, scaling, mixture.K, baseline)
    information = Information(model, scaling.inner(mixture), total_weight, weight_power)
    if information.count * information.width > MOST_LOCAL_PARAMETERS:
        return _none(len(listed), TOO_MANY)
    sums = Sums.total(partitions.collect(partial(_sums, information, scaling)))
    sums = sums if ridge is None else information.penalised(sums, ridge)
    meat, clusters = sums.meat, len(sums.cluster_codes)
    if clusters == 1:
        return _none(len(listed), FEW_CLUSTERS)
    if clusters:
        meat = sums.cluster_scores @ sums.cluster_scores.T * clusters / (clusters - 1)
    ties = information.ties()
    jacobian = _jacobian(information, scaling, listed) @ ties
    withheld = np.full(len(listed), "", dtype=object)

    def withhold(reason: str, directions: Floats) -> None:
        reach = np.linalg.norm(jacobian @ linalg.orth(directions), axis=1)
        withheld[(reach > 1e-4 * np.linalg.norm(jacobian, axis=1)) & (withheld == "")] = reason

    basis = np.eye(ties.shape[1])
    irregular = _irregular_directions(information, sums, floored)
    for reason, directions in irregular.items():
        if directions.size:
            withhold(reason, ties.T @ directions)
            basis = basis @ linalg.null_space(directions.T @ ties @ basis)
    regular = ties @ basis
    curvature = -regular.T @ sums.hessian @ regular
    units = 1 / np.sqrt(np.abs(curvature.diagonal()) + 1e-300)
    strengths, directions = np.linalg.eigh(curvature * units * units[:, None])
    directions, is_flat = basis @ (directions * units[:, None]), strengths < 1e-10
    if is_flat.any():
        withhold(SINGULAR, directions[:, is_flat])
    half = directions[:, ~is_flat] / np.sqrt(strengths[~is_flat])
    middle = (ties @ half).T @ meat @ (ties @ half) if meat.ndim else np.eye(half.shape[1])
    covariance = jacobian @ half @ middle @ (jacobian @ half).T
    unseen = jacobian @ ties.T @ irregular[NOT_ESTIMABLE]
    unseen *= np.abs(unseen) > 1e-8 * np.linalg.norm(jacobian, axis=1, keepdims=True)
    unseen[withheld != NOT_ESTIMABLE] = 0
    return Errors(_masked(covariance, withheld == SINGULAR), withheld.tolist(), unseen, clusters)


def _masked(covariance: Floats, is_hidden: Bools) -> Floats:
    if is_hidden.all():  # perhaps too large to hold
        return np.broadcast_to(np.nan, covariance.shape)
    return np.where(is_hidden | is_hidden[:, None], np.nan, covariance)


def _power(mixture: Mixture) -> float:
    return spread.power if (spread := mixture.distribution.spread) else 1.0


def _none(count: int, reason: str) -> Errors:
    return Errors(np.broadcast_to(np.nan, (count, count)), [reason] * count, np.zeros((count, 0)))


def _sums(information: Information, scaling: Scaling, sample: Sample) -> Sums:
    return information.sums(scaling.inner_sample(information.model, sample))


def _irregular_directions(
    information: Information, sums: Sums, floored: Sequence[int]
) -> dict[str, Floats]:
    # A column per direction, in the local parameters.
    model, mixture, parts = information.model, information.mixture, information.parts
    K, r, own = mixture.K, model.gate.columns, model.q - model.shared
    shape = information.count, information.width
    local = np.eye(math.prod(shape)).reshape(-1, *shape)
    absent, divergent, poisson, boundary = ([local[:, 0, :0]] for _ in range(4))
    for k, gram in enumerate(sums.own_grams):
        strengths, directions = np.linalg.eigh(gram)
        coef = local[:, k, parts["coef"]].reshape(len(local), model.p, model.q)[..., :own]
        unseen = directions[:, strengths < 1e-12 * information.total_weight]
        absent.append((coef @ unseen).reshape(len(local), -1))
        if model.family.support.is_discrete:
            strengths, directions = np.linalg.eigh(-coef[:, 0].T @ sums.hessian @ coef[:, 0])
            divergent.append(coef[:, 0] @ directions[:, np.abs(strengths) < DIVERGENT_INFORMATION])
            spread = local[:, k, parts["spread"].start : parts["slopes"].stop]
            strengths, directions = np.linalg.eigh(-spread.T @ sums.hessian @ spread)
            is_flat = (np.abs(strengths) < SEPARATED_INFORMATION) | (k in floored)
            poisson.append(spread @ directions[:, is_flat])
        if model.family.is_mixed:
            boundary.append(
                local[:, k, parts["slopes"]] @ absent_effects(information.components[k])
            )
    strengths, directions = np.linalg.eigh(sums.gate_information[r:, r:])
    gate = local[:, 1:, parts["gate"]].reshape(len(local), -1)
    (least, most), df = model.family.tail_range, np.ones(K) if mixture.df is None else mixture.df
    bounded = (df < 1.001 * least) | (df > 0.999 * most)
    return {
        NOT_ESTIMABLE: np.hstack(absent),
        DIVERGENT: np.hstack(divergent),
        SEPARATED: gate
        @ directions[
            :, strengths < SEPARATED_INFORMATION * (getattr(model.gate, "unit", 0) or 1) ** 2
        ],
        POISSON_LIMIT: np.hstack(poisson),
        BOUNDARY: np.hstack(boundary),
        FLOORED: local[:, list(floored), parts["spread"]].reshape(len(local), -1),
        BOUNDED: local[:, np.flatnonzero(bounded), parts["tail"]].reshape(len(local), -1),
    }


def _jacobian(information: Information, scaling: Scaling, listed: Sequence[Entry]) -> Floats:
    # The derivatives of the estimates in the local parameters.
    parts, scales, q = information.parts, scaling.scales, information.model.q
    jacobian = np.zeros((len(listed), information.count, information.width))
    for row, (part, k, j, column) in zip(jacobian, listed, strict=True):
        if part == "weights":
            row[k, parts["gate"]] = scaling.gate[:, column]  # type: ignore[index]
            continue
        _, axes, variances, (a, b), df, effects = information.components[k]
        if part == "mean":
            row[k, parts["coef"]][j * q : (j + 1) * q] = scales[j] * scaling.design[:, column]
        elif part == "dispersion":
            slopes = np.r_[column == 0, scaling.spread[1:, column]]  # type: ignore[index]
            row[k, parts["spread"].start : parts["slopes"].stop] = (
                slopes * _power(information.mixture) / 2
            )
        elif part == "random":
            row[k, parts["slopes"]] = _effect_slopes(scaling.spread * scales[0], effects, column)
        elif part == "tail":
            row[k, parts["tail"]] = df
        else:
            left, right = axes[j] * scales[j], axes[column] * scales[column]
            turns = (left[a] * right[b] + left[b] * right[a]) * (variances[b] - variances[a])
            slopes = np.r_[left * right * variances, turns]
            half = _power(information.mixture) / 2 if part == "spread" else 1.0
            row[k, parts["spread"]] = slopes * half * (left**2 @ variances) ** (half - 1)
    jacobian[:, baseline_of(listed), parts["gate"]] -= jacobian[:, :, parts["gate"]].sum(axis=1)
    return jacobian.reshape(len(listed), -1)


def _effect_slopes(whitener: Floats, inner: Floats, cell: int) -> Floats:
    # Of a standard deviation or a correlation, in the lower triangle of the inner covariance.
    left, right = (whitener[:, at] for at in divmod(cell, whitener.shape[1]))
    first, second = (each @ inner @ each + 1e-150 for each in (left, right))
    slopes = np.outer(left, right) / math.sqrt(first)
    if cell % (whitener.shape[1] + 1):
        shrinking = np.outer(left, left) / first + np.outer(right, right) / second
        slopes = (slopes - left @ inner @ right * shrinking / 2 / math.sqrt(first)) / math.sqrt(
            second
        )
    else:
        slopes /= 2
    return (slopes + slopes.T - np.diag(slopes.diagonal()))[np.tril_indices(len(inner))]
