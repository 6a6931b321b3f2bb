"""A mixture with given parameters: the core of a fit, and the truth of a study."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.linear import lower_root
from mixreg.mixture import runner
from mixreg.mixture.engine.gate import Gate
from mixreg.mixture.engine.layout import FIRST_TAIL, Layout, coefficients, log_variances, slopes
from mixreg.mixture.families import FAMILIES, Family, form_of
from mixreg.mixture.families.family import Marginals
from mixreg.mixture.families.mixed import Condensed
from mixreg.mixture.families.scalar import DISPERSION_LIMIT
from mixreg.mixture.fixed import NO_FIXED, Fixed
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
        Coefficients of the log-weights, with a further row for each fixed component.
        Only the differences between rows matter.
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
    fixed : Fixed, optional
        A point mass and a uniform background, which follow the regressions.
    dispersion : array_like, (K, columns), optional
        Coefficients on a sample's `spread_design`, which are added to log sigma.
    effects : array_like, (K, m, m), optional
        Square roots of the covariances of the random effects, on a sample's `spread_design`.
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
    fixed: Fixed
    dispersion: Floats | None
    effects: Floats | None

    def __init__(
        self,
        coef: ArrayLike,
        gate: ArrayLike,
        sigma: ArrayLike | None = None,
        family: str = "gaussian",
        df: ArrayLike | None = None,
        gate_model: Gate | None = None,
        limits: ArrayLike | None = None,
        fixed: Fixed = NO_FIXED,
        dispersion: ArrayLike | None = None,
        effects: ArrayLike | None = None,
        **named: ArrayLike,
    ):
        kind = FAMILIES[one_of("family", family, FAMILIES)]()
        for name, given in named.items():
            if kind.spread is None or name != kind.spread.name:
                raise MixregError(f"A {kind.title} mixture has no parameter {name!r}.")
            sigma = np.abs(given) ** (1 / kind.spread.power) * np.sign(given)
        means, logits = np.array(coef, float), np.array(gate, float)
        if (
            means.ndim not in (2, 3)
            or logits.ndim != 2
            or len(logits) != len(means) + len(fixed.names)
        ):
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
        tails = None if df is None or not kind.tail else np.array(np.broadcast_to(df, K), float)
        ends = None if limits is None else np.array(np.broadcast_to(limits, (K, p, 2)), float)
        values = means, logits, roots, family, tails, gate_model or Logistic(logits.shape[1]), ends
        varying = (
            None if each is None else np.array(each, float) for each in (dispersion, effects)
        )
        for name, value in zip(self.__dataclass_fields__, (*values, fixed, *varying), strict=True):
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"<Mixture of {self.K} {self.distribution.title} regressions>"

    @property
    def K(self) -> int:
        """The number of regressions, which any fixed components follow."""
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
        # Only the weights matter here, so every component is a regression without terms. Its
        # family is kept, whose kernels are then compiled already.
        count, ones = len(self.gate), np.ones((1, gate_design.shape[1]))
        blank = Mixture(np.zeros((count, 0)), self.gate, 1.0, self.family, 1.0, self.gate_model)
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
        """Return each component's mean, the fixed ones' too, (components, p, n)."""
        responses = range(self.coef.shape[1])
        return np.stack([self._means(sample, response) for response in responses], 1)

    def _means(self, sample: Sample, response: int) -> Floats:
        family, marginals = self.distribution, self.marginals(sample, response)
        means = family.mean(marginals)
        for sign, bound in zip(
            (-1, 1), () if sample.bounds is None else sample.bounds, strict=False
        ):
            if np.isfinite(bound).all():  # what lies beyond a bound counts as the bound
                below = family.mean_below(marginals, bound)
                beyond = below if sign < 0 else family.mean(marginals) - below
                means = means - beyond + bound * family.cdf(marginals, bound, sign > 0)
        if not self.fixed.names:
            return means
        return np.vstack(
            [means, self.fixed.of(response).ends().mean(axis=0) + np.zeros(len(sample))]
        )

    def marginals(self, sample: Sample, response: int = 0) -> Marginals:
        """Return each regression's distribution of one response, before any censoring."""
        predictor = self._regressions(sample, response)
        if sample.offset is not None:
            predictor += sample.offset
        scale = np.linalg.norm(self.sigma[:, response], axis=1, keepdims=True)
        if self.effects is not None:
            scale = np.sqrt(scale**2 + ((self.effects.mT @ sample.spread_lines) ** 2).sum(axis=1))
        elif self.dispersion is not None:
            tilts = 2 * self.dispersion @ sample.spread_lines
            scale = scale * np.exp(tilts.clip(-DISPERSION_LIMIT, DISPERSION_LIMIT) / 2)
        tail = np.ones((self.K, 1)) if self.df is None else self.df[:, None]
        return Marginals(
            predictor, scale, tail, np.ones(1) if sample.trials is None else sample.trials
        )

    def group_effects(self, sample: Sample) -> tuple[Floats, Floats]:
        """Return the law of each group's random effects, given its rows and its component.

        Returns
        -------
        means : ndarray, (K, groups, m)
        roots : ndarray, (K, groups, m, m)
            Square roots of their covariances.
        """
        assert self.effects is not None
        R, between, _ = Condensed.of(sample, sample.y - self.marginals(sample).predictor)
        sigma, effects = self.sigma[:, None], self.effects[:, None]
        loadings = R.transpose(2, 0, 1) @ effects / sigma
        precisions = np.eye(len(R)) + loadings.mT @ loadings
        roots = np.linalg.inv(np.linalg.cholesky(precisions)).mT
        scores = loadings.mT @ between.transpose(1, 2, 0)[..., None] / sigma
        return (effects @ roots @ roots.mT @ scores)[..., 0], effects @ roots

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
        scale, tail = (np.broadcast_to(part, (self.K, len(sample))) for part in marginals[0][1:3])
        rows, family = np.arange(len(sample)), self.distribution
        units = rows if sample.groups is None else sample.groups - sample.groups[0]

        def draw(rng: np.random.Generator) -> tuple[Floats, Ints]:
            component = (thresholds < rng.random(len(rows))[units]).sum(axis=0)
            drawn = np.minimum(component, self.K - 1)
            predictor = np.array([each.predictor[drawn, rows] for each in marginals])
            white = rng.standard_normal(predictor.shape)
            noise = np.array(
                [np.einsum("nj,jn->n", line[drawn], white) for line in self.sigma.swapaxes(0, 1)]
            )
            if self.effects is not None:
                shared = rng.standard_normal(sample.spread_lines.shape)[:, units]
                noise += np.einsum("an,nab,bn->n", sample.spread_lines, self.effects[drawn], shared)
            elif self.dispersion is not None:
                noise = white * scale[drawn, rows]
            chosen = Marginals(
                predictor, scale[drawn, rows], tail[drawn, rows], marginals[0].trials
            )
            y = family.draw(rng, chosen, noise)
            if self.fixed.names:
                fixed = self.fixed.draws(rng.random(y.shape), family.support.is_discrete)
                y = np.where(component < self.K, y, fixed[(component - self.K).clip(0), :, rows].T)
            return y if sample.bounds is None else y.clip(*sample.bounds), component

        return draw

    def reordered(self, order: Ints) -> Self:
        """Return the same mixture with its regressions in this order, the first as baseline."""
        names = "coef", "sigma", "limits", "df", "dispersion", "effects"
        parts = {name: each[order] for name in names if (each := getattr(self, name)) is not None}
        gate = np.vstack([self.gate[order], self.gate[self.K :]])
        return replace(self, gate=gate - gate[0], **parts)

    def theta(self, layout: Layout) -> Floats:
        """Return the parameters as the engine holds them."""
        theta = np.zeros((layout.total, layout.tail_at + 1))
        theta[:, : layout.r], own = self.gate, theta[: self.K]
        coefficients(layout, own)[:] = self.coef
        pivots = _diagonals(self.sigma)
        if not layout.diagonal and layout.p > 1:
            unmixing = np.tril(np.linalg.inv(self.sigma / pivots[:, None]), -1)
            own[:, layout.spread_at : layout.slope_at] = unmixing.reshape(self.K, -1)
        log_variances(layout, own)[:] = 2 * np.log(pivots)
        if self.effects is not None:
            roots = lower_root(self.effects) / self.sigma
            slopes(layout, own)[:] = roots[:, *np.tril_indices(layout.spread_columns)]
        elif self.dispersion is not None:
            slopes(layout, own)[:] = 2 * self.dispersion
        own[:, -1] = np.log(FIRST_TAIL if self.df is None else self.df)
        return theta

    @classmethod
    def from_theta(cls, model: Model, theta: Floats) -> Self:
        """Return the mixture that the engine's parameters stand for."""
        layout, family, m = model.layout_of(theta), model.family, model.spread_columns
        own = theta[: layout.K]
        sigma, dispersion, effects = cholesky_factors(layout, own), None, None
        if family.is_mixed:
            effects = np.zeros((layout.K, m, m))
            effects[:, *np.tril_indices(m)] = slopes(layout, own) * sigma[:, 0]
        elif m:
            dispersion = slopes(layout, own) / 2
        return cls(
            coefficients(layout, own),
            theta[:, : layout.r],
            sigma,
            family.name,
            np.exp(own[:, -1]).clip(*family.tail_range) if family.tail else None,
            model.gate,
            fixed=model.fixed,
            dispersion=dispersion,
            effects=effects,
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
        if self.effects is not None:
            # A group's sums of squares keep their digits if the first regression is taken out.
            offset = self.marginals(sample).predictor[0]
            groups = np.arange(len(sample)) if sample.groups is None else sample.groups
            sample = replace(sample, offset=offset, groups=groups)
        censored = sample.sides is not None or sample.bounds is not None
        varying = self.dispersion is not None, self.effects is not None
        model = Model(
            form_of(self.distribution.admitting(self.df), censored, *varying),
            *(self.gate_model, p, q),
            "VVI" if p > 1 and not np.tril(self.sigma, -1).any() else "VVV",
            grouped=sample.groups is not None,
            fixed=self.fixed,
            spread_columns=len(sample.spread_lines) * any(varying),
            censored=censored,
        )
        theta = self.theta(layout := model.layout(K))
        if self.effects is not None:
            coefficients(layout, theta)[:] = self.coef - self.coef[0]
        if not any(varying):
            sample = replace(sample, spread_design=None)
        reports: list[Any] = []
        for piece in sample.split(32_768):
            if self.effects is None:
                reports.append(runner.report(model, theta, model.table(piece), gate_only=gate_only))
                continue
            assert piece.groups is not None
            by_group = runner.report(model, theta, model.table(piece))
            reports.append([part[..., piece.groups - piece.groups[0]] for part in by_group])
        return runner.Report(
            *(np.concatenate(parts, axis=-1) for parts in zip(*reports, strict=True))
        )


def cholesky_factors(layout: Layout, theta: Floats) -> Floats:
    """Return the lower Cholesky factors of theta's covariances, (K, p, p)."""
    identity, scales = np.eye(layout.p), np.exp(log_variances(layout, theta) / 2)[:, None]
    if layout.diagonal or layout.p == 1:
        return identity * scales
    spreads = theta[:, layout.spread_at : layout.slope_at].reshape(-1, layout.p, layout.p)
    return np.tril(np.linalg.inv(np.tril(spreads, -1) + identity)) * scales


def _diagonals(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=1, axis2=2)


def _lines(rows: ArrayLike, name: str, columns: int) -> Floats:
    matrix = np.asarray(rows, float)
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or matrix.shape[1] != columns:
        raise MixregError(f"{name} must have {columns} columns, but its shape is {matrix.shape}.")
    return matrix.T
