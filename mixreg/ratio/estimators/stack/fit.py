"""The stack from end to end."""

from dataclasses import replace
from typing import Any

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import draw, map_blocks
from mixreg.ratio.estimators.models import LEAST_SQUARES
from mixreg.ratio.estimators.overlap import share_beyond
from mixreg.ratio.estimators.problem import Estimate, RatioProblem
from mixreg.ratio.estimators.stack import members
from mixreg.ratio.estimators.stack.blend import blend
from mixreg.ratio.estimators.stack.gaps import filled
from mixreg.ratio.estimators.stack.stepwise import Dictionary

MOST_ROWS = 20_000
"""The members learn from this many rows of each sample, or from fewer if the rows are wide."""
_MOST_VALUES = 2_000_000
_LEAST_ROWS = 2000
_SEARCHED_LEVELS, _RIDGE_LEVELS = 24, 250
_MOST_RIDGE_COLUMNS = 1000
_THREADED_ROWS = 6000
"""With fewer rows than this, threads would mostly wait for the interpreter."""


def fit_stack(problem: RatioProblem) -> Estimate:
    """Fit the members and blend them. Only uLSIF's centres depend on the seed."""
    workers, groups, rng = problem.workers, problem.layout.groups, np.random.default_rng(0)
    most = int(np.clip(_MOST_VALUES / len(groups), _LEAST_ROWS, MOST_ROWS))
    packed = [draw(sample.packed(), most, rng) for sample in (problem.train, problem.test)]
    data = filled(packed, problem.layout, rng)
    # Rare levels are left to the tilt. A factor costs the search what one column does, and its
    # levels share that chance.
    ranks = _ranks_in_groups(data.rows.var(axis=0), groups)
    searched, ridged = (
        np.flatnonzero(ranks < count) for count in (_SEARCHED_LEVELS, _RIDGE_LEVELS)
    )
    prices = np.log(2 * (groups.max() + 1) * np.bincount(groups[searched])[groups[searched]])
    train, test = data.split(data.rows)
    guide = np.vstack([train[: len(test)], test[: len(train)]])
    dictionary = Dictionary.of(data.rows, guide, dict(zip(searched, prices, strict=True)))

    def bent() -> dict[str, Any]:
        member, columns = members.stepwise(data, dictionary, workers)
        kernels = members.kernel_logistic(data, columns if columns.size else searched, workers)
        return {"steps and hinges": member, "kernel logistic": kernels}

    def smooth() -> dict[str, Any]:
        found = {"sparse quadratic": members.stepwise(data, dictionary.smooth(), workers)[0]}
        if len(ridged) <= _MOST_RIDGE_COLUMNS:
            found["log-linear"] = members.log_linear(data, ridged, workers)
        return found

    least_squares, tuning = members.least_squares(problem, data)
    crew = workers if len(data.rows) > _THREADED_ROWS else Workers()
    first, second = crew.map(lambda fit: fit(), [bent, smooth])
    fitted = {LEAST_SQUARES: least_squares} | second | first
    stack, held, price = blend(data, fitted, problem.sizes[0], workers)
    mean = np.average(map_blocks(stack.evaluate, train, workers), weights=data.split(data.mass)[0])
    stack = replace(stack, intercept=-float(np.log(mean)))
    return Estimate(
        stack, tuning, gains=data.gains(held, price), outside=share_beyond(*data.split(held))
    )


def _ranks_in_groups(sizes: Floats, groups: Ints) -> Ints:
    order = np.lexsort([-sizes.round(12), groups])
    ranks = np.empty_like(groups)
    ranks[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return ranks
