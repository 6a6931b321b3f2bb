"""How smooth each smooth term is, by restricted maximum likelihood.

Fellner and Schall's update sets a term's ridge to its effective dimension over its roughness. It is
iterated on the likelihood's quadratics, which needs no pass over the data, and then the fit is run
again. A term of the means has its own smoothness in each component, and one of the weights has one.
"""

import numpy as np

from mixreg.core.arrays import Bools, Floats
from mixreg.mixture.engine import state
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.quadratic import Quadratic, quadratics
from mixreg.mixture.model import Model
from mixreg.mixture.runner import Run

ROUNDS, UPDATES, SETTLED_EDF = 6, 25, 0.05
# Per row. At one end a term is as good as free, and at the other a straight line.
LEAST_RIDGE, MOST_RIDGE = 1e-9, 1e6


def parameters_on(model: Model, K: int, columns: Bools) -> int:
    """Return how many parameters belong to these columns of the gate and the design."""
    gate, own, shared = np.split(columns, np.cumsum([model.gate.columns, model.q - model.shared]))
    return int((K + model.n_fixed - 1) * gate.sum() + model.p * (K * own.sum() + shared.sum()))


def smoothed(problem: Problem, run: Run) -> tuple[Run, Floats, Floats]:
    """Return a run with its ridge tuned, that ridge, and each column's effective dimension."""
    assert problem.roughness is not None
    ridge = np.tile(problem.whole.ridge, (len(run.theta), 1))  # type: ignore[arg-type]
    edf, weight = np.zeros_like(ridge), problem.totals.weight
    for remaining in range(ROUNDS, -1, -1):
        proposed, expected = ridge.copy(), edf.copy()
        for quadratic in quadratics(problem.whole, run.theta):
            at = slice(len(quadratic.places)), quadratic.columns
            terms = np.array(problem.model.blocks)[quadratic.columns]
            edf[at], proposed[at], expected[at] = _tuned(
                quadratic, terms, problem.roughness[quadratic.columns], ridge[at], weight
            )
        if not remaining or np.abs(expected - edf).sum() < SETTLED_EDF:
            break
        runner = problem.ridged(proposed).whole
        ended = runner.run([run.theta], state.RAW, problem.final_schedule).ranked(run.origin, 1)
        if not ended:
            break
        run, ridge = ended[0].unpenalised(), proposed
    return run, ridge, edf


def _tuned(
    quadratic: Quadratic, terms: np.ndarray, roughness: Floats, ridge: Floats, weight: float
) -> tuple[Floats, Floats, Floats]:
    # The effective dimensions at this ridge, a better ridge, and the effective dimensions at that.
    information, target, places, columns = quadratic
    if (terms < 0).all():
        return 0 * ridge, ridge, 0 * ridge
    size, copies = len(target), np.bincount(places.ravel())
    shape, groups = np.zeros(size), np.zeros(size, int)
    # A coefficient's owner is the last component that has it.
    owners = np.arange(len(places))[:, None] * (columns.start is not None)
    shape[places], groups[places] = roughness, 1 + terms + owners * (terms.max() + 2)
    diagonal, history = np.bincount(places.ravel(), ridge.ravel()), []
    for _ in range(UPDATES):
        inverse = np.linalg.inv(information + np.diag(diagonal + 1e-9 * weight))
        edf = (shape > 0) * (inverse * information).sum(axis=1).clip(0) * target.shape[1]
        history.append((diagonal, edf))
        if len(history) > 1 and np.abs(edf - history[-2][1]).sum() < SETTLED_EDF / 20:
            break
        rough = np.bincount(groups, shape * ((inverse @ target) ** 2).sum(axis=1))
        strengths = np.bincount(groups, edf) / (rough + 1e-300)
        diagonal = shape * strengths.clip(LEAST_RIDGE * weight, MOST_RIDGE * weight)[groups]
    return tuple((each / copies)[places] for each in (history[0][1], *history[-1]))  # type: ignore[return-value]
