"""The step in the slopes, which let a component's spread vary over the rows or the groups."""

import math

from mixreg.core.compiled import inlined
from mixreg.mixture.engine.covariance import EQUAL, Structure
from mixreg.mixture.engine.layout import Layout
from mixreg.mixture.engine.linear import back_substitute, eliminate
from mixreg.mixture.engine.state import Space


@inlined
def step_slopes(structure: Structure, layout: Layout, space: Space, fresh: bool) -> None:
    """Take a Newton step in the slopes, and move the scatter in ``space.grams`` to suit it."""
    system, size = space.system, layout.slopes + 1
    # A fresh start's variance is far off, and would mislead the slopes.
    for k in range(0 if fresh or size == 1 else layout.K):
        for a in range(size + 1):
            for b in range(a + 1):
                system[0, a, b], at = 0.0, layout.system_at + a * (size + 1) + b
                for other in range(layout.K):
                    if other == k or structure.volume == EQUAL:
                        system[0, a, b] += space.sums[other, at]
        alone = system[0, size, 0] / (system[0, 0, 0] + 1e-300)
        eliminate(system, 0, size + 1, size)
        back_substitute(system, 0, size, size)
        overshoot = 1.0
        for j in range(layout.slopes):
            allowed = 0.5 + 0.5 * abs(space.trial[k, layout.slope_at + j])
            overshoot = max(overshoot, abs(system[0, size, 1 + j]) / allowed)
        for j in range(layout.slopes):
            space.proposal[k, layout.slope_at + j] += system[0, size, 1 + j] / overshoot
            at = layout.system_at + size * (size + 1) + 1 + j
            space.gradient[k, layout.slope_at + j] = space.sums[k, at]
        moved = min(1.0, max(-1.0, (system[0, size, 0] - alone) / overshoot))
        space.grams[k, layout.q, layout.q] *= math.exp(moved)
