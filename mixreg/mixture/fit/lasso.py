"""Sets of terms that a group lasso proposes.

A term is a group, over all its columns and all the components. Given the posteriors of a fit, the
lasso's path is that of the likelihood's quadratics. The sets on the path are refitted, the best one
gives sharper posteriors, and the path is traced again.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from scipy import linalg

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.engine import state
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.quadratic import quadratics
from mixreg.mixture.fit.search import search
from mixreg.mixture.fit.smoothing import parameters_on

Terms = frozenset[int]

PROPOSALS, WINDOW, ROUNDS = 10, 1.0, 3
STRENGTHS, STEPS = np.geomspace(1, 0.01, 30), 20
# A path ends after so many sets that do no better, and the search after so many values of K.
PATIENCE, PATIENCE_IN_K = 6, 2
# The ridge of the first fit, per penalised column, and that which holds a term at 0, per row.
FIRST_RIDGE, EXCLUDING = 0.5, 1e6


def proposals(problem: Problem, Ks: Sequence[int], seed: int) -> list[Terms]:
    """Return the sets of the model's penalised terms that have the best extended BIC at any K."""
    is_penalised, misses = np.array(problem.model.blocks) >= 0, 0
    dense = problem.ridged(FIRST_RIDGE * is_penalised.sum() * is_penalised)
    scores: dict[Terms, float] = {}
    for K in Ks:
        before, mixture = min(scores.values(), default=np.inf), search(dense, [K], seed)[0].mixture
        theta, last = None if mixture is None else problem.theta(mixture), None
        for _ in range(ROUNDS):
            if theta is None or not (found := _along_path(problem, theta)):
                break
            scores |= {terms: min(bic, scores.get(terms, np.inf)) for bic, terms, _ in found}
            _, best, theta = min(found, key=lambda each: each[0])
            if best == last:
                break
            last = best
        misses = 0 if min(scores.values(), default=np.inf) < before else misses + 1
        if misses == PATIENCE_IN_K:
            break
    ranked = sorted(scores, key=scores.__getitem__)
    # The criteria do not know how many sets were looked at, and would take too large a one.
    is_fair = [
        len(each) <= len(ranked[0]) or scores[each] < scores[ranked[0]] + WINDOW for each in ranked
    ]
    return list(compress(ranked, is_fair))[:PROPOSALS]


def _along_path(problem: Problem, theta: Floats) -> list[tuple[float, Terms, Floats]]:
    # Each set's parameters, and its extended BIC, which also pays for the sets of its size.
    model, blocks, K = problem.model, np.array(problem.model.blocks), problem.model.K_of(theta)
    r, totals = model.gate.columns, problem.totals
    found: list[tuple[float, Terms, Floats]] = []
    for terms in _path(problem, theta):
        is_out = (blocks >= 0) & ~np.isin(blocks, list(terms))
        n_params = model.n_params(K) - parameters_on(model, K, is_out)
        if found and n_params > totals.weight * model.p / 2:
            break
        start = theta.copy()
        start[:, : r + model.p * model.q] *= np.r_[~is_out[:r], np.tile(~is_out[r:], model.p)]
        runner = problem.ridged(np.where(is_out, EXCLUDING * totals.weight, 0.0)).whole
        for run in runner.run([start], state.RAW, problem.schedule(50, 0.01)).ranked("", 1):
            price = n_params * np.log(totals.unit_weight) / 2
            price += math.log(math.comb(len(set(model.blocks) - {-1}), len(terms)))
            found.append((price - run.llf, terms, run.theta))
        if found and len(found) - np.argmin([bic for bic, _, _ in found]) > PATIENCE:
            break
    return found


def _path(problem: Problem, theta: Floats) -> Iterator[Terms]:
    # Each new set of active terms as the penalty falls, by accelerated proximal gradient.
    information, target, terms = _standardised(problem, theta)
    last: Terms = frozenset()
    yield last
    if not len(terms):
        return
    weights = np.sqrt(np.bincount(terms)).clip(1)

    def norms(values: Floats) -> Floats:
        return np.sqrt(np.bincount(terms, (values**2).sum(axis=1))) / weights

    step, beta = 1 / np.linalg.eigvalsh(information)[-1], np.zeros_like(target)
    for strength in STRENGTHS[1:] * norms(target).max():
        ahead = beta
        for at in range(STEPS):
            moved = ahead + step * (target - information @ ahead)
            shrunk = moved * (1 - step * strength / (norms(moved) + 1e-300)).clip(0)[terms, None]
            ahead, beta = shrunk + at / (at + 3) * (shrunk - beta), shrunk
        # Terms that enter together are taken one at a time, the largest first.
        sizes = norms(beta)
        order = np.argsort(-sizes)[: np.count_nonzero(sizes)].tolist()
        kept = last & set(order)
        for term in order:
            if (kept := kept | {term}) != last and term not in last:
                yield (last := kept)


def _standardised(problem: Problem, theta: Floats) -> tuple[Floats, Floats, Ints]:
    # The quadratic in the penalised coefficients, with the free ones profiled out. Each term is
    # scaled by its information, so that those of the weights and of the means compete fairly.
    parts, numbers = quadratics(problem.whole, theta), []
    for part in parts:
        numbers.append(np.zeros(len(part.target), int))
        numbers[-1][part.places] = np.array(problem.model.blocks)[part.columns]
    information = linalg.block_diag(*(part.information for part in parts))
    target, terms = linalg.block_diag(*(part.target for part in parts)), np.concatenate(numbers)
    free, used = terms < 0, (terms >= 0) & (information.diagonal() > 0)
    profile = information[np.ix_(used, free)] @ np.linalg.pinv(
        information[np.ix_(free, free)], 1e-10
    )
    target = target[used] - profile @ target[free]
    information = information[np.ix_(used, used)] - profile @ information[np.ix_(free, used)]
    terms = terms[used]
    means = np.bincount(terms, information.diagonal()) / np.bincount(terms).clip(1)
    scales = 1 / np.sqrt(means.clip(1e-12))[terms, None]
    return information * scales * scales.T, target * scales, terms
