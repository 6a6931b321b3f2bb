"""Several Newton steps on the gate in one iteration, as the paper takes.

The posteriors stay fixed, so each further step needs only a pass over the gate. Such a pass sees
posteriors of 0, and the part of the objective that they carry is linear and is added here.
"""

import math

from mixreg.core.arrays import Floats
from mixreg.core.compiled import inlined
from mixreg.mixture.engine import drivers
from mixreg.mixture.engine.gate import Gate
from mixreg.mixture.engine.layout import LLF, Layout
from mixreg.mixture.engine.ridge import ridge_penalty
from mixreg.mixture.engine.state import Schedule, Space
from mixreg.mixture.engine.sweep import CURVATURE, GRADIENT


@inlined
def penalty(gate: Gate, layout: Layout, space: Space, theta: Floats) -> float:
    """Return all that is taken from the log-likelihood: the gate's own penalty, and any ridge."""
    return drivers.gate_penalty(gate, layout, theta) + ridge_penalty(layout, space.ridge, theta)


@inlined
def begin(layout: Layout, space: Space) -> None:
    """Ask for the first pass, at the gate that gave the posteriors."""
    for k in range(layout.total):
        for j in range(layout.r):
            space.gate_memory[k, layout.r + j] = space.sums[k, layout.gradient_at + j]
    space.cursor[0].newton, space.cursor[0].wanted = 1, GRADIENT | CURVATURE


@inlined
def judge(gate: Gate, layout: Layout, schedule: Schedule, space: Space) -> bool:
    """Keep the proposal's gate if its objective rose, or halve it. Say whether to step again."""
    # `gate_memory` holds the best gate so far, then the design's sums under the posteriors.
    cursor, memory, sums, r = space.cursor[0], space.gate_memory, space.sums, layout.r
    is_first = cursor.newton == 1
    objective = sums[0, LLF] - penalty(gate, layout, space, space.proposal)
    for k in range(layout.total):
        for j in range(r):
            if is_first:
                memory[k, r + j] -= sums[k, layout.gradient_at + j]
            sums[k, layout.gradient_at + j] += memory[k, r + j]
            objective += memory[k, r + j] * space.proposal[k, j]
    gain = math.inf if is_first else objective - cursor.gate_objective
    finished = cursor.newton > schedule.newton_steps or abs(gain) < schedule.tolerance
    cursor.newton = 0 if finished else cursor.newton + 1
    for k in range(layout.total):
        for j in range(r):
            if gain >= 0.0:
                memory[k, j], cursor.gate_objective = space.proposal[k, j], objective
            else:
                share = 0.0 if finished else 0.5
                space.proposal[k, j] = memory[k, j] + share * (space.proposal[k, j] - memory[k, j])
    return gain >= 0.0 and not finished
