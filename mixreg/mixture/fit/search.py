"""The search for each K's maximum: race many starts, and converge the best few."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.engine import state
from mixreg.mixture.fit.final import MERGE, NARROW, ORIGINS, RANDOM, SPLIT, Final
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.reach import limited
from mixreg.mixture.fit.smoothing import parameters_on, smoothed
from mixreg.mixture.fit.starts import Starts
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.runner import Run

STATUSES = ("converged", "stopped", "rough", "duplicate", "infeasible", "failed")
SEMIFINALISTS, SEMIFINAL_ITERATIONS = 3, 8
HEAT_ITERATIONS = {SPLIT: 5, NARROW: 2, MERGE: 2}
CLEAR_GAIN = 5.0
# Rivals are compared at this precision in log-likelihood. Only the winner meets the tolerance.
RIVAL_TOLERANCE, RIVAL_ITERATIONS = 0.01, 100


@dataclass(frozen=True, eq=False)
class Fit:
    """The best mixture found for one K, in the user's units and the fixed order of components.

    Attributes
    ----------
    status : str
        "converged"; "stopped" at the limit of iterations; "rough" when it stopped early on large
        data, since it could not win; "duplicate" when no start beat the smaller fit, of which one
        component is then halved; or "infeasible" or "failed", with a `reason` and no mixture.
    floored : tuple of int
        The components, from 0, that rest on a variance floor.
    entropy : float
        Minus the sum of the log-posteriors of the likeliest components, which ICL adds to BIC.
    posterior_entropy : float
        The sum of the entropies of the units' posteriors.
    sizes : ndarray
        The sum of each component's posteriors over the units.
    trace : ndarray
        The log-likelihood at each iteration of the last runs.
    heats : dict
        For each kind of start, the log-likelihoods per row after the first iterations.
    rivals : dict
        For each kind of start that did not win, the best mixture that it led to.
    ridge, edf : ndarray, (components, r + q), optional
        With smooth terms, the ridge on each of the engine's columns, and its share of the effective
        dimension. A column with no ridge has 0 for both.
    names : tuple of str
        What the user calls the components. One with no name, or "", has its number.
    baseline : int
        The component against which log-odds are reported. The mixture's own are against the first.
    """

    K: int
    n_params: float
    status: str
    reason: str = ""
    llf: float = np.nan
    mixture: Mixture | None = None
    origin: str = ""
    floored: tuple[int, ...] = ()
    entropy: float = np.nan
    sizes: Floats = field(default_factory=lambda: np.zeros(0))
    trace: Floats = field(default_factory=lambda: np.zeros(0))
    heats: dict[str, Floats] = field(default_factory=dict)
    rivals: dict[str, Mixture] = field(default_factory=dict)
    posterior_entropy: float = np.nan
    names: tuple[str, ...] = ()
    baseline: int = 0
    ridge: Floats | None = None
    edf: Floats | None = None

    @property
    def converged(self) -> bool:
        """Whether the run went on until it met the tolerance."""
        return self.status not in ("stopped", "rough")

    @property
    def relative_entropy(self) -> float:
        """How well the components are told apart: 0 for not at all, and 1 for certain."""
        if len(self.sizes) < 2:
            return 1.0 if len(self.sizes) else np.nan
        return max(0.0, 1 - self.posterior_entropy / self.sizes.sum() / np.log(len(self.sizes)))

    def reordered(self, order: Ints) -> "Fit":
        """Return the same fit with its regressions in this order."""
        assert self.mixture is not None
        whole = np.r_[order, self.K : len(self.sizes)]
        return replace(
            self,
            mixture=self.mixture.reordered(order),
            floored=tuple(new for new, old in enumerate(order.tolist()) if old in self.floored),
            sizes=self.sizes[whole],
            ridge=None if self.ridge is None else self.ridge[whole],
            edf=None if self.edf is None else self.edf[whole],
        )

    @property
    def smallest_share(self) -> float:
        """The share of the units in the smallest regression."""
        return float(self.sizes[: self.K].min() / self.sizes.sum()) if len(self.sizes) else np.nan


def search(problem: Problem, Ks: Sequence[int], seed: int) -> list[Fit]:
    """Fit each number of components, which must be given in rising order."""
    feasible = [K for K in Ks if problem.obstacle(K) is None]
    fits = _Search(problem, seed).run(feasible) if feasible else {}
    n_params = problem.model.n_params
    return [fits.get(K) or Fit(K, n_params(K), "infeasible", problem.obstacle(K) or "") for K in Ks]


def refit(problem: Problem, theta: Floats, origin: str = "given") -> Fit:
    """Iterate from one start, on all the data."""
    runs = problem.whole.run([theta], state.RAW, problem.final_schedule).ranked(origin, 1)
    return _fit(problem, problem.model.K_of(theta), runs[0].unpenalised() if runs else None)


class _Race(NamedTuple):
    """Starts of one kind for one K. All but random lines are made from the parameters `parent`."""

    K: int
    origin: str
    parent: Floats | None = None


@dataclass(frozen=True, eq=False)
class _Track:
    """Runs races. It holds the search sample alone, so that it can travel to a cluster."""

    problem: Problem
    starts: Starts
    seed: int

    def run(self, race: _Race) -> tuple[Run | None, Floats]:
        """Return the winner, and every start's log-likelihood per row after the first heat."""
        problem, kind = self.problem, state.RAW
        # A narrow component may live on rows that a subsample lacks.
        arena = problem.search if race.origin == NARROW else problem.heats(race.K)
        if race.origin == RANDOM:
            iterations, kind = problem.control.start_iterations + 1, state.SEED
        else:
            iterations = HEAT_ITERATIONS[race.origin]
        heat = arena.run(self._draw(race), kind, problem.schedule(iterations))
        runs = heat.ranked(race.origin, SEMIFINALISTS)
        kind = state.FEASIBLE if arena is problem.search else state.RAW
        for limit in (SEMIFINAL_ITERATIONS, RIVAL_ITERATIONS) if problem.control.neighbours else ():
            if runs:
                raced = problem.search.run(
                    [run.theta for run in runs], kind, problem.schedule(limit, RIVAL_TOLERANCE)
                )
                leader = runs[int(raced.records["llf"].argmax())]
                before = leader.trace[: -1 if kind == state.FEASIBLE else 0]
                runs = [
                    run._replace(trace=np.r_[before, run.trace])
                    for run in raced.ranked(race.origin, 1)
                ]
                kind = state.FEASIBLE
        per_row = heat.records["llf"] / arena.total_weight - np.log(problem.scaling.scales).sum()
        return (runs[0] if runs else None), per_row

    def _draw(self, race: _Race) -> Floats:
        rng = np.random.default_rng([self.seed, race.K, ORIGINS.index(race.origin)])
        if race.K == 1:
            return self.starts.pooled(1)[None]
        if race.parent is None:
            return self.starts.random_regressions(race.K, self.problem.control.starts, rng)
        if race.origin == MERGE:
            return self.starts.removals(race.parent)
        return (self.starts.splits if race.origin == SPLIT else self.starts.births)(
            race.parent, rng
        )


class _Search:
    def __init__(self, problem: Problem, seed: int):
        self.problem, self.workers, self.control = problem, problem.whole.workers, problem.control
        self.starts = Starts(problem.model, problem.table, self.workers)
        self.track = _Track(replace(problem, whole=problem.search), self.starts, seed)
        # For each K, the winners of its races, best first.
        self.finalists: dict[int, list[Run]] = defaultdict(list)
        self.heats: dict[int, dict[str, Floats]] = defaultdict(dict)

    def run(self, wanted: list[int]) -> dict[int, Fit]:
        Ks = self._with_scaffolding(wanted)
        self.workers.expect(len(Ks) * self.control.neighbours + len(wanted))
        # The largest first, so that the threads finish together.
        self._hold([_Race(K, RANDOM) for K in reversed(Ks)], self.workers.spread)
        if self.control.neighbours:
            for K in Ks:
                self._grow(K - 1)
                self.workers.advance()
            # A clearly better fit is news to its larger neighbour too.
            improved = self._merge_down(Ks)
            for K in Ks[:-1]:
                if K in improved and K + 1 in Ks and self._grow(K):
                    improved.add(K + 1)
        final = Final(self.problem, self.starts, self.track.seed, self._split)
        winners = final.run({K: self.finalists[K] for K in wanted})
        fits = {K: self._described(K, winners.get(K)) for K in wanted}
        return fits | {
            K: replace(fits[K], status="rough")
            for K in final.rough
            if fits[K].status != "duplicate"
        }

    def _with_scaffolding(self, wanted: list[int]) -> list[int]:
        # A K on its own gets neighbours to split and merge from.
        lonely = [K for K in wanted if K > 1 and K - 1 not in wanted and self.control.neighbours]
        around = {K - 1 for K in lonely} | {K + 1 for K in lonely}
        return sorted({*wanted, *(K for K in around if self.problem.obstacle(K) is None)})

    def _hold(self, races: list[_Race], each: Callable[..., list] | None = None) -> list[int]:
        # Returns the K whose best fit clearly improved.
        improved = []
        for race, (winner, heat) in zip(
            races, (each or self.workers.map)(self.track.run, races), strict=True
        ):
            finalists, self.heats[race.K][race.origin] = self.finalists[race.K], heat
            if winner is not None:
                if finalists and winner.llf > finalists[0].llf + CLEAR_GAIN:
                    improved.append(race.K)
                finalists.append(winner)
                finalists.sort(key=lambda run: -run.llf)
        return improved

    def _grow(self, K: int) -> list[int]:
        parents = [run.theta for run in self.finalists[K][:1]]
        return self._hold(
            [_Race(K + 1, way, parent) for parent in parents for way in (NARROW, SPLIT)]
        )

    def _merge_down(self, Ks: list[int]) -> set[int]:
        sources, improved = Ks[::-1], set()
        while sources := [K for K in sources if K > 2 and K - 1 in Ks and self.finalists[K]]:
            sources = self._hold([_Race(K - 1, MERGE, self.finalists[K][0].theta) for K in sources])
            improved.update(sources)
        return improved

    def _split(self, K: int, theta: Floats) -> Run | None:
        return self.track.run(_Race(K, SPLIT, theta))[0]

    def _described(self, K: int, winner: Run | None) -> Fit:
        rivals = {
            run.origin: self.problem.mixture(run.theta)
            for run in reversed(self.finalists[K])
            if winner is not None and run.origin != winner.origin
        }
        return _fit(self.problem, K, winner, heats=self.heats[K], rivals=rivals)


def _fit(problem: Problem, K: int, run: Run | None, **details: Any) -> Fit:
    n_params = problem.model.n_params(K)
    if run is None:
        return Fit(K, n_params, "failed", "every start lost a component")
    if problem.roughness is not None:
        run, details["ridge"], details["edf"] = smoothed(problem, run)
        is_penalised = np.array(problem.model.blocks) >= 0
        n_params += details["edf"].sum() - parameters_on(problem.model, K, is_penalised)
    mixture = problem.mixture(run.theta)
    order = np.argsort(mixture.coef[:, 0] @ problem.design_mean, kind="stable")
    entropy, posterior_entropy, sizes = problem.whole.classify(run.theta)
    status = "converged" if run.status == state.CONVERGED else "stopped"
    fit = Fit(
        K,
        n_params,
        "duplicate" if run.origin == "duplicate" else status,
        llf=float(problem.in_units(run.llf)),
        mixture=limited(mixture, problem.raw, problem.extremes),
        origin=run.origin,
        floored=tuple(k for k in range(K) if run.floored >> k & 1),
        entropy=entropy,
        posterior_entropy=posterior_entropy,
        sizes=sizes,
        trace=problem.in_units(run.trace),
        **details,
    )
    return fit.reordered(order)
