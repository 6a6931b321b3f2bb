"""A model apart from its K and its data, and the table that the engine reads for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.engine.covariance import (
    CURVED,
    IDENTITY,
    Structure,
    Tied,
    count_parameters,
    structure_of,
)
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.engine.gate import Gate
from mixreg.mixture.engine.layout import EXTRAS, TILE, Layout, padded
from mixreg.mixture.engine.regression import Separate, Shared, Sharing
from mixreg.mixture.families import Family
from mixreg.mixture.fixed import NO_FIXED, Fixed
from mixreg.mixture.sample import IMPOSSIBLE, Sample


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
    fixed : Fixed
        The components that follow the K regressions.
    spread_columns : int
        Columns of the design of the dispersion, or of the random effects.
    censored : bool
    blocks : tuple of int
        For each column of the gate and then of the means, the number of its penalised term, or -1.
        It is empty if there is none.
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
    fixed: Fixed = NO_FIXED
    spread_columns: int = 0
    censored: bool = False
    blocks: tuple[int, ...] = ()

    @cached_property
    def structure(self) -> Structure:
        """The covariance structure."""
        return structure_of(self.covariance, self.p)

    @cached_property
    def n_fixed(self) -> int:
        """The number of fixed components."""
        return len(self.fixed.names)

    def K_of(self, theta: Floats) -> int:
        """Return the number of regressions in a set of parameters."""
        return len(theta) - self.n_fixed

    def n_params(self, K: int) -> float:
        """Return the dimension of the model with K regressions, as if none were penalised."""
        spread = count_parameters(self.structure, K, self.p) if self.family.spread else 0
        spread *= 1 + self.family.sizes(self.q, self.spread_columns).slopes
        means = self.p * (K * (self.q - self.shared) + self.shared)
        return self.gate.n_params(K + self.n_fixed) + means + spread + K * self.family.free_tails

    def drivers(self, floors: Floats) -> tuple[Driver, Gate, Sharing]:
        """Return the family, gate and sharing that select the engine's kernels."""
        sharing = Shared(self.shared) if self.shared else Separate()
        return self.family.driver(self.structure, floors), self.gate, sharing

    def layout(self, K: int) -> Layout:
        """Return where the engine keeps everything, for K regressions."""
        if K not in self._layouts:
            self._layouts[K] = self._laid_out(K)
        return self._layouts[K]

    def layout_of(self, theta: Floats) -> Layout:
        """Return the layout of a set of parameters."""
        return self.layout(self.K_of(theta))

    @cached_property
    def _layouts(self) -> dict[int, Layout]:
        return {}

    def _laid_out(self, K: int) -> Layout:
        p, q, r, extras = self.p, self.q, self.gate.columns, self.family.extras
        diagonal, total = self.structure.orientation == IDENTITY, K + self.n_fixed
        sizes, floors = self.family.sizes(q, self.spread_columns), p * self.heaped
        known = self.n_fixed + 1 if self.n_fixed or self.censored else 0
        gate_line = q + p + sizes.lines + known + floors
        weight_line = gate_line + self.gate.lines
        residual_line = weight_line + (3 if self.grouped else 1)
        prior_line = residual_line + K * (p + extras)
        scratch_line = prior_line + 2 * total + 2 + TILE
        slope_at = r + p * q + (p if diagonal else p * p)
        gradient_at = EXTRAS + extras + floors + (sizes.slopes + 2) ** 2 * (sizes.slopes > 0)
        tied = isinstance(self.structure, Tied)
        return Layout(
            K=K,
            total=total,
            p=p,
            q=q,
            r=r,
            own=q - self.shared,
            spread_columns=self.spread_columns,
            slopes=sizes.slopes,
            extras=extras,
            floors=floors,
            diagonal=diagonal,
            tied=tied,
            curved=self.covariance in CURVED,
            separable="E" not in self.covariance,
            frozen=self.frozen,
            pools=self.grouped and not self.family.is_mixed,
            family_line=q + p,
            known_line=q + p + sizes.lines if known else -1,
            gate_line=gate_line,
            weight_line=weight_line,
            unit_line=weight_line + self.grouped,
            group_line=weight_line + 2 if self.grouped else -1,
            residual_line=residual_line,
            extra_line=residual_line + K * p,
            prior_line=prior_line,
            posterior_line=prior_line + total,
            spare_line=prior_line + 2 * total,
            scratch_line=scratch_line,
            lines=scratch_line + sizes.scratch + p * tied,
            spread_at=r + p * q,
            spread_stride=0 if diagonal else p,
            slope_at=slope_at,
            tail_at=slope_at + sizes.slopes,
            system_at=EXTRAS + extras + floors,
            gradient_at=gradient_at,
            gram_at=gradient_at + r,
            gram_side=padded(q + p) + TILE * tied,
        )

    def encoded(self, sample: Sample) -> Sample:
        """Add the known lines, which need the response in the user's units, and any censoring."""
        if sample.known is not None or not (self.n_fixed or self.censored):
            return sample
        sides, is_discrete = sample.censoring, self.family.support.is_discrete
        y = sample.y if sample.bounds is None else sample.y.clip(*sample.bounds)
        known = np.vstack([self.fixed.log_densities(y, is_discrete), np.zeros(len(sample))])
        if self.fixed.point is not None and not is_discrete:
            # No density gives the point, unless it is a limit too.
            is_point = y[0] == self.fixed.point
            known[1:, is_point if sides is None else is_point & (sides == 0)] = IMPOSSIBLE
            y = np.where(self.family.support.holds(y), y, 1.0)
        return replace(sample, response=y, bounds=None, sides=sides, known=known)

    def table(self, sample: Sample) -> Floats:
        """Return the engine's table of a sample."""
        sample = self.encoded(sample)
        offset = np.zeros(len(sample)) if sample.offset is None else sample.offset
        own = self.family.table_lines(sample, offset)
        if self.family.is_mixed:
            # One row of each group serves to draw starts through.
            starts = sample.unit_starts
            rows = starts + np.arange(len(starts)) % np.diff(starts, append=len(sample))
            sample, offset = sample.take(rows), offset[rows]
        floors = np.zeros((self.p * self.heaped, len(sample)))
        if self.heaped and sample.floors is not None:
            floors = sample.floors
        lines = [
            sample.design,
            self.family.linked_response(sample) - offset,
            *own,
            *([] if sample.known is None else sample.known),
            *floors,
            sample.gate_design,
            sample.row_weights,
        ]
        if self.grouped:
            lines += [sample.unit_weights, sample.groups]
        blocks = [np.atleast_2d(line) for line in lines]
        return np.concatenate(blocks, out=np.empty((sum(map(len, blocks)), len(sample))))
