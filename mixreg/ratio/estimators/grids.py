"""The search for a bandwidth and a penalty, on grids that grow where their edge wins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers

_TIE = 1e-12


class GridAxis(NamedTuple):
    """Rising values to try, which may grow by factors of `step` as far as `least` and `most`."""

    values: Floats
    step: float = 1.0
    least: float = np.inf
    most: float = -np.inf

    def beyond(self, index: int, count: int) -> Floats:
        """Return up to `count` more values outwards, if `index` is at an edge that may move."""
        factors = self.step ** np.arange(1.0, count + 1)
        below, above = self.values[0] / factors[::-1], self.values[-1] * factors
        below = below[(below >= self.least * (1 - 1e-9)) & (index == 0)]
        above = above[(above <= self.most * (1 + 1e-9)) & (index == len(self.values) - 1)]
        return below if below.size else above


def ladder(origin: float, step: float, low: int, high: int, reach: tuple[int, int]) -> GridAxis:
    """Return ``origin * step**k`` for k from `low` to `high`, free to grow within `reach`."""
    values = origin * step ** np.arange(low, high + 1.0)
    return GridAxis(values, step, origin * step ** reach[0], origin * step ** reach[1])


def chosen_axis(given: tuple[float, ...], default: GridAxis) -> GridAxis:
    """Return the user's values, which never grow, or else the `default`."""
    return GridAxis(np.array(given)) if given else default


@dataclass(frozen=True)
class Tuning:
    """Every candidate that was scored.

    Attributes
    ----------
    criterion : str
        What the ``score`` column is, in words. Lower is better.
    table : dict of arrays
        Columns of equal length, one row per candidate.
    chosen : int
        The row that won.
    """

    criterion: str
    table: dict[str, NDArray[Any]]
    chosen: int

    def best(self, column: str) -> float:
        """Return the winner's entry, or NaN if there is no such column."""
        return float(self.table[column][self.chosen]) if column in self.table else np.nan


def search(
    criterion: str,
    score: Callable[[Floats, Floats], Floats],
    bandwidths: GridAxis,
    penalties: GridAxis,
    workers: Workers,
    *,
    caution: float = 0.0,
    stride: int = 8,
    columns: tuple[str, ...] = ("score", "gain", "gain_se"),
) -> Tuning:
    """Find the candidate with the least score plus `caution` times its last column.

    `score` takes bandwidths and penalties, and returns a bandwidth × penalty × column array.
    Candidates that it leaves as NaN are out of the running. Ties go to the smoother candidate.
    Penalties are added `stride` at a time, since one pass over the rows scores many.
    """

    def scored(widths: Floats, strengths: Floats) -> Floats:
        workers.expect(2)
        workers.advance()
        outcome = score(widths, strengths)
        workers.advance()
        return outcome

    axes = [bandwidths, penalties]
    table = scored(bandwidths.values, penalties.values)
    while True:
        merit = table[..., 0] + (caution * np.nan_to_num(table[..., -1]) if caution else 0.0)
        usable = np.isfinite(merit)
        if not usable.any():
            raise MixregError("No bandwidth and penalty give a usable fit. Try larger values.")
        least = merit[usable].min()
        winner = np.argwhere(merit <= least + _TIE * abs(least))[-1]
        outward = [axes[side].beyond(winner[side], (1, stride)[side]) for side in (0, 1)]
        side = next((side for side in (0, 1) if outward[side].size), None)
        if side is None:
            break
        values = [axis.values for axis in axes]
        old, values[side] = values[side], outward[side]
        order = np.argsort(grown := np.concatenate([old, values[side]]))
        table = np.concatenate([table, scored(*values)], axis=side).take(order, axis=side)
        axes[side] = axes[side]._replace(values=grown[order])

    widths, strengths = np.meshgrid(axes[0].values, axes[1].values, indexing="ij")
    rows = {"bandwidth": widths[usable], "penalty": strengths[usable]}
    rows |= dict(zip(columns, table[usable].T.copy(), strict=True))
    before = np.ravel_multi_index(tuple(winner), usable.shape)
    return Tuning(criterion, rows, int(usable.ravel()[:before].sum()))
