"""The powers of the members, and the cap on their product, that do best on held-out rows."""

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.labelled import Labelled
from mixreg.ratio.estimators.logistic import chance_of, expansion, minimise, spared, with_intercept
from mixreg.ratio.estimators.models import LEAST_SQUARES, StackedRatio, capped
from mixreg.ratio.estimators.quadratic import constrained_minimum
from mixreg.ratio.estimators.stack.members import Member

_MOST_POWER = 1.05
"""More than 1 undoes some of the members' shrinkage. Much more would blow up their errors."""
_PRICES = {LEAST_SQUARES: 6.0, "kernel logistic": 6.0, "steps and hinges": 4.0, "log-linear": 1.0}
"""The log-likelihood that a member pays for its full power. Flexible ones flatten the few largest
weights, of which log-loss sees little, so a simple member that does as well is preferred."""
_FEW_ROWS = 500
_CAP_LEVELS = (0.99, 0.95, 0.9, 0.8, 0.65, 0.5)
_CAP_PRICE = 2.0
_NO_CAP = 100.0


def blend(
    data: Labelled, members: dict[str, Member], ceiling: float, workers: Workers
) -> tuple[StackedRatio, Floats, float]:
    """Return the stack, its held-out log ratios, and the log-likelihood that its choice cost."""
    reach = np.log(ceiling)
    held = np.array([member.held for member in members.values()]).clip(-_NO_CAP, reach)
    constant = data.loss(np.zeros(len(data.labels)))
    gains = (constant - data.loss(held)) / data.mass.sum()
    # Where a few rows show a strong shift, the full prices would outweigh all the evidence.
    discount = 1 + 20 * max(gains.max(), 0.0) * max(1 - len(data.rows) / _FEW_ROWS, 0.0)
    prices = np.array([_PRICES.get(name, 0.0) for name in members]) / discount
    powers = _powers(data, held, prices, workers)
    # Each member that is used was lucky enough to be, and is worth about this much by chance.
    price = float(1 + np.count_nonzero(powers))
    if constant - data.loss(_centred(data, powers @ held)) <= price:
        powers, price = 0 * powers, 0.0
    logs = powers @ held
    # A chance of selection cannot pass 1, so real ratios level off where a product runs on.
    caps = np.append(_NO_CAP, np.quantile(data.split(logs)[1], _CAP_LEVELS))
    losses = np.array([data.loss(_centred(data, each)) for each in capped(logs, caps)])
    losses[2:] += _CAP_PRICE  # the highest cap only reins in a few rows, which log-loss hardly sees
    shares = np.exp(losses.min() - losses)
    models = {name: member.model for name, member in members.items()}
    stack = StackedRatio(models, powers, gains, caps, shares / shares.sum(), 0.0, ceiling)
    return stack, _centred(data, stack.finished(logs)), price


def _powers(data: Labelled, held: Floats, prices: Floats, workers: Workers) -> Floats:
    count, design = len(held), with_intercept(held.T)
    upper = np.append(1e30, np.full(count + 1, _MOST_POWER))
    lower, total = np.append(-1e30, np.zeros(count + 1)), spared(1.0, count)[None]

    def propose(coef: Floats, slope: Floats, hessian: Floats) -> Floats:
        return constrained_minimum(hessian, hessian @ coef - slope, lower, upper, total)

    def expand(coef: Floats) -> Floats:
        sums = expansion(design, data.labels, coef, data.mass, data.prior)
        sums[0, 0] += prices @ coef[1:]
        sums[0, 2:] += prices
        return sums

    start = spared(1 / count, count)
    powers = minimise(expand, start, spared(0.05, count), workers, 1e-6, propose).coef[1:]
    return np.where(powers > 1e-3, powers, 0.0)


def _centred(data: Labelled, logs: Floats) -> Floats:
    """Move log ratios to the intercept that suits them."""
    for _ in range(3):
        chance = chance_of(logs + data.prior)
        step = data.mass @ (data.labels - chance) / (data.mass @ (chance * (1 - chance)) + 1e-9)
        logs = logs + np.clip(step, -1.5, 1.5)
    return logs
