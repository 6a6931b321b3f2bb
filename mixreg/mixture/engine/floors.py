"""Lower bounds on the variances, without which a component could collapse onto a few rows.

The bounds apply to each response's variance given the earlier responses. One is *hard*, set by
the resolution of the data (see `fit.rounding`). The other is *soft*: a component with m rows
beyond the q that its regression needs may have a standard deviation down to exp(-m/(3 + q/2))
times that of the others. It has no units, and it vanishes for a component with real support. It
eases more slowly as q grows, because a wider regression can pass close to more rows by chance.
"""

import math

from mixreg.core.arrays import Floats
from mixreg.core.compiled import kernel
from mixreg.mixture.engine.layout import SIZE, Layout


@kernel
def soft_floor(
    layout: Layout, sums: Floats, pivots: Floats, hard: Floats, k: int, j: int, needed: int
) -> float:
    """Return the soft floor of variance `j` in component `k`, which spends `needed` rows."""
    logs, support = 0.0, 1e-9
    for other in range(layout.K):
        if other != k and pivots[other, j] > hard[j]:
            spare = max(sums[other, SIZE] - needed, 0.01)
            logs += spare * math.log(pivots[other, j])
            support += spare
    spare = max(sums[k, SIZE] - needed, 0.0)
    return math.exp(logs / support - 2.0 * spare / (3.0 + needed / 2))
