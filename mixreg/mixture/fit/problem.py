"""A model and its data made ready for the engine: scaled, floored, and with subsamples drawn."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.partitions import InMemory, Partitions
from mixreg.core.workers import Workers
from mixreg.mixture.engine.covariance import VARIABLE
from mixreg.mixture.engine.layout import coefficients, slopes
from mixreg.mixture.engine.state import Schedule
from mixreg.mixture.fit.control import Control
from mixreg.mixture.fit.rounding import Resolution
from mixreg.mixture.fit.scaling import DegenerateResponse, Factors, Scaling, Totals
from mixreg.mixture.fit.starts import Starts
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.model import Model
from mixreg.mixture.runner import Runner, pass_cost
from mixreg.mixture.sample import Sample
from mixreg.mixture.sparse import SparseBasis

# The fewest rows on which starts are first compared, and on which the best are then converged.
# Either grows with the dimension of the model.
HEAT_ROWS, HEAT_ROWS_PER_PARAMETER = 512, 12
SEARCH_ROWS, SEARCH_ROWS_PER_PARAMETER = 8192, 50
# Per row. The search gives a smooth term of two components about five degrees of freedom in each.
FIRST_RIDGE = 1 / 300


def partition(data: Sample | Partitions, model: Model, K: int, workers: Workers) -> Partitions:
    """Cut a sample into pieces that are worth a thread's while, yet quick to interrupt."""
    if not isinstance(data, Sample):
        return data
    rows = int(np.clip(4e7 / pass_cost(model.layout(K)), 4096, 2**18))
    return InMemory(data.split(rows), workers)


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that a search or a refit needs.

    Attributes
    ----------
    whole : Runner
        Runs on all the data.
    search : Runner
        Runs on `sample`: all the data if they are few, and otherwise a random part.
    sample : Sample
        In the engine's coordinates, and in a random order of units.
    raw : Sample
        The same rows in the user's units.
    extremes : ndarray, (2, p)
        The range of each response on the scale of the predictor, less any offset.
    roughness : ndarray, optional
        The shape of the ridge on smooth terms, whose strength each fit then tunes.
    """

    scaling: Scaling
    totals: Totals
    design_mean: Floats
    control: Control
    whole: Runner
    search: Runner
    sample: Sample
    raw: Sample
    resolutions: list[Resolution]
    extremes: Floats
    roughness: Floats | None = None

    @classmethod
    def of(
        cls,
        model: Model,
        data: Sample | Partitions,
        largest_K: int,
        control: Control,
        seed: int,
        workers: Workers,
    ) -> Self:
        """Prepare a model, whose sizes count aliased columns too, for up to `largest_K`."""
        rng = np.random.default_rng(seed)
        partitions = partition(data, model, largest_K, workers)
        factors = Factors.of(model, partitions)
        if model.family.spread:
            factors.check_responses(model)
        scaling, totals = Scaling.of(model, factors), factors.totals
        inner = scaling.inner_model(model)
        if inner.gate.columns == 0 or (inner.q == 0 and not model.family.spread):
            side = "means" if inner.gate.columns else "weights"
            raise MixregError(f"The {side} have no term, or only terms that are 0 on every row.")
        wanted = max(SEARCH_ROWS, SEARCH_ROWS_PER_PARAMETER * inner.n_params(largest_K))
        # Too few groups would lose components, however many rows they have.
        share = max(wanted / totals.rows, 100 * largest_K / totals.units)
        share = share if control.subsample and share < 0.5 else 1.0
        thin = partial(_thin, inner, scaling, totals, share, int(rng.integers(2**62)))
        pieces = partitions.collect(thin)
        raw = Sample.join(pieces)
        if raw.groups is not None:
            raw = raw.take(np.lexsort([raw.y[0], raw.groups]))
        raw = raw.take_units(rng.permutation(raw.fixed_order()))
        raw = model.encoded(raw)
        floors, resolutions = np.zeros(model.p), []
        if model.family.spread:
            # Only a density can gain from a spike, and only on the values that it sees.
            seen = raw.is_regressed if raw.sides is None else raw.is_regressed & (raw.sides == 0)
            observed = raw if seen.all() else raw.take(np.flatnonzero(seen))
            if not len(observed):
                raise DegenerateResponse(0, "is censored in every row")
            linked = model.family.linked_response(observed)
            pairs = zip(linked, factors.residual_sd(scaling.base), strict=True)
            if not model.family.support.is_discrete:
                resolutions = [Resolution.of(observed, *each) for each in pairs]
            # Even an exact fit keeps a spread just above the error of the arithmetic.
            least = model.family.sigma_floor(raw) * scaling.scales
            floors = np.maximum(least, 1e-15 * np.abs(linked).max(axis=1)).clip(control.min_sigma)
            floors = np.maximum(floors, [each.everywhere for each in resolutions] or 0) ** 2
            is_heaped = any(len(each.values) for each in resolutions)
            inner = replace(inner, heaped=is_heaped and not model.family.is_mixed)

        sample = _inner(inner, scaling, resolutions, raw)
        if control.ridge and isinstance(inner.gate, Logistic):
            inner = replace(inner, gate=inner.gate.ridged(raw.gate_design))
        weight = float(sample.row_weights.sum())
        search = Runner(inner, inner.table(sample), floors / scaling.scales**2, weight, workers)
        # Penalised terms have a basis of their own, and random effects come with their sums.
        if not (model.blocks or model.family.is_mixed):
            search = replace(search, basis=SparseBasis.of(scaling.design, raw.design))
        whole = search
        if share < 1 or len(pieces) > 1:
            tables = partitions.transform(partial(_table, inner, scaling, resolutions))
            tables = tables.kept(8 * totals.rows * inner.layout(1).residual_line)
            whole = replace(search, data=tables, total_weight=totals.weight)
        problem = cls(
            scaling,
            totals,
            factors.design_mean,
            control,
            whole,
            search,
            sample,
            raw,
            resolutions,
            factors.extremes,
        )
        if not model.blocks:
            return problem
        roughness = scaling.roughness(model)
        return replace(problem.ridged(roughness * FIRST_RIDGE * totals.weight), roughness=roughness)

    def ridged(self, ridge: Floats | None) -> Self:
        """Return the problem with this ridge, as `Runner` takes it, which no fit then tunes."""
        whole = replace(self.whole, ridge=ridge)
        if self.search is self.whole:
            return replace(self, whole=whole, search=whole, roughness=None)
        search = _in_proportion(whole, self.table, self.search.total_weight)
        return replace(self, whole=whole, search=search, roughness=None)

    @property
    def model(self) -> Model:
        """The model, without aliased columns."""
        return self.whole.model

    @property
    def table(self) -> Floats:
        """The engine's table of `sample`."""
        assert isinstance(self.search.data, np.ndarray)
        return self.search.data

    def heats(self, K: int) -> Runner:
        """Return a runner on the first rows of `sample`: enough to compare starts."""
        rows = int(max(HEAT_ROWS, HEAT_ROWS_PER_PARAMETER * self.model.n_params(K)))
        if self.sample.groups is not None:
            last = max(self.sample.groups[:rows][-1], 20 * K)
            rows = int(self.sample.groups.searchsorted(last, side="right"))
        if not self.control.subsample or 2 * rows > len(self.sample):
            return self.search
        columns = (
            len(self.sample.take(slice(rows)).unit_starts) if self.model.family.is_mixed else rows
        )
        weight = float(self.sample.row_weights[:rows].sum())
        return _in_proportion(self.search, self.table[:, :columns].copy(), weight)

    def schedule(self, iterations: int, tolerance: float = 0.0) -> Schedule:
        """Return a schedule that steps as the control says."""
        return Schedule(iterations, tolerance, self.control.newton_steps, self.control.accelerate)

    @property
    def final_schedule(self) -> Schedule:
        """The schedule of the last run, on all the data."""
        return self.schedule(
            self.control.max_iterations, self.control.tolerance * self.totals.weight
        )

    def obstacle(self, K: int) -> str | None:
        """Say why K components cannot be estimated, if so."""
        model, totals = self.model, self.totals
        if model.grouped and totals.units < K:
            return f"{K} components need {K} groups, and there are {totals.units}"
        spread = 1 if model.family.spread else 0
        if model.structure.shape == model.structure.orientation == VARIABLE:
            spread *= model.p
        free = replace(
            model, q=model.q - sum(number >= 0 for number in model.blocks[model.gate.columns :])
        )
        needed = max(K * (free.q - free.shared + spread), np.ceil(free.n_params(K) / model.p))
        # With few rows that count many times, as in a table of counts, both numbers matter.
        if max(totals.rows, totals.weight) < needed or totals.rows < K:
            need = f"{model.n_params(K):g} parameters need {needed:g} rows"
            return f"{need}, and there are {totals.rows}"
        return None

    def inner(self, sample: Sample) -> Sample:
        """Return rows in the engine's coordinates."""
        return _inner(self.model, self.scaling, self.resolutions, sample)

    def mixture(self, theta: Floats) -> Mixture:
        """Return the engine's parameters in the user's units."""
        return self.scaling.outer(Mixture.from_theta(self.model, theta))

    def theta(self, mixture: Mixture) -> Floats:
        """Return a mixture in the user's units as the engine's parameters."""
        layout = self.model.layout(mixture.K)
        theta = self.scaling.inner(mixture).theta(layout)
        # The iteration moves shared coefficients together, so they must start together.
        own = theta[: layout.K]
        is_tied = self.model.structure.volume != VARIABLE
        for shared in (
            coefficients(layout, own)[..., layout.own :],
            slopes(layout, own[: layout.K * is_tied]),
        ):
            shared[:] = shared.sum(axis=0) / layout.K
        return theta

    def theta_from_posteriors(self, sample: Sample, posteriors: Floats) -> Floats:
        """Return the parameters that posteriors (n, K) for the rows of a raw sample lead to."""
        table = self.model.table(self.inner(sample))
        by_unit = np.add.reduceat(posteriors, sample.unit_starts)
        theta = Starts(self.model, self.table).pooled(posteriors.shape[1] - self.model.n_fixed)
        # A row with no label counts for nothing at this step.
        layout, is_labelled = self.model.layout(1), by_unit.any(axis=1)
        if not self.model.family.is_mixed:
            is_labelled = is_labelled.repeat(np.diff(sample.unit_starts, append=len(sample)))
        table[layout.weight_line : layout.unit_line + 1] *= is_labelled
        return replace(self.whole, data=table).from_posteriors(by_unit, theta)

    def in_units(self, llf: Floats | float) -> Floats:
        """Return the engine's log-likelihood of all the data in the user's units."""
        return llf - self.totals.weight * np.log(self.scaling.scales).sum()


def _in_proportion(runner: Runner, table: Floats, weight: float) -> Runner:
    # On a part of the data, a ridge must weigh as much against each row as it does on the whole.
    ridge = None if runner.ridge is None else runner.ridge * weight / runner.total_weight
    return replace(runner, data=table, total_weight=weight, ridge=ridge)


def _inner(model: Model, scaling: Scaling, resolutions: list[Resolution], sample: Sample) -> Sample:
    sample = model.encoded(sample)
    inner = scaling.inner_sample(model, sample)
    if not model.heaped:
        return inner
    floors = [
        each.by_row(y)
        for each, y in zip(resolutions, model.family.linked_response(sample), strict=True)
    ]
    return replace(inner, floors=floors / scaling.scales[:, None])


def _table(model: Model, scaling: Scaling, resolutions: list[Resolution], sample: Sample) -> Floats:
    return model.table(_inner(model, scaling, resolutions, sample))


def _thin(
    model: Model, scaling: Scaling, totals: Totals, share: float, seed: int, sample: Sample
) -> Sample:
    # A uniform sample would miss outliers and rare levels, which can decide the fit. So half the
    # chance of a unit goes by its leverage and residual, and its weight makes up for that.
    if share == 1:
        return sample
    inner, starts = scaling.inner_sample(model, sample), sample.unit_starts
    parts = [
        inner.design,
        inner.gate_design,
        *([inner.y * inner.is_regressed] if model.family.is_scaled else []),
    ]
    oddness = np.mean([(lines**2).mean(axis=0) for lines in parts if len(lines)], axis=0)
    weights = sample.row_weights[starts]
    chances = share * weights * totals.units / totals.unit_weight
    chances = np.minimum(1.0, chances * (1 + np.maximum.reduceat(oddness, starts)) / 2)
    chosen = np.flatnonzero(np.random.default_rng(seed).random(len(starts)) < chances)
    by_row = (weights * share / chances)[np.cumsum(sample.starts_unit) - 1]
    return replace(sample, weights=by_row).take_units(chosen)
