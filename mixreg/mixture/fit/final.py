"""The last stage of a search, in which each K's finalists meet all the data."""

from collections.abc import Callable
from itertools import chain, pairwise

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.mixture.engine import state
from mixreg.mixture.engine.state import Schedule
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.starts import Starts
from mixreg.mixture.runner import Run

ORIGINS = RANDOM, SPLIT, NARROW, MERGE = ("random lines", "split", "narrow component", "merge")
MOST_LIFTS = 3
# Spare components crawl. Above so many rows, a model beyond the best at this penalty per parameter,
# which is half of BIC's, gets only a rough run. The next in line gets a longer one.
HURRIED_ROWS, CONTENDING_KAPPA = 100_000, 3.0
ROUGH, LONGER = (8, 0.3), (40, 0.1)
# Starts for a rare component: the iterations on the sample, and then in each round on all the data,
# each with the number that it keeps.
RARE_HEAT, RARE_ROUNDS = (8, 6), ((1, 2), (7, 1))


class Final:
    """Converges the winners. `split` races the splits of some parameters into K components."""

    def __init__(
        self,
        problem: Problem,
        starts: Starts,
        seed: int,
        split: Callable[[int, Floats], Run | None],
    ):
        self.problem, self.starts, self.seed, self.split = problem, starts, seed, split
        self.K_of, self.neighbours = problem.model.K_of, problem.control.neighbours
        self.winners: dict[int, Run] = {}
        self.rough: set[int] = set()

    def run(self, finalists: dict[int, list[Run]]) -> dict[int, Run]:
        """Return each K's best run, given its finalists, best first."""
        problem, winners = self.problem, self.winners
        is_thinned = self.neighbours and len(problem.sample) < problem.totals.rows
        if is_thinned and problem.totals.rows > HURRIED_ROWS and problem.roughness is None:
            self.rough = set(sorted(finalists)[1:])
        for rank in range(len(ORIGINS)):
            waiting = [K for K in reversed(finalists) if K not in winners]
            winners |= self._converge(
                [run for K in waiting for run in finalists[K][rank : rank + 1]]
            )
        if is_thinned:
            self._seek_rare()
        for smaller, K in pairwise(finalists if self.neighbours else []):
            if smaller in winners and (K not in winners or winners[K].llf < winners[smaller].llf):
                winners[K] = self._regrow(winners[smaller], K)
                self._finish_contenders()
        self.rough &= winners.keys()
        return winners

    def _best(self, kappa: float) -> int:
        n_params = self.problem.model.n_params
        return max(self.winners, key=lambda K: self.winners[K].llf - kappa * n_params(K), default=0)

    def _finish_contenders(self) -> None:
        winners = self.winners
        while waiting := {
            K for K in self.rough & winners.keys() if self._best(CONTENDING_KAPPA) >= K
        }:
            self.rough -= waiting
            winners |= self._converge([winners[K] for K in sorted(waiting)])
            following = sorted(self.rough & winners.keys())[:1]
            winners |= self._run_on([winners[K] for K in following], self.problem.schedule(*LONGER))

    def _seek_rare(self) -> None:
        # A subsample can hold too little of a rare component to rank the starts. So around the
        # model that BIC prefers, neighbours meet on all the data, until that model stays the best.
        problem, winners, tried = self.problem, self.winners, {0}
        self._finish_contenders()
        while (K := self._best(np.log(problem.totals.unit_weight) / 2)) not in tried:
            tried.add(K)
            if K + 1 in winners:
                rng = np.random.default_rng([self.seed, K])
                self._challenge(self.starts.sidelines(winners[K].theta, rng), NARROW)
            for larger in (K + 1, K):
                if larger > 2 and {larger, larger - 1} <= winners.keys():
                    self._challenge(self.starts.removals(winners[larger].theta), MERGE)
            self._finish_contenders()

    def _challenge(self, thetas: Floats, origin: str) -> None:
        # Race starts of one K, and converge any that passes the winner.
        problem = self.problem
        heat = problem.search.run(thetas, state.RAW, problem.schedule(RARE_HEAT[0]))
        runs = heat.ranked(origin, RARE_HEAT[1] if origin == NARROW else len(thetas))
        for iterations, kept in RARE_ROUNDS:
            problem.whole.workers.expect(len(runs))
            batches = [[run.theta] for run in runs]
            ended = problem.whole.run_together(batches, state.RAW, problem.schedule(iterations))
            ranked = chain(*(batch.ranked(origin, 1) for batch in ended))
            runs = sorted(ranked, key=lambda run: -run.llf)[:kept]
        self.winners |= self._converge(
            [r for r in runs if r.llf > self.winners[self.K_of(r.theta)].llf + 0.1]
        )

    def _converge(self, runs: list[Run]) -> dict[int, Run]:
        problem = self.problem
        hurried = [run for run in runs if self.K_of(run.theta) in self.rough]
        runs = [run for run in runs if self.K_of(run.theta) not in self.rough]
        settled = self._run_on(hurried, problem.schedule(*ROUGH))
        continues = problem.whole is problem.search and self.neighbours and not problem.model.heaped
        going = self._run_on(runs, problem.final_schedule, continues)
        if not problem.model.heaped:
            return settled | going
        # A narrow component can drift onto a heap, since no floor rises within a run. A fresh start
        # lifts it to the floor of the rows that it now holds, so a fit must survive one.
        for _ in range(MOST_LIFTS):
            before, going = going, self._run_on(list(going.values()), problem.final_schedule)
            for K in [K for K, run in going.items() if abs(run.llf - before[K].llf) < 0.5]:
                going.pop(K)
                settled[K] = before[K]
        return settled

    def _run_on(
        self, runs: list[Run], schedule: Schedule, continues: bool = False
    ) -> dict[int, Run]:
        kind, ended = state.FEASIBLE if continues else state.RAW, {}
        batches = self.problem.whole.run_together([[run.theta] for run in runs], kind, schedule)
        for run, batch in zip(runs, batches, strict=True):
            for final in batch.ranked(run.origin, 1):
                trace = np.concatenate([run.trace[: -1 if continues else 0], final.trace])
                ended[self.K_of(run.theta)] = final.unpenalised()._replace(trace=trace)
        return ended

    def _regrow(self, smaller: Run, K: int) -> Run:
        # The smaller fit is a point of this model too, so the maximum cannot be lower.
        theta = smaller.theta
        while self.K_of(theta) < K - 1:
            theta = self.starts.duplicate(theta)
        if self.problem.whole is self.problem.search:
            split = self.split(K, theta)
        else:
            # A subsample would lead away from what was found in all the data.
            halves = self.starts.splits(theta, np.random.default_rng(K))
            split = smaller._replace(theta=halves[self.starts.largest(theta)], origin=SPLIT)
        grown = self._converge([] if split is None else [split]).get(K)
        if grown is not None and grown.llf >= smaller.llf:
            return grown
        return smaller._replace(theta=self.starts.duplicate(theta), origin="duplicate")
