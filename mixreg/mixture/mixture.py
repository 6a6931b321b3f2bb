"""A mixture with given parameters: the core of a fit, and the truth of a study."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.mixture import runner
from mixreg.mixture.engine.gate import Gate
from mixreg.mixture.engine.layout import FIRST_TAIL, Layout, coefficients, log_variances
from mixreg.mixture.families import FAMILIES, Family
from mixreg.mixture.families.family import Marginals
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Mixture:
    """K regressions with logistic weights, all of whose parameters are given.

    The methods take design matrices with a row per observation: `x` for the means, and `z`, which
    defaults to `x`, for the weights.

    Parameters
    ----------
    coef : array_like, (K, q) or (K, p, q)
        Each component's coefficients, for one response or for p.
    gate : array_like, (K, r)
        Coefficients of the log-weights. Only the differences between rows matter.
    sigma : array_like, (K,) or (K, p, p), optional
        Standard deviations, or lower Cholesky factors of the covariances. Counts have none.
    family : str
        As for `mixreg`.
    df : array_like, (K,), optional
        The degrees of freedom of Student components.
    gate_model : named tuple, optional
        A model of the weights other than the logistic one, such as an image's smooth field.
    limits : array_like, (K, p, 2), optional
        The least and greatest value of each regression, before any offset is added.
    **named : array_like, (K,)
        In place of `sigma`, the spread under its family's own name, such as a Gamma's `shape`.

    Examples
    --------
    >>> lines = Mixture(coef=[[0, 1], [4, -1]], gate=[[0, 0], [0, 1]], sigma=[0.5, 0.5])
    >>> lines.mean([[1.0, 0.0]])
    array([[2.]])
    """

    coef: Floats
    gate: Floats
    sigma: Floats
    family: str
    df: Floats | None
    gate_model: Gate
    limits: Floats | None

    def __init__(
        self,
        coef: ArrayLike,
        gate: ArrayLike,
        sigma: ArrayLike | None = None,
        family: str = "gaussian",
        df: ArrayLike | None = None,
        gate_model: Gate | None = None,
        limits: ArrayLike | None = None,
        **named: ArrayLike,
    ):
        kind = FAMILIES[one_of("family", family, FAMILIES)]()
        for name, given in named.items():
            if kind.spread is None or name != kind.spread.name:
                raise MixregError(f"A {kind.title} mixture has no parameter {name!r}.")
            sigma = np.abs(given) ** (1 / kind.spread.power) * np.sign(given)
        means, logits = np.array(coef, float), np.array(gate, float)
        if means.ndim not in (2, 3) or logits.ndim != 2 or len(logits) != len(means):
            raise MixregError("coef and gate must each have one row per component.")
        means = means if means.ndim == 3 else means[:, None]
        K, p, _ = means.shape
        if (sigma is None and kind.spread) or (df is None and kind.tail):
            absent = kind.spread.name if sigma is None and kind.spread else kind.tail
            raise MixregError(f"A {kind.title} mixture needs {absent}.")
        roots = np.array(1.0 if sigma is None else sigma, float)
        if roots.shape in ((), (K,)):
            roots = np.broadcast_to(roots, K)[:, None, None] * np.eye(p)
        if roots.shape != (K, p, p) or np.triu(roots, 1).any() or (_diagonals(roots) <= 0).any():
            raise MixregError("sigma must hold K positive numbers, or K lower Cholesky factors.")
        if gate_model is not None and gate_model.columns != logits.shape[1]:
            raise MixregError(f"gate must have {gate_model.columns} columns.")
        tails = None if df is None else np.array(np.broadcast_to(df, K), float)
        ends = None if limits is None else np.array(np.broadcast_to(limits, (K, p, 2)), float)
        values = means, logits, roots, family, tails, gate_model or Logistic(logits.shape[1]), ends
        for name, value in zip(self.__dataclass_fields__, values, strict=True):
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"<Mixture of {self.K} {self.distribution.title} regressions>"

    @property
    def K(self) -> int:
        """The number of components."""
        return len(self.coef)

    @property
    def covariance(self) -> Floats:
        """The covariances (K, p, p). For Student components, the scale matrices."""
        return self.sigma @ self.sigma.mT

    @property
    def distribution(self) -> Family:
        """The family of the components."""
        return FAMILIES[self.family]()

    def mixing_weights(self, z: ArrayLike | Sample) -> Floats:
        """Return each component's probability before the response is seen, (n, K)."""
        gate_design = (
            z.gate_design if isinstance(z, Sample) else _lines(z, "z", self.gate_model.lines)
        )
        ones = np.ones((self.coef.shape[1], gate_design.shape[1]))
        # Means do not matter here, so the table leaves their design out.
        blank = replace(self, coef=self.coef[..., :0], limits=None)
        sample = Sample(ones[:0], gate_design, ones, trials=ones[0])
        return blank._report(sample, gate_only=True).posteriors.T

    def posterior(self, x: ArrayLike | Sample, y: Any = None, z: Any = None) -> Floats:
        """Return each component's probability given the response, (n, K)."""
        return self._report(self._sample(x, y, z)).posteriors.T

    def logpdf(self, x: ArrayLike | Sample, y: Any = None, z: Any = None) -> Floats:
        """Return the log of the conditional density of each row, (n,)."""
        return self._report(self._sample(x, y, z)).log_densities

    def mean(self, x: ArrayLike | Sample, z: Any = None) -> Floats:
        """Return the conditional mean, (n, p)."""
        sample = self._sample(x, None, z)
        return np.einsum("nk,kpn->np", self.mixing_weights(sample), self.component_means(sample))

    def component_means(self, sample: Sample) -> Floats:
        """Return each component's mean, (K, p, n)."""
        responses = range(self.coef.shape[1])
        return np.stack([self.distribution.mean(self.marginals(sample, j)) for j in responses], 1)

    def marginals(self, sample: Sample, response: int = 0) -> Marginals:
        """Return each component's distribution of one response."""
        predictor = self._regressions(sample, response)
        if sample.offset is not None:
            predictor += sample.offset
        scale = np.linalg.norm(self.sigma[:, response], axis=1, keepdims=True)
        tail = np.ones((self.K, 1)) if self.df is None else self.df[:, None]
        return Marginals(
            predictor, scale, tail, np.ones(1) if sample.trials is None else sample.trials
        )

    def simulate(self, x: ArrayLike | Sample, z: Any = None, seed: Any = 0) -> tuple[Floats, Ints]:
        """Draw a response for each row.

        Returns
        -------
        y : ndarray, (n, p)
        component : ndarray of int, (n,)
            The component that each row came from, counted from 0.
        """
        response, drawn = self.sampler(self._sample(x, None, z))(np.random.default_rng(seed))
        return response.T, drawn

    def sampler(self, sample: Sample) -> Callable[[np.random.Generator], tuple[Floats, Ints]]:
        """Return a function that draws responses (p, n) and components for a sample's rows."""
        thresholds = self.mixing_weights(sample).T[:-1].cumsum(axis=0)
        marginals = [self.marginals(sample, j) for j in range(self.coef.shape[1])]
        _, scale, tail, trials = marginals[0]
        rows = np.arange(len(sample))
        units = rows if sample.groups is None else sample.groups - sample.groups[0]

        def draw(rng: np.random.Generator) -> tuple[Floats, Ints]:
            drawn = (thresholds < rng.random(len(rows))[units]).sum(axis=0)
            predictor = np.array([each.predictor[drawn, rows] for each in marginals])
            white = rng.standard_normal(predictor.shape)
            noise = np.array(
                [np.einsum("nj,jn->n", line[drawn], white) for line in self.sigma.swapaxes(0, 1)]
            )
            chosen = Marginals(predictor, scale[drawn, 0], tail[drawn, 0], trials)
            return self.distribution.draw(rng, chosen, noise), drawn

        return draw

    def reordered(self, order: Ints) -> Self:
        """Return the same mixture with its components in this order, the first as baseline."""
        return replace(
            self,
            coef=self.coef[order],
            gate=self.gate[order] - self.gate[order[0]],
            sigma=self.sigma[order],
            limits=None if self.limits is None else self.limits[order],
            df=None if self.df is None else self.df[order],
        )

    def theta(self, layout: Layout) -> Floats:
        """Return the parameters as the engine holds them."""
        theta = np.zeros((self.K, layout.tail_at + 1))
        theta[:, : layout.r] = self.gate
        coefficients(layout, theta)[:] = self.coef
        pivots = _diagonals(self.sigma)
        if not layout.diagonal and layout.p > 1:
            unmixing = np.tril(np.linalg.inv(self.sigma / pivots[:, None]), -1)
            theta[:, layout.spread_at : layout.tail_at] = unmixing.reshape(self.K, -1)
        log_variances(layout, theta)[:] = 2 * np.log(pivots)
        theta[:, -1] = np.log(FIRST_TAIL if self.df is None else self.df)
        return theta

    @classmethod
    def from_theta(cls, model: Model, theta: Floats) -> Self:
        """Return the mixture that the engine's parameters stand for."""
        layout = model.layout(len(theta))
        gate, family = theta[:, : layout.r], model.family
        tails = np.exp(theta[:, -1]).clip(*family.tail_range) if family.tail else None
        return cls(
            coefficients(layout, theta),
            gate,
            cholesky_factors(layout, theta),
            family.name,
            tails,
            model.gate,
        )

    def _regressions(self, sample: Sample, response: int) -> Floats:
        values = self.coef[:, response] @ sample.design
        return (
            values if self.limits is None else values.clip(*self.limits[:, response].T[..., None])
        )

    def _sample(self, x: ArrayLike | Sample, y: Any, z: Any) -> Sample:
        if isinstance(x, Sample):
            return x
        _, p, q = self.coef.shape
        design = _lines(x, "x", q)
        gate_design = _lines(x if z is None else z, "z", self.gate_model.lines)
        response = None if y is None else _lines(y, "y", p)
        if any(a is not None and a.shape[1] != design.shape[1] for a in (gate_design, response)):
            raise MixregError("x, y and z must have the same number of rows.")
        return Sample(design, gate_design, response, trials=np.ones(design.shape[1]))

    def _report(self, sample: Sample, gate_only: bool = False) -> runner.Report:
        K, p, q = self.coef.shape
        if self.limits is not None:
            # The engine knows no limits, so each regression's values become a column of its own.
            design = np.stack([self._regressions(sample, j) for j in range(p)], 1).reshape(
                K * p, -1
            )
            plain = replace(self, coef=np.eye(K * p).reshape(K, p, -1), limits=None)
            return plain._report(replace(sample, design=design))
        is_diagonal = p > 1 and not np.tril(self.sigma, -1).any()
        family = self.distribution.admitting(self.df)
        code, grouped = "VVI" if is_diagonal else "VVV", sample.groups is not None
        model = Model(family, self.gate_model, p, q, code, grouped=grouped)
        theta = self.theta(model.layout(self.K))
        reports = [
            runner.report(model, theta, model.table(piece), gate_only=gate_only)
            for piece in sample.split(32_768)
        ]
        return runner.Report(
            *(np.concatenate(parts, axis=-1) for parts in zip(*reports, strict=True))
        )


def cholesky_factors(layout: Layout, theta: Floats) -> Floats:
    """Return the lower Cholesky factors of theta's covariances, (K, p, p)."""
    identity, scales = np.eye(layout.p), np.exp(log_variances(layout, theta) / 2)[:, None]
    if layout.diagonal or layout.p == 1:
        return identity * scales
    spreads = theta[:, layout.spread_at : layout.tail_at].reshape(-1, layout.p, layout.p)
    return np.tril(np.linalg.inv(np.tril(spreads, -1) + identity)) * scales


def _diagonals(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=1, axis2=2)


def _lines(rows: ArrayLike, name: str, columns: int) -> Floats:
    matrix = np.asarray(rows, float)
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.shape[1] != columns:
        raise MixregError(f"{name} must have {columns} columns, but its shape is {matrix.shape}.")
    return matrix.T
