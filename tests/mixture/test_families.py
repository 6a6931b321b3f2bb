"""The contract of every family, against SciPy's distributions."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from mixreg import Control, Mixture
from mixreg.core.workers import Workers
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.families import FAMILIES
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.search import search
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

TRIALS = 20
SCIPY = {
    "gaussian": lambda eta, sigma, df: stats.norm(eta, sigma),
    "student": lambda eta, sigma, df: stats.t(df, eta, sigma),
    "poisson": lambda eta, sigma, df: stats.poisson(np.exp(eta)),
    "binomial": lambda eta, sigma, df: stats.binom(TRIALS, special.expit(eta)),
}


@pytest.fixture(params=FAMILIES)
def truth(request):
    sigma = None if FAMILIES[request.param].discrete else [0.3, 0.5]
    df = [3, 6] if request.param == "student" else None
    return Mixture([[-0.5, -0.5], [2, 0.6]], [[0, 0], [0.3, 1]], sigma, request.param, df)


def rows_at(truth, x):
    design = np.array([np.ones(len(x)), x])
    trials = np.full(len(x), TRIALS, float) if truth.distribution.has_trials else None
    return Sample(design, design, trials=trials, offset=0.1 * np.sin(9 * x))


def draw(truth, n, seed=0):
    sample = rows_at(truth, np.random.default_rng(seed + 99).uniform(-1, 1, n))
    return replace(sample, response=truth.simulate(sample, seed=seed)[0].T)


def reference(truth, sample, method, y):
    df = None if truth.df is None else truth.df[:, None]
    laws = SCIPY[truth.family](
        truth.coef[:, 0] @ sample.design + sample.offset, truth.sigma[:, 0], df
    )
    method = "pmf" if method == "pdf" and truth.distribution.discrete else method
    return (
        special.softmax(truth.gate @ sample.gate_design, axis=0) * getattr(laws, method)(y)
    ).sum(axis=0)


def fitted(truth, sample, Ks, control=None):
    model = Model(truth.distribution, Logistic(2), 1, 2)
    return search(Problem.of(model, sample, Ks[-1], control or Control(), 0, Workers()), Ks, 0)


def test_density_and_tails(truth):
    sample = draw(truth, 333)
    y, conditional = sample.y[0], Conditional.of(truth, sample)
    assert_allclose(np.exp(truth.logpdf(sample)), reference(truth, sample, "pdf", y), rtol=1e-11)
    assert_allclose(conditional.density(y), reference(truth, sample, "pdf", y), rtol=1e-11)
    assert_allclose(conditional.cdf(y), reference(truth, sample, "cdf", y), rtol=1e-11)
    assert_allclose(conditional.cdf(y, upper=True), reference(truth, sample, "sf", y), rtol=1e-10)


def test_the_density_has_mass_one(truth):
    step = 1 if truth.distribution.discrete else 0.01
    y = (
        np.arange(0, 100 if truth.family == "poisson" else TRIALS + 1)
        if step == 1
        else np.arange(-200, 200, step)
    )
    sample = replace(rows_at(truth, np.full(len(y), 0.3)), response=y[None] * 1.0)
    assert np.exp(truth.logpdf(sample)).sum() * step == pytest.approx(1, abs=1e-6)


def test_simulation_agrees_with_the_cdf(truth):
    sample = draw(truth, 20_000)
    scores = Conditional.of(truth, sample).normal_scores(
        sample.y[0], np.random.default_rng(5).random(20_000)
    )
    assert stats.kstest(scores, "norm").pvalue > 0.001


@pytest.mark.parametrize("level", [1e-9, 0.03, 0.5, 0.9, 1 - 1e-7])
def test_quantiles_invert_the_cdf(truth, level):
    sample = draw(truth, 500)
    quantiles = Conditional.of(truth, sample).quantile(level)
    if truth.distribution.discrete:
        assert (reference(truth, sample, "cdf", quantiles) >= level - 1e-11).all()
        assert (reference(truth, sample, "cdf", quantiles - 1) < level).all()
    else:
        tail = reference(truth, sample, "cdf" if level < 0.5 else "sf", quantiles)
        assert_allclose(tail, min(level, 1 - level), rtol=1e-8)


@pytest.mark.parametrize("level", [0.05, 0.5, 0.9, 0.999])
def test_densest_regions_match_a_search_over_a_grid(truth, level):
    sample, is_discrete = draw(truth, 12), truth.distribution.discrete
    pieces = Conditional.of(truth, sample).densest(level)
    step = 1 if is_discrete else 0.0005
    grid = np.arange(-20, 60 if is_discrete else 20, step)
    for row in range(12):
        density = reference(truth, sample.take([row]), "pdf", grid)
        falling = np.sort(density)[::-1]
        expected = density >= falling[np.searchsorted(falling.cumsum() * step, level)]
        lower, upper = (ends[pieces.row == row, None] for ends in pieces[1:])
        found = ((lower <= grid) & (grid <= upper)).any(axis=0)
        assert (found != expected).sum() <= (0 if is_discrete else 8)


def test_parameters_are_recovered(truth):
    (fit,) = fitted(truth, sample := draw(truth, 6000), [2])
    assert fit.llf == pytest.approx(fit.mixture.logpdf(sample).sum())
    assert 0 < fit.llf - truth.logpdf(sample).sum() < 15
    assert_allclose(fit.mixture.coef, truth.coef, atol=0.15)
    assert_allclose(fit.mixture.gate, truth.gate, atol=0.15)
    assert_allclose(fit.mixture.sigma, truth.sigma, rtol=0.08)


@pytest.mark.parametrize("control", [Control(), Control.paper(max_iterations=100)])
def test_the_likelihood_never_falls(truth, control):
    fits = fitted(truth, draw(truth, 400), [1, 2, 3, 4, 5], control)
    assert all((np.diff(fit.trace) > -1e-9).all() for fit in fits)
    if control.neighbours:
        assert (np.diff([fit.llf for fit in fits]) > -1e-9).all()
