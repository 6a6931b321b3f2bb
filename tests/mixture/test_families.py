"""The contract of every family. It names none, so a new one has only to pass it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from mixreg import Control, Mixture, load, mixreg
from mixreg.core.workers import Workers
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.families import FAMILIES
from mixreg.mixture.fit.problem import Problem
from mixreg.mixture.fit.search import search
from mixreg.mixture.gates.logistic import Logistic
from mixreg.mixture.inference.information import Information
from mixreg.mixture.model import Model
from mixreg.mixture.regions import densest
from mixreg.mixture.sample import Sample

TRIALS = 20


@pytest.fixture(params=FAMILIES)
def truth(request):
    family = FAMILIES[request.param]
    sigma, df = [0.3, 0.5] if family.spread else None, [3, 6] if family.tail else None
    return Mixture([[-0.5, -0.5], [2, 0.6]], [[0, 0], [0.3, 1]], sigma, request.param, df)


def rows_at(truth, x):
    design = np.array([np.ones(len(x)), x])
    trials = np.full(len(x), TRIALS, float) if truth.distribution.has_trials else None
    return Sample(design, design, trials=trials, offset=0.1 * np.sin(9 * x))


def draw(truth, n, seed=0):
    sample = rows_at(truth, np.random.default_rng(seed + 99).uniform(-1, 1, n))
    return replace(sample, response=truth.simulate(sample, seed=seed)[0].T)


def reference(truth, sample, method, y):
    """The mixture's law from the components' tails alone, which are SciPy's."""
    family, marginals = truth.distribution, truth.marginals(sample)
    below, above = (partial(family.cdf, marginals, upper=upper) for upper in (False, True))
    if method == "pdf":
        step = 1 if family.support.is_discrete else 2e-6 * np.abs(y).clip(1e-3)
        low, high = (y - 1, y) if family.support.is_discrete else (y - step / 2, y + step / 2)
        mass = np.where(below(y) < 0.5, below(high) - below(low), above(low) - above(high))
    values = mass / step if method == "pdf" else below(y) if method == "cdf" else above(y)
    return (special.softmax(truth.gate @ sample.gate_design, axis=0) * values).sum(axis=0)


def fitted(truth, sample, Ks, control=None):
    model = Model(truth.distribution, Logistic(2), 1, 2)
    return search(Problem.of(model, sample, Ks[-1], control or Control(), 0, Workers()), Ks, 0)


def test_density_and_tails(truth):
    sample = draw(truth, 333)
    y, conditional = sample.y[0], Conditional.of(truth, sample)
    assert_allclose(np.exp(truth.logpdf(sample)), reference(truth, sample, "pdf", y), rtol=1e-6)
    assert_allclose(conditional.density(y), reference(truth, sample, "pdf", y), rtol=1e-6)
    assert_allclose(conditional.cdf(y), reference(truth, sample, "cdf", y), rtol=1e-11)
    assert_allclose(conditional.cdf(y, upper=True), reference(truth, sample, "sf", y), rtol=1e-10)


def test_the_information_is_the_curvature_of_the_likelihood(truth):
    sample, model = draw(truth, 200), Model(truth.distribution, Logistic(2), 1, 2)
    information = Information(model, truth, 200)
    sums, parts = information.sums(sample), information.parts

    def llf(step):
        local = step.reshape(2, -1)
        moved = replace(
            truth,
            coef=truth.coef + local[:, None, parts["coef"]],
            gate=truth.gate + local[:, parts["gate"]],
            sigma=truth.sigma[:, 0, 0] * np.exp(local[:, parts["spread"]].sum(axis=1) / 2),
            df=None if truth.df is None else truth.df * np.exp(local[:, -1]),
        )
        return moved.logpdf(sample).sum()

    for step in np.random.default_rng(0).normal(0, 1e-4, (4, len(sums.gradient))):
        back, here, forth = llf(-step), llf(0 * step), llf(step)
        assert sums.gradient @ step == pytest.approx((forth - back) / 2, rel=1e-3)
        assert step @ sums.hessian @ step == pytest.approx(forth - 2 * here + back, rel=1e-4)


def test_through_the_verb_to_a_file(truth, tmp_path):
    sample, family = draw(truth, 1500), truth.distribution
    data = pd.DataFrame({"x": sample.design[1], "o": sample.offset, "y": sample.y[0]})
    formula = f"cbind(y, {TRIALS} - y)" if family.has_trials else "y"
    fit = mixreg(f"{formula} ~ x + offset(o)", data, weights="~ x", K=2, family=family.name)
    expected = [*truth.coef.ravel()]
    expected += [*truth.sigma.ravel() ** family.spread.power] if family.spread else []
    expected += [*truth.df] if family.tail else []
    z = (fit.params - [*expected, *truth.gate[1]]) / fit.bse
    assert np.abs(z).max() < 3.5
    assert 0.3 < (z**2).mean() < 3
    assert fit.predict().mean() * (TRIALS if family.has_trials else 1) == pytest.approx(
        data["y"].mean(), rel=0.02
    )
    loaded = load(fit.save(tmp_path / "fit"))
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.quantile(data[:5], [0.1, 0.9]).equals(fit.quantile(data[:5], [0.1, 0.9]))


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
    if truth.distribution.support.is_discrete:
        assert (reference(truth, sample, "cdf", quantiles) >= level - 1e-11).all()
        assert (reference(truth, sample, "cdf", quantiles - 1) < level).all()
    else:
        tail = reference(truth, sample, "cdf" if level < 0.5 else "sf", quantiles)
        assert_allclose(tail, min(level, 1 - level), rtol=1e-8)


@pytest.mark.parametrize("level", [0.05, 0.5, 0.9, 0.999])
def test_densest_regions_match_a_search_over_a_grid(truth, level):
    sample, is_discrete = draw(truth, 12), truth.distribution.support.is_discrete
    pieces = densest(Conditional.of(truth, sample), level)
    step = 1 if is_discrete else 0.0005
    grid = np.arange(-20, 400 if is_discrete else 80, step)
    for row in range(12):
        density = reference(truth, sample.take([row]), "pdf", grid)
        falling = np.sort(density)[::-1]
        expected = density >= falling[np.searchsorted(falling.cumsum() * step, level)]
        lower, upper = (ends[pieces.row == row, None] for ends in pieces[1:])
        found = ((lower <= grid) & (grid <= upper)).any(axis=0)
        # In a shallow valley an end can move far, and yet move next to no probability.
        wrong = found != expected
        assert wrong.sum() <= (0 if is_discrete else 8) or density @ wrong * step < 5e-5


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
