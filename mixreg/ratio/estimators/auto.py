"""The choice, on held-out rows, among kernel models, logistic models and constant weights."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.grids import Tuning
from mixreg.ratio.estimators.kernels import KernelBasis, kernel_bases
from mixreg.ratio.estimators.logreg import (
    CRITERION,
    fit_odds,
    labelled_rows,
    score_ratios,
    tune_kernels,
    tune_penalty,
)
from mixreg.ratio.estimators.models import Basis, LogisticRatio, RatioModel
from mixreg.ratio.estimators.polynomial import PolynomialBasis, forward_search, polynomial_terms
from mixreg.ratio.estimators.problem import Estimate, RatioProblem
from mixreg.ratio.estimators.ridge import ridge_ratios
from mixreg.ratio.estimators.ulsif import fit_ulsif

_MOST_DENSE_TERMS = 250
_MOST_LINEAR_TERMS = 1000
_MOST_SEARCHED_TERMS = 1500
_LEAST_RATIO = 0.01
"""A clipped ratio of zero at a test row would have infinite log-loss, so it is scored as this."""
_TUNING_PRICE = 1.5
_KERNEL_PRICE = 1.0
"""The log-likelihood that a model pays for having had its pick of penalties, and of bandwidths."""
_COLUMNS = ("bandwidth", "penalty", "score", "gain", "gain_se")


class _Candidate(NamedTuple):
    name: str
    row: list[float]
    finish: Callable[[], RatioModel]


def fit_auto(problem: RatioProblem) -> Estimate:
    """Tune each candidate, and fit the one with the least leave-one-out log-loss to all rows.

    Log-loss decides because the squared-error loss hangs on the few largest weights.
    """
    rows, labels = labelled_rows(problem)
    nothing = _basis(rows, np.empty((0, 2), dtype=int))
    flat = [np.nan, np.nan, *score_ratios(np.zeros(len(labels)), labels)]
    candidates = [
        _Candidate("constant", flat, lambda: LogisticRatio(nothing, np.empty(0), 0.0, 1.0)),
        *_polynomials(problem, rows, labels),
        *_kernel_logistic(problem, rows),
        _least_squares(problem, labels),
    ]
    table = dict(zip(_COLUMNS, np.array([each.row for each in candidates]).T.copy(), strict=True))
    chosen = int(table["score"].argmin())
    names = np.array([each.name for each in candidates])
    tuning = Tuning(CRITERION, {"model": names, **table}, chosen)
    return Estimate(candidates[chosen].finish(), tuning)


def _basis(rows: Floats, terms: Ints) -> PolynomialBasis:
    return PolynomialBasis(terms, rows.min(axis=0), rows.max(axis=0))


def _logistic(
    name: str, problem: RatioProblem, basis: Basis, tuning: Tuning, price: float = 0.0
) -> _Candidate:
    row = [tuning.best(column) for column in _COLUMNS]
    row[2] += (_TUNING_PRICE + price) / sum(map(len, problem.tuning_rows))
    return _Candidate(name, row, partial(fit_odds, problem, basis, tuning.best("penalty")))


def _polynomials(problem: RatioProblem, rows: Floats, labels: Floats) -> Iterator[_Candidate]:
    columns = rows.shape[1]
    families = {
        "log-linear": polynomial_terms(columns),
        "additive quadratic": polynomial_terms(columns, squares=True),
    }
    if columns > 1 and columns * (columns + 3) // 2 <= _MOST_SEARCHED_TERMS:
        families["quadratic"] = polynomial_terms(columns, squares=True, products=True)
    for name, terms in families.items():
        if len(terms) <= (_MOST_LINEAR_TERMS if name == "log-linear" else _MOST_DENSE_TERMS):
            basis = _basis(rows, terms)
            yield _logistic(name, problem, basis, tune_penalty(problem, basis))

    # The search saw the held-out rows, so each term pays what the luckiest of its kind would gain.
    kinds = np.select([terms[:, 0] == 0, terms[:, 0] == terms[:, 1]], [0, 1], 2)
    prices = np.log(2 * np.bincount(kinds)[kinds])
    chosen = forward_search(_basis(rows, terms).features(rows), labels, prices + 1, problem.workers)
    if chosen:
        basis = _basis(rows, terms[chosen])
        tuning = tune_penalty(problem, basis)
        yield _logistic("sparse quadratic", problem, basis, tuning, prices[chosen].sum())


def _kernel_logistic(problem: RatioProblem, rows: Floats) -> Iterator[_Candidate]:
    tuning = tune_kernels(problem)
    basis = KernelBasis(problem.centers, tuning.best("bandwidth"))
    yield _logistic("kernel logistic", problem, basis, tuning, _KERNEL_PRICE)
    coef = fit_odds(_on_tuning_rows(problem), basis, tuning.best("penalty")).coef
    width = rows.shape[1]
    for columns in _relevant_columns(basis, coef, rows):
        tuning = tune_kernels(_on_tuning_rows(problem, columns))
        basis = KernelBasis(problem.centers, tuning.best("bandwidth"), columns)
        # The columns were picked with the held-out rows in view, as one subset among this many.
        price = _KERNEL_PRICE + math.log(width * math.comb(width, len(columns)))
        yield _logistic(f"{len(columns)}-column kernel logistic", problem, basis, tuning, price)


def _on_tuning_rows(problem: RatioProblem, columns: Ints | slice = slice(None)) -> RatioProblem:
    train, test = (Blocks.of(rows[:, columns]) for rows in problem.tuning_rows)
    pilots = problem.pilots[0][:, columns], problem.pilots[1][:, columns]
    return replace(
        problem, train=train, test=test, pilots=pilots, centers=problem.centers[:, columns]
    )


def _least_squares(problem: RatioProblem, labels: Floats) -> _Candidate:
    train, test = map(Blocks.of, problem.tuning_rows)
    estimate = fit_ulsif(_on_tuning_rows(problem))
    bandwidth, penalty = estimate.tuning.best("bandwidth"), estimate.tuning.best("penalty")
    bases = kernel_bases(problem.centers, [bandwidth])
    (fit,) = ridge_ratios(train, test, bases, 0.0, problem.workers)
    ratios = [
        fit.left_out(next(bases(sample.source)), sample is test, np.array([penalty]))[0]
        for sample in (train, test)
    ]
    scores = score_ratios(np.log(np.maximum(np.concatenate(ratios), _LEAST_RATIO)), labels)
    scores[0] += (_TUNING_PRICE + _KERNEL_PRICE) / len(labels)

    def finish() -> RatioModel:
        return estimate.model if len(labels) == sum(problem.sizes) else fit_ulsif(problem).model

    return _Candidate("uLSIF", [bandwidth, penalty, *scores], finish)


def _relevant_columns(basis: KernelBasis, coef: Floats, rows: Floats) -> list[Ints]:
    """Rank the columns by the slope of a sum of kernels, and propose up to two sets of the first.

    One set ends at the widest gap in the ranking, and the other at the widest gap after that.
    """
    terms = basis.features(rows) * coef
    slopes = terms @ basis.centers - terms.sum(axis=1)[:, None] * rows
    relevance = np.sqrt(np.mean(slopes**2, axis=0))
    order = np.argsort(-relevance, kind="stable")
    gaps, sizes = -np.diff(relevance[order]), [0]
    while len(sizes) <= 2 and sizes[-1] < len(gaps):
        sizes.append(sizes[-1] + 1 + int(gaps[sizes[-1] :].argmax()))
    return [np.sort(order[:size]) for size in sizes[1:]]
