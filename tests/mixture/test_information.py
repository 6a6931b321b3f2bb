"""The analytic derivatives, against differences of a likelihood that is written out with SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

from mixreg import Control, Mixture
from mixreg.core.partitions import InMemory
from mixreg.core.workers import Workers
from mixreg.mixture.engine.covariance import CODES
from mixreg.mixture.engine.state import FEASIBLE, Schedule
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.search import search
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.inference import errors as estimates
from mixreg.mixture.inference.information import Information
from mixreg.mixture.model import Model
from mixreg.mixture.runner import report
from mixreg.mixture.sample import Sample

CASES = [("gaussian", 3, code, 0, False) for code in CODES]
CASES += [
    (family, 1, "VVV", shared, shared == 1)
    for family in ("gaussian", "student", "poisson", "binomial")
    for shared in (0, 1)
]
CASES += [
    ("student", 2, "VVV", 0, False),
    ("gaussian", 2, "VVV", 1, True),
    ("gaussian", 2, "VVI", 1, False),
]


def fitted(family, p, code, shared, grouped):
    rng, n = np.random.default_rng(3), 150
    groups = np.arange(n) // (3 if grouped else 1)
    design = np.array([np.ones(n), rng.normal(size=n)])
    gate_design = np.array([np.ones(n), rng.normal(size=n)[groups]])
    roots = np.tril(rng.uniform(0.1, 0.8, (2, p, p)))
    coef = 0.3 * rng.normal(size=(2, p, 2)) + np.array([[[0, 0]], [[2, 0]]])
    truth = Mixture(
        coef, [[0, 0], [0, 1]], roots, family, [1.8, 1.8] if family == "student" else None
    )
    sample = Sample(
        design,
        gate_design,
        weights=rng.uniform(0.5, 2, n)[groups],
        groups=groups if grouped else None,
    )
    sample = replace(sample, trials=np.full(n, 12.0) if family == "binomial" else None)
    sample = replace(sample, response=truth.simulate(sample)[0].T)
    model = Model(truth.distribution, Logistic(2), p, 2, code, shared, grouped)
    problem = Problem.of(model, sample, 2, Control(tolerance=1e-13), 0, Workers())
    return problem, sample, search(problem, [2], 0)[0]


def moved(information, local):
    """The mixture after a step in the local parameters."""
    mixture, parts, p = information.mixture, information.parts, information.model.p
    local, roots = local.reshape(2, -1), mixture.sigma.copy()
    for k, component in enumerate(
        information.components if parts["spread"].stop > parts["coef"].stop else []
    ):
        spread, turn = local[k, parts["spread"]], np.zeros((p, p))
        turn[component.planes] = spread[p:]
        axes = component.axes @ linalg.expm(turn - turn.T)
        roots[k] = np.linalg.cholesky(axes * component.variances * np.exp(spread[:p]) @ axes.T)
    df = None if mixture.df is None else mixture.df * np.exp(local[:, -1])
    coef = mixture.coef + local[:, parts["coef"]].reshape(mixture.coef.shape)
    return replace(
        mixture, coef=coef, gate=mixture.gate + local[:, parts["gate"]], sigma=roots, df=df
    )


def log_likelihood(mixture, sample):
    joint = special.log_softmax(mixture.gate @ sample.gate_design, axis=0)[:, sample.unit_starts]
    for k, covariance in enumerate(mixture.covariance):
        eta = mixture.coef[k] @ sample.design + (0 if sample.offset is None else sample.offset)
        if mixture.family == "poisson":
            logs = stats.poisson.logpmf(sample.y[0], np.exp(eta[0]))
        elif mixture.family == "binomial":
            logs = stats.binom.logpmf(sample.y[0], sample.trials, special.expit(eta[0]))
        elif mixture.family == "student":
            logs = stats.multivariate_t.logpdf(
                (sample.y - eta).T, shape=covariance, df=mixture.df[k]
            )
        else:
            logs = stats.multivariate_normal.logpdf((sample.y - eta).T, cov=covariance)
        joint[k] += np.add.reduceat(logs, sample.unit_starts)
    return special.logsumexp(joint, axis=0) @ sample.weights[sample.unit_starts]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_derivatives_and_the_maximum(case):
    problem, raw, fit = fitted(*case)
    assert fit.llf == pytest.approx(log_likelihood(fit.mixture, raw))
    sample = problem.scaling.inner_sample(problem.model, raw)
    information = Information(
        problem.model, problem.scaling.inner(fit.mixture), problem.totals.weight
    )
    ties = information.ties()
    assert np.linalg.matrix_rank(ties) == ties.shape[1] == fit.n_params
    assert_allclose(ties.T @ information.sums(sample).gradient, 0, atol=0.01)

    # Away from the maximum, where no term of the Hessian vanishes.
    rng = np.random.default_rng(0)
    information = replace(
        information, mixture=moved(information, ties @ rng.normal(0, 0.05, len(ties.T)))
    )
    sums = information.sums(sample)
    for direction in rng.normal(0, 1e-4, (4, len(ties.T))) @ ties.T:
        back, here, forth = (
            log_likelihood(moved(information, t * direction), sample) for t in (-1, 0, 1)
        )
        assert sums.gradient @ direction == pytest.approx((forth - back) / 2, rel=1e-3)
        assert direction @ sums.hessian @ direction == pytest.approx(
            forth - 2 * here + back, rel=1e-4
        )


@pytest.mark.parametrize(
    "case", [("gaussian", 3, "VEV", 0, False), ("student", 2, "VVV", 1, False)], ids=str
)
def test_errors_in_the_users_units_follow_the_delta_method(case):
    problem, raw, fit = fitted(*case)
    model, scaling, weight = problem.model, problem.scaling, problem.totals.weight
    information = Information(model, scaling.inner(fit.mixture), weight)
    ties, listed = information.ties(), estimates.entries(model, scaling, 2)
    ends = [
        [estimates.values(scaling.outer(moved(information, t * tie)), listed) for tie in ties.T]
        for t in (-1e-6, 1e-6)
    ]
    jacobian = np.diff(ends, axis=0)[0].T / 2e-6
    hessian = ties.T @ information.sums(scaling.inner_sample(model, raw)).hessian @ ties
    found = estimates.errors_of(
        model, scaling, fit.mixture, (), InMemory(raw.split(40), Workers()), weight
    )
    assert_allclose(found.covariance, jacobian @ np.linalg.inv(-hessian) @ jacobian.T, atol=1e-7)


@pytest.mark.parametrize(
    "case",
    [("gaussian", 3, "VVV", 0, False), ("gaussian", 3, "VVI", 1, True), *CASES[-9:-2:2]],
    ids=str,
)
def test_the_engines_gradient(case):
    problem, _, fit = fitted(*case)
    rng, model, theta = np.random.default_rng(1), problem.model, problem.theta(fit.mixture)
    is_free = np.ones(theta.shape[1], bool)
    is_free[model.layout(2).spread_at :] = theta[0, model.layout(2).spread_at :] != 0
    theta += rng.normal(0, 0.05, theta.shape) * is_free
    runs, space, step = problem.search._begin([theta], FEASIBLE, Schedule(9, 0.0))
    step(problem.table, *runs, 1, True)
    direction = rng.normal(0, 1e-6, theta.shape) * is_free
    weights = problem.table[model.layout(2).unit_line]
    back, forth = (
        report(model, theta + t * direction, problem.table).log_densities @ weights for t in (-1, 1)
    )
    assert (space.best_gradient * direction).sum() == pytest.approx((forth - back) / 2, rel=1e-5)
