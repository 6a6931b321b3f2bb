"""Drives the compiled iteration: on one table, or by adding up passes over partitions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.partitions import Partitions
from mixreg.core.workers import Workers
from mixreg.mixture.engine import state, sweep
from mixreg.mixture.engine.layout import BLOCK, Layout
from mixreg.mixture.engine.newton_em import WHOLE_PASS, advance
from mixreg.mixture.engine.state import Schedule, Space
from mixreg.mixture.model import Model
from mixreg.mixture.sparse import SparseBasis

# Multiplications between two looks at Ctrl-C: a few hundredths of a second.
WORK_PER_CALL = 5e8


class Run(NamedTuple):
    """Where a start has got to. Its `llf` and `trace` are net of the `penalty`."""

    theta: Floats
    llf: float
    status: int
    floored: int
    trace: Floats
    origin: str
    penalty: float = 0.0

    def unpenalised(self) -> "Run":
        """Return the run with the log-likelihood itself, as results report it."""
        return self._replace(llf=self.llf + self.penalty, penalty=0.0)


class Runs(NamedTuple):
    """A batch of starts after their iterations."""

    thetas: Floats
    records: Any
    traces: Floats

    def ranked(self, origin: str, count: int) -> list[Run]:
        """Return the `count` best that did not fail, best first."""
        chosen = np.argsort(-self.records["llf"], kind="stable")[:count]
        return [
            Run(self.thetas[i], llf, status, floored, self.traces[i, :iterations], origin, penalty)
            for i, (llf, penalty, _, status, iterations, floored) in zip(
                chosen, self.records[chosen].tolist(), strict=True
            )
            if status != state.FAILED
        ]


@dataclass(frozen=True, eq=False)
class Runner:
    """A model with its data: the engine's table, or partitions that each hold one.

    A `ridge` has a λ for each column of the gate and then of the design, and perhaps a row of them
    for each component. The runs then maximise the log-likelihood less Σ λ θ² / 2.
    Without one, they iterate in the `basis`, if any.
    """

    model: Model
    data: Floats | Partitions
    floors: Floats
    total_weight: float
    workers: Workers
    ridge: Floats | None = None
    basis: SparseBasis | None = None

    @property
    def _basis(self) -> SparseBasis | None:
        # A ridge is diagonal only in the table's own columns.
        return self.basis if self.ridge is None else None

    @cached_property
    def _iterated(self) -> Any:
        if self._basis is None:
            return self.data
        change = partial(self._basis.table, self.model.layout(1))
        if isinstance(self.data, np.ndarray):
            return change(self.data)
        return self.data.transform(change).kept(2 * self.total(lambda table: table.nbytes))

    def run(self, thetas: Floats | Sequence[Floats], kind: int, schedule: Schedule) -> Runs:
        """Iterate from each of the starts, which are all of one `kind` and one K."""
        if not isinstance(self.data, np.ndarray):
            return self.run_together([thetas], kind, schedule)[0]
        runs, space, step = self._begin(thetas, kind, schedule)
        layout = self.model.layout_of(space.trial)
        cost = self.data.shape[1] * pass_cost(layout) + 200 * layout.K * layout.p**3
        space.cursor["stint"] = max(1, WORK_PER_CALL / (BLOCK * pass_cost(layout)))
        while not step(self._iterated, *runs, max(1, int(WORK_PER_CALL / cost)), True):
            self.workers.checkpoint()
        return self._end(runs)

    def run_together(self, batches: Sequence[Any], kind: int, schedule: Schedule) -> list[Runs]:
        """Run several batches of starts, whose K may differ. Each advances the progress bar.

        On one table they share out the threads. On partitions they share each visit to the data.
        """
        if isinstance(self.data, np.ndarray):
            finished = self.workers.map(lambda thetas: self.run(thetas, kind, schedule), batches)
            self.workers.advance(len(batches))
            return finished
        going = begun = [self._begin(thetas, kind, schedule) for thetas in batches]
        while going:
            requests = [
                (space.trial.copy(), int(space.cursor["wanted"][0])) for _, space, _ in going
            ]
            task = partial(_sums, self.model, requests)
            answers = zip(*self._iterated.collect(task), strict=True)
            for (_, space, _), (_, wanted), parts in zip(going, requests, answers, strict=True):
                space.sums[:] = sum(sums for sums, _ in parts)
                if wanted & sweep.CURVATURE:
                    space.curvature[:] = sum(curvature for _, curvature in parts)
            going = [job for job in going if not job[2](_NO_TABLE, *job[0], 1, False)]
            self.workers.advance(len(requests) - len(going))
        return [self._end(runs) for runs, _, _ in begun]

    def _begin(
        self, starts: Any, kind: int, schedule: Schedule
    ) -> tuple[Runs, Space, Callable[..., bool]]:
        thetas = np.array(starts, order="C")
        layout = self.model.layout_of(thetas[0])
        if self._basis:
            self._basis.enter(layout, thetas)
        records = np.zeros(len(thetas), state.RUN)
        records["llf"], records["kind"] = -np.inf, kind
        runs = Runs(thetas, records, np.empty((len(thetas), schedule.iterations)))
        space = _space(
            self.model, layout, thetas[0], WHOLE_PASS, self.data, self.total_weight, self.ridge
        )
        return (
            runs,
            space,
            partial(advance, *self.model.drivers(self.floors), layout, schedule, space),
        )

    def _end(self, runs: Runs) -> Runs:
        if self._basis:
            self._basis.leave(self.model.layout_of(runs.thetas[0]), runs.thetas)
        return runs

    def total(self, task: Callable[[Floats], Any]) -> Any:
        """Return the sum of a task's results over the tables."""
        data = self.data
        return task(data) if isinstance(data, np.ndarray) else np.sum(data.collect(task), axis=0)

    def sums(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the sums and the gate's curvature of one pass over all the data."""
        task, data = partial(_sums, self.model, [(theta, WHOLE_PASS)]), self.data
        parts = [task(data)] if isinstance(data, np.ndarray) else data.collect(task)
        sums, curvatures = zip(*(part[0] for part in parts), strict=True)
        return np.sum(sums, axis=0), np.sum(curvatures, axis=0)

    def classify(self, theta: Floats) -> tuple[float, float, Floats]:
        """Return ICL's entropy, the posteriors' own, and each component's size in units."""
        sums = self.total(partial(_classify, self.model, theta))
        return float(sums[0]), float(sums[1]), sums[2:]

    def from_posteriors(self, posteriors: Floats, theta: Floats) -> Floats:
        """Return the update of `theta` that these posteriors, a row per unit, lead to."""
        assert isinstance(self.data, np.ndarray)
        model, table = replace(self.model, grouped=True), self.data
        if not self.model.grouped:
            table = np.vstack([table, table[-1], np.arange(table.shape[1])])
        layout = model.layout_of(theta)
        space = _space(
            model, layout, theta, WHOLE_PASS | sweep.GIVEN, table, self.total_weight, self.ridge
        )
        space.groups[:] = np.log(posteriors.clip(1e-100))
        records = np.array([(-np.inf, 0.0, state.RAW, state.RUNNING, 0, 0)], state.RUN)
        runs = Runs(theta[None].copy(), records, np.empty((1, 1)))
        advance(*model.drivers(self.floors), layout, Schedule(1, 0.0), space, table, *runs, 1, True)
        return space.trial


class Report(NamedTuple):
    """Each column's posteriors (components, n) and log-density. A group's rows have its own."""

    posteriors: Floats
    log_densities: Floats


def report(model: Model, theta: Floats, table: Floats, *, gate_only: bool = False) -> Report:
    """Evaluate parameters on each row. With `gate_only`, the posteriors are the mixing weights."""
    wanted = sweep.REPORT | (0 if gate_only else sweep.COMPONENTS)
    lines = _evaluate(model, theta, wanted, table).report[:, : table.shape[1]]
    return Report(lines[:-1], lines[-1])


def entropy(posteriors: Floats) -> Floats:
    """Return the entropy of each column of posteriors."""
    return -np.einsum("kn,kn->n", posteriors, np.log(posteriors + 1e-300))


def pass_cost(layout: Layout) -> float:
    """Return roughly how many multiplications a pass needs for each row."""
    gate_lines = layout.weight_line - layout.gate_line
    return layout.K * (60 + layout.gram_side**2 + layout.total * gate_lines**2 / 4)


_NO_TABLE = np.zeros((0, 0))
_NO_RUNS = Runs(np.zeros((0, 0, 0)), np.zeros(0, state.RUN), np.zeros((0, 0)))


def _sums(
    model: Model, requests: list[tuple[Floats, int]], table: Floats
) -> list[tuple[Floats, Floats]]:
    spaces = (_evaluate(model, theta, wanted, table) for theta, wanted in requests)
    return [(space.sums, space.curvature) for space in spaces]


def _classify(model: Model, theta: Floats, table: Floats) -> Floats:
    posteriors, weights = report(model, theta, table).posteriors, table[model.layout(1).unit_line]
    entropies = np.array([-np.log(posteriors.max(axis=0)), entropy(posteriors)])
    return np.r_[entropies @ weights, posteriors @ weights]


def _evaluate(model: Model, theta: Floats, wanted: int, table: Floats) -> Space:
    layout = model.layout_of(theta)
    space = _space(model, layout, theta, wanted, table, None)
    # A Dask worker may hand over a read-only table, which numba would compile for anew.
    table = np.require(table, requirements=["C", "W"])
    drivers = model.drivers(np.zeros(model.p))
    advance(*drivers, layout, Schedule(1, 0.0), space, table, *_NO_RUNS, 1, True)
    return space


def _space(
    model: Model,
    layout: Layout,
    theta: Floats,
    wanted: int,
    data: Any,
    total_weight: float | None,
    ridge: Floats | None = None,
) -> Space:
    groups = rows = 0
    if isinstance(data, np.ndarray) and data.shape[1]:
        # The kernels check no bounds.
        if len(data) != layout.residual_line:
            raise MixregError("The data do not have the columns of the mixture.")
        if model.grouped:
            groups = int(data[layout.group_line, -1] - data[layout.group_line, 0]) + 1
        rows = data.shape[1]
    reported = wanted & sweep.REPORT != 0
    space = state.allocate(layout, model.gate, groups, rows, reported, total_weight, ridge)
    space.trial[:] = theta
    space.cursor["wanted"] = wanted
    return space
