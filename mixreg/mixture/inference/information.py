"""The observed information of a mixture, by Louis's formula, in the engine's coordinates.

Each component has *local* parameters: its gate, its coefficients, the coordinates λ and Ω of its
spread (see `Elliptical`), any slopes, and any free tail. Of a fixed component, only the gate
counts. They are linear in the model's *free* parameters.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.engine.covariance import EQUAL, IDENTITY, VARIABLE
from mixreg.mixture.families.family import Component
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

BLOCK_FLOATS = 2**19


class Sums(NamedTuple):
    """Sums over units, in the local parameters.

    Attributes
    ----------
    gate_information : ndarray
        What the gate's information would be if the components were observed.
    meat : ndarray
        The outer products of the scores. With clusters, their own sums are kept instead.
    own_grams : ndarray, (K, own, own)
        The Gram matrix of the rows that each component can be said to hold.
    """

    gradient: Floats
    hessian: Floats
    gate_information: Floats
    meat: Floats
    own_grams: Floats
    cluster_codes: Ints
    cluster_scores: Floats

    @staticmethod
    def total(parts: list["Sums"]) -> "Sums":
        """Add up the sums of several pieces."""
        columns = list(zip(*parts, strict=True))
        added = [reduce(np.add, values) for values in columns[:5]]
        return Sums._make([*added, *_by_code(np.concatenate(columns[5]), np.hstack(columns[6]))])


@dataclass(frozen=True, eq=False)
class Information:
    """Differentiates the log-likelihood of a model at a mixture.

    The meat holds each unit's weight to the `weight_power`: 1 for counts of rows, 2 for
    importance weights, and 0 for no meat at all.
    """

    model: Model
    mixture: Mixture
    total_weight: float
    weight_power: int = 0

    @cached_property
    def components(self) -> list[Component]:
        """The components, along the axes that their structure gives them."""
        mixture, orientation, p = self.mixture, self.model.structure.orientation, self.model.p
        covariances, planes = (
            mixture.covariance,
            np.triu_indices(0 if orientation == IDENTITY else p, 1),
        )
        if orientation == VARIABLE:
            axes = np.linalg.svd(mixture.sigma)[0]
        elif orientation == EQUAL:
            # Any uneven blend of the covariances has their common axes.
            shares = np.sqrt(np.arange(2, mixture.K + 2)) / np.trace(covariances, axis1=1, axis2=2)
            axes = np.linalg.eigh(np.tensordot(shares, covariances, 1))[1][None]
        else:
            axes = np.eye(p)[None]
        axes = np.broadcast_to(axes, covariances.shape)
        variances = ((axes.mT @ mixture.sigma) ** 2).sum(axis=2)
        tails = np.ones(mixture.K) if mixture.df is None else mixture.df
        slopes = np.zeros((mixture.K, 0)) if mixture.dispersion is None else 2 * mixture.dispersion
        if mixture.effects is not None:
            slopes = mixture.effects @ mixture.effects.mT
        return [
            Component(mixture.coef[k], axes[k], variances[k], planes, tails[k], slopes[k])
            for k in range(mixture.K)
        ]

    @cached_property
    def parts(self) -> dict[str, slice]:
        """Where each kind of parameter lies among a component's local ones."""
        model, has_spread = self.model, self.model.family.spread is not None
        turns = 0 if model.structure.orientation == IDENTITY else model.p * (model.p - 1) // 2
        sizes = {
            "gate": model.gate.columns,
            "coef": model.p * model.q,
            "spread": (model.p + turns) * has_spread,
            "slopes": model.layout(1).slopes,
            "tail": model.family.free_tails,
        }
        ends = np.cumsum(list(sizes.values())).tolist()
        return {part: slice(end - sizes[part], end) for part, end in zip(sizes, ends, strict=True)}

    @property
    def width(self) -> int:
        """The local parameters of one component."""
        return self.parts["tail"].stop

    @property
    def count(self) -> int:
        """The components, fixed ones included."""
        return len(self.mixture.gate)

    def ties(self) -> Floats:
        """Return the matrix that takes the free parameters to the local ones."""
        model, K, local = self.model, self.mixture.K, np.eye(self.width)
        gate, coef, spread, slopes, tail = (local[:, part] for part in self.parts.values())
        each = np.eye(self.count, K)
        sharing = {IDENTITY: each[:, :0], EQUAL: each.sum(axis=1, keepdims=True), VARIABLE: each}
        is_own = np.tile(np.arange(model.q) < model.q - model.shared, model.p)
        blocks = [(np.eye(self.count)[:, 1:], gate), (each, coef[:, is_own])]
        blocks += [(sharing[EQUAL], coef[:, ~is_own]), (each, tail)]
        blocks += [(sharing[model.structure.volume], slopes)]
        if model.family.spread:
            logs, turns = spread[:, : model.p], spread[:, model.p :]
            factors = logs.sum(axis=1, keepdims=True), logs @ linalg.helmert(model.p).T, turns
            blocks += zip([sharing[letter] for letter in model.structure], factors, strict=True)
        return np.hstack([np.kron(across, within) for across, within in blocks])

    def penalised(self, sums: Sums, ridge: Floats) -> Sums:
        """Add the curvature of a ridge, which has a row per component, to the total sums."""
        model, K, count, r = self.model, self.mixture.K, self.count, self.model.gate.columns
        # A shift of every gate changes nothing else, so it goes where the penalty is least.
        gate = np.kron(np.eye(count) - 1 / count, np.diag(ridge[0, :r]))
        bends = np.zeros((count, self.width))
        bends[:K, self.parts["coef"]] = np.tile(ridge[:K, r:], model.p)
        hessian = (sums.hessian - np.diag(bends.ravel())).reshape(count, self.width, count, -1)
        hessian[:, :r, :, :r] -= gate.reshape(count, r, count, r)
        own = model.q - model.shared
        return sums._replace(
            hessian=hessian.reshape(sums.hessian.shape),
            gate_information=sums.gate_information + gate,
            own_grams=sums.own_grams + np.eye(own) * ridge[:K, None, r : r + own],
        )

    def sums(self, sample: Sample) -> Sums:
        """Return the sums over a sample that is in the engine's coordinates."""
        local = self.count * self.width
        blocks = iter(sample.split(max(2 * local, BLOCK_FLOATS // local)))
        total, waiting = self._block_sums(next(blocks)), []
        for block in blocks:
            waiting.append(self._block_sums(block))
            if len(waiting) * local**2 > BLOCK_FLOATS:
                total, waiting = Sums.total([total, *waiting]), []
        return Sums.total([total, *waiting])

    def _block_sums(self, sample: Sample) -> Sums:
        K, width, r = self.count, self.width, self.model.gate.columns
        starts: Any = slice(None) if sample.groups is None else sample.unit_starts
        row_posteriors = self.mixture.posterior(sample).T
        posteriors = row_posteriors[:, starts]
        priors = self.mixture.mixing_weights(replace(sample, groups=None)).T[:, starts]
        weights, gate_design = sample.row_weights[starts], sample.gate_design[:, starts]
        scores, hessian = np.empty((K, width, len(weights))), np.zeros((K, width, K, width))
        for k in range(K):
            complete = np.zeros((width, len(weights)))
            complete[:r] = gate_design
            if k < self.mixture.K:
                held = row_posteriors[k] * sample.row_weights
                own = self.model.family.derivatives(sample, self.components[k], held)
                is_pooled = self.model.layout(1).pools
                complete[r:] = np.add.reduceat(own.scores, starts, 1) if is_pooled else own.scores
                hessian[k, r:, k, r:] = own.hessian
            scores[k] = complete * posteriors[k]
            hessian[k, :, k] += scores[k] * weights @ complete.T
        flat = scores.reshape(K * width, -1)
        hessian -= _gram(flat, weights).reshape(hessian.shape)
        expected = priors[:, None] * gate_design
        gate_information = linalg.block_diag(*(expected * weights @ gate_design.T))
        gate_information -= _gram(expected.reshape(K * r, -1), weights)
        hessian[:, :r, :, :r] -= gate_information.reshape(K, r, K, r)
        scores[:, :r] -= expected
        clustered = np.zeros(0, int), flat[:, :0]
        meat = np.zeros(())
        if sample.clusters is not None:
            clustered = _by_code(sample.clusters[starts], flat * weights)
        elif self.weight_power:
            meat = _gram(flat, weights**self.weight_power)
        own_grams = self._own_grams(sample, row_posteriors[: self.mixture.K])
        return Sums(
            flat @ weights,
            hessian.reshape(K * width, -1),
            gate_information,
            meat,
            own_grams,
            *clustered,
        )

    def _own_grams(self, sample: Sample, posteriors: Floats) -> Floats:
        design = sample.design[: self.model.q - self.model.shared]
        # Every component can pass through a row with leverage 1, but only the likeliest holds it.
        is_alone = (design**2).sum(axis=0) * sample.row_weights > 0.999 * self.total_weight
        holds = posteriors >= np.where(is_alone, posteriors.max(axis=0), 1e-3)
        return np.stack([_gram(design, rows * sample.row_weights) for rows in holds])


def _gram(lines: Floats, weights: Floats) -> Floats:
    scaled = lines * np.sqrt(weights)
    return scaled @ scaled.T


def _by_code(codes: Ints, columns: Floats) -> tuple[Ints, Floats]:
    distinct, which = np.unique(codes, return_inverse=True)
    count = len(codes)
    adder = sparse.csr_array((np.ones(count), which, np.arange(count + 1)), (count, len(distinct)))
    return distinct, columns @ adder
