"""The iteration: what to evaluate next, given the sums of the last pass.

It is a state machine, so that the same code runs whether the passes are made in the compiled loop
or added up from threads or a cluster.

An iteration proposes a regression for each component and a Newton step on the gate, and corrects
that step by BFGS. A trial is kept only if the likelihood has not fallen; otherwise the step is
shortened.
"""

import math
from typing import Any

from mixreg.core.arrays import Floats
from mixreg.core.compiled import entry, inlined, kernel
from mixreg.mixture.engine import drivers, gate_steps, quasi_newton, regression, ridge, tied
from mixreg.mixture.engine.drivers import Driver
from mixreg.mixture.engine.gate import Gate
from mixreg.mixture.engine.layout import LLF, SIZE, Layout
from mixreg.mixture.engine.linear import blend, copy
from mixreg.mixture.engine.regression import Sharing
from mixreg.mixture.engine.state import (
    CONVERGED,
    FAILED,
    FEASIBLE,
    RUNNING,
    SEED,
    STOPPED,
    Schedule,
    Space,
)
from mixreg.mixture.engine.sweep import COMPONENTS, CURVATURE, GRADIENT, sweep

WHOLE_PASS = COMPONENTS | GRADIENT | CURVATURE
MOST_REJECTIONS = 10
# The gate's Hessian is the dearest sum, and changes slowly once a run is under way.
HESSIAN_EVERY = 5


@entry
def advance(
    family: Driver,
    gate: Gate,
    sharing: Sharing,
    layout: Layout,
    schedule: Schedule,
    space: Space,
    table: Floats,
    thetas: Floats,
    runs: Any,
    traces: Floats,
    passes: int,
    sweeping: bool,
) -> bool:
    """Take the runs forward by up to `passes` passes, and say whether all have ended.

    Without `sweeping`, the caller has put the sums of the trial in `space`. Without any runs, the
    trial is only evaluated.
    """
    cursor = space.cursor[0]
    for _ in range(passes):
        if sweeping and not sweep(family, gate, layout, table, space, cursor.wanted):
            return False
        if len(runs) == 0:
            return True
        run = runs[cursor.run]
        if cursor.newton > 0:
            updating, stepping = True, gate_steps.judge(gate, layout, schedule, space)
        else:
            llf = space.sums[0, LLF] - gate_steps.penalty(gate, layout, space, space.trial)
            updating = _judge(layout, schedule, space, run, llf, traces[cursor.run])
            if updating:
                _update_components(family, sharing, layout, space, run.kind != FEASIBLE)
            stepping = updating and run.kind != SEED
            if stepping and schedule.newton_steps > 1:
                gate_steps.begin(layout, space)
                continue
        if stepping:
            drivers.gate_step(gate, layout, space)
        if cursor.newton > 0:
            copy(space.trial, space.proposal)
        elif updating:
            _choose_trial(layout, schedule, space, run)
        if run.status != RUNNING:
            copy(thetas[cursor.run], space.best)
            run.penalty = gate_steps.penalty(gate, layout, space, space.best)
            cursor.run += 1
            if cursor.run == len(runs):
                return True
            copy(space.trial, thetas[cursor.run])
            cursor.wanted = WHOLE_PASS
            cursor.remembered = cursor.stalls = cursor.has_axes = 0
    return False


@inlined
def _judge(
    layout: Layout, schedule: Schedule, space: Space, run: Any, llf: float, trace: Floats
) -> bool:
    # Accept or reject the trial. Returns whether to update from it.
    cursor, gain = space.cursor[0], llf - run.llf
    usable = math.isfinite(llf)
    for k in range(layout.K):
        usable &= space.sums[k, SIZE] > 1e-9
    if usable and run.kind != FEASIBLE:
        return True
    if usable and gain >= -1e-14 * space.total_weight:
        copy(space.best, space.trial)
        run.llf = trace[run.iterations] = llf
        run.iterations += 1
        cursor.stalls = cursor.stalls + 1 if gain < schedule.tolerance else 0
        if cursor.stalls == 2:
            run.status = CONVERGED
        elif run.iterations == schedule.iterations:
            run.status = STOPPED
        return run.status == RUNNING
    cursor.rejections += 1
    cursor.wanted = WHOLE_PASS
    if run.iterations == 0:
        run.status = FAILED
    elif cursor.rejections == MOST_REJECTIONS:
        run.status = CONVERGED
    else:
        # The top of the parabola through what is known, within reason.
        rise = cursor.length * cursor.slope
        cursor.length *= min(0.5, max(0.1, 0.5 * rise / (rise - gain))) if usable else 0.1
        if cursor.rejections == 3 and cursor.remembered > 0:
            _take_plain_step(space)
        _move(space)
    return False


@inlined
def _update_components(
    family: Driver, sharing: Sharing, layout: Layout, space: Space, fresh: bool
) -> None:
    copy(space.proposal, space.trial)
    tied.finish_sums(family.structure, layout, space)
    quasi_newton.write_gradient(layout, space.sums, space.trial, space.gradient, space.grams[0])
    if layout.frozen:
        for k in range(layout.K):
            for j in range(layout.r, layout.tail_at + 1):
                space.gradient[k, j] = 0.0
        return
    regression.load_grams(layout, space.sums, space.grams)
    ridge.pull(layout, space)
    regression.eliminate_own(layout, space.grams)
    regression.share_step(sharing, layout, space)
    regression.own_step(layout, space.grams, space.proposal)
    ridge.restore_scatter(layout, space)
    drivers.update_spreads(family, layout, space, fresh)


@inlined
def _choose_trial(layout: Layout, schedule: Schedule, space: Space, run: Any) -> None:
    cursor = space.cursor[0]
    run.floored = 0
    for k in range(layout.K):
        run.floored |= space.floored[k] << k
    is_due = run.iterations < 3 or run.iterations % HESSIAN_EVERY == 0 or not schedule.accelerate
    cursor.wanted, cursor.rejections = WHOLE_PASS if is_due else WHOLE_PASS - CURVATURE, 0
    if run.iterations + 1 == schedule.iterations:  # no update will follow
        cursor.wanted = COMPONENTS
    if run.kind != FEASIBLE:
        run.kind = FEASIBLE
        copy(space.trial, space.proposal)
        return
    # Spreads on a floor, or of a curved structure, could be led astray by any step but EM's.
    pinned = run.floored | (cursor.pinned if run.iterations > 1 else 0)
    if layout.curved or (pinned != 0 and not layout.separable):
        pinned = -1
    _write_step(layout, space, pinned)
    length = 1.0
    if run.iterations == 1 or pinned != cursor.pinned or not schedule.accelerate:
        cursor.remembered, cursor.pinned = 0, pinned
    elif not quasi_newton.remember(space):
        length = min(3.0 * cursor.length, 1e3)
    copy(space.best_gradient, space.gradient)
    copy(space.best_step, space.step)
    quasi_newton.write_direction(space)
    cursor.slope = quasi_newton.inner(space.direction, space.best_gradient)
    cursor.length = _safe_length(layout, space.best, space.direction, space.floors, length)
    if not cursor.slope * cursor.length > 0.0 or (cursor.remembered == 0 and cursor.length < 1.0):
        _take_plain_step(space)
    _move(space)
    for k in range(layout.K):
        for j in range(layout.spread_at, layout.tail_at + 1 if pinned >> k & 1 else 0):
            space.trial[k, j] = space.proposal[k, j]


@inlined
def _write_step(layout: Layout, space: Space, pinned: int) -> None:
    copy(space.step, space.proposal)
    blend(space.step, 1.0, space.best, -1.0)
    for k in range(layout.total):
        for j in range(layout.spread_at, layout.tail_at + 1 if pinned >> k & 1 else 0):
            space.step[k, j] = space.gradient[k, j] = 0.0


@kernel
def _safe_length(
    layout: Layout, best: Floats, direction: Floats, floors: Floats, length: float
) -> float:
    # Shorten a step that moves any parameter far. One that would cross a floor gets length 0.
    for k in range(layout.total):
        for j in range(layout.tail_at + 1):
            if length * abs(direction[k, j]) > 1.0:
                is_log = layout.spread_at <= j < layout.slope_at or j == layout.tail_at
                allowed = 1.0 if is_log else 3.0 + 0.5 * abs(best[k, j])
                length = min(length, allowed / abs(direction[k, j]))
    for k in range(layout.K):
        for a in range(layout.p):
            j = layout.spread_at + a * (layout.spread_stride + 1)
            if direction[k, j] < 0.0 and best[k, j] + length * direction[k, j] < floors[k, a]:
                return 0.0
    return length


@inlined
def _take_plain_step(space: Space) -> None:
    cursor = space.cursor[0]
    copy(space.direction, space.best_step)
    cursor.remembered, cursor.length = 0, 1.0
    cursor.slope = quasi_newton.inner(space.direction, space.best_gradient)


@inlined
def _move(space: Space) -> None:
    copy(space.trial, space.best)
    blend(space.trial, 1.0, space.direction, space.cursor[0].length)
