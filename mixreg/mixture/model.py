"""A model apart from its K and its data, and the table that the engine reads for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.engine.covariance import (
    CURVED,
    IDENTITY,
    Structure,
    count_parameters,
    structure_of,
)
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.engine.gate import Gate
from mixreg.mixture.engine.layout import EXTRAS, Layout, padded
from mixreg.mixture.engine.regression import Separate, Shared, Sharing
from mixreg.mixture.families import Family
from mixreg.mixture.sample import Sample


@dataclass(frozen=True)
class Model:
    """The shape of a mixture.

    Attributes
    ----------
    family : Family
    gate : Gate
        The model of the weights, such as `Logistic`.
    p, q : int
        Responses, and columns of the mean's design.
    covariance : str
        The three letters of the covariance structure.
    shared : int
        The last so many columns of the design have one coefficient for all components.
    grouped : bool
        Whether the rows come in groups that share a component.
    frozen : bool
        Whether the components keep the parameters of the start, so that a run fits the weights.
    heaped : bool
        Whether the rows have their own `floors`.
    """

    family: Family
    gate: Gate
    p: int
    q: int
    covariance: str = "VVV"
    shared: int = 0
    grouped: bool = False
    frozen: bool = False
    heaped: bool = False

    @cached_property
    def structure(self) -> Structure:
        """The covariance structure."""
        return structure_of(self.covariance)

    def n_params(self, K: int) -> float:
        """Return the dimension of the model with K components."""
        spread = count_parameters(self.structure, K, self.p) if self.family.spread else 0
        means = self.p * (K * (self.q - self.shared) + self.shared)
        return self.gate.n_params(K) + means + spread + K * self.family.free_tails

    def drivers(self, floors: Floats) -> tuple[Driver, Gate, Sharing]:
        """Return the family, gate and sharing that select the engine's kernels."""
        sharing = Shared(self.shared) if self.shared else Separate()
        return self.family.driver(self.structure, floors), self.gate, sharing

    def layout(self, K: int) -> Layout:
        """Return where the engine keeps everything, for K components."""
        p, q, r, extras = self.p, self.q, self.gate.columns, self.family.extras
        diagonal = self.structure.orientation == IDENTITY
        floors = p * self.heaped
        gate_line = q + p + self.family.own_lines + floors
        weight_line = gate_line + self.gate.lines
        residual_line = weight_line + (3 if self.grouped else 1)
        prior_line = residual_line + K * (p + extras)
        return Layout(
            K=K,
            p=p,
            q=q,
            r=r,
            own=q - self.shared,
            extras=extras,
            floors=floors,
            diagonal=diagonal,
            curved=self.covariance in CURVED,
            separable="E" not in self.covariance,
            frozen=self.frozen,
            family_line=q + p,
            gate_line=gate_line,
            weight_line=weight_line,
            unit_line=weight_line + self.grouped,
            group_line=weight_line + 2 if self.grouped else -1,
            residual_line=residual_line,
            extra_line=residual_line + K * p,
            prior_line=prior_line,
            posterior_line=prior_line + K,
            spare_line=prior_line + 2 * K,
            spread_at=r + p * q,
            spread_stride=0 if diagonal else p,
            tail_at=r + p * q + (p if diagonal else p * p),
            gradient_at=EXTRAS + extras + floors,
            gram_at=EXTRAS + extras + floors + r,
            gram_side=padded(q + p),
        )

    def table(self, sample: Sample) -> Floats:
        """Return the engine's table of a sample."""
        offset = np.zeros(len(sample)) if sample.offset is None else sample.offset
        floors = np.zeros((self.p * self.heaped, len(sample)))
        if self.heaped and sample.floors is not None:
            floors = sample.floors
        lines = [
            sample.design,
            self.family.linked_response(sample) - offset,
            *self.family.table_lines(sample, offset),
            *floors,
            sample.gate_design,
            sample.row_weights,
        ]
        if self.grouped:
            lines += [sample.unit_weights, sample.groups]
        blocks = [np.atleast_2d(line) for line in lines]
        return np.concatenate(blocks, out=np.empty((sum(map(len, blocks)), len(sample))))
