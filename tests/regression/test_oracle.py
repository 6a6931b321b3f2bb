import math
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from mixreg import Control, MixregError, Mixture, datasets, load, mixreg
from mixreg.selection.criteria import choose

N = 500
DATA = datasets.simulate("P", N)


def fit_of(data=DATA, **arguments):
    return mixreg("y ~ x", data, **{"weights": "~ x", "K": range(1, 6)} | arguments)


def quick(fit, truth=None, **arguments):
    return fit.oracle(truth, replicates=0, cv=False, **arguments)


@pytest.fixture(scope="module")
def fit():
    return fit_of()


@pytest.fixture(scope="module")
def oracle(fit):
    return fit.oracle(replicates=6)


def test_the_terms_follow_their_definitions(fit, oracle):
    table, kappa = oracle.table, fit.selection.kappa
    dimension = 5 * table["K"] - 2
    proxy = (kappa / 2 * dimension - table["llf"]) / N
    assert np.allclose(table["bracket"], proxy - proxy.min() + kappa * dimension / N)
    assert np.allclose(table["estimated_risk"], proxy - proxy.min() + kappa / 2 * dimension / N)
    assert oracle.theorem_kappa == pytest.approx(kappa / math.log(N))
    assert np.exp(-table["kraft_weight"]).sum() < 1 / (math.e - 1)


def test_the_theorems_own_constants_come_back():
    oracle = quick(fit_of(criterion="theorem", control=Control(kappa=0.3, C=2)))
    assert (oracle.theorem_kappa, oracle.C) == pytest.approx((0.3, 2))


def test_the_path_agrees_with_fixed_penalties(fit, oracle):
    for model, low, high in oracle.kappa_path.itertuples(index=False):
        kappa = (low + min(high, 2 * low + 1)) / 2
        assert choose(fit.selection.candidates, kappa).index == model


def test_held_out_losses_are_those_of_cross_validation(fit, oracle):
    losses = fit.select(criterion="cv").selection.table["cv_loss"]
    assert np.allclose(oracle.table["held_out"], (losses - losses[1]) / N)
    assert oracle.table["held_out"][0] == pytest.approx(0.754, abs=0.1)


def test_the_bootstrap_is_labelled_and_near_the_regular_risk(oracle):
    assert oracle.truth is None
    assert "Risks by parametric bootstrap" in str(oracle.summary())
    assert "no figure below is a guaranteed bound" in " ".join(str(oracle.summary()).split())
    assert oracle.table["kl"][1] == pytest.approx(8 / (2 * N), rel=0.6)
    assert oracle.table.loc[1, ["subsample_share", "bootstrap_share"]].min() > 0.6


def test_the_kl_risk_of_one_line_has_its_closed_form():
    truth = Mixture([[1, 2, 3]], [[0]], [0.5])
    x = DATA["x"]
    data = DATA.assign(y=1 + 2 * x + 3 * x**2 + np.random.default_rng(5).normal(0, 0.5, N))
    fit = mixreg("y ~ x", data, K=1)
    ratio = (0.5 / fit.mixture.sigma.item()) ** 2
    gap = ((1 + 2 * x + 3 * x**2 - fit.predict()) ** 2).mean() / 0.25
    risk = quick(fit, truth, truth_formula="y ~ x + I(x^2)").risk["selected"]
    assert risk["kl"] == pytest.approx((ratio * (1 + gap) - 1 - math.log(ratio)) / 2, rel=0.03)
    assert 0.386 * risk["hellinger"] <= risk["jkl"] <= risk["kl"]


def test_every_form_of_truth_agrees(fit):
    named, given = quick(fit, "P"), quick(fit, datasets.truth("P"))
    pd.testing.assert_frame_equal(named.risk, given.risk)
    assert named.table["kl"][0] == pytest.approx(0.754, abs=0.05)
    assert quick(fit, fit).table["kl"][1] == pytest.approx(0, abs=1e-12)
    assert quick(fit.select(K=1), "P").risk["ratio"]["kl"] > 20
    assert quick(fit, "P", rho=0.999).table["jkl"][1] == pytest.approx(
        named.table["kl"][1], rel=0.02
    )


def test_failed_assumptions_are_reported(oracle):
    assert oracle.checks["met"].all()
    x = DATA["x"]
    exact = DATA.assign(y=np.where(x > 0.5, 9.0, DATA["y"] - 20))
    checks = quick(fit_of(exact, K=2)).checks["met"]
    assert not checks["bounded covariances"]
    assert not checks["bounded coefficients"]
    hurried = fit_of(K=3, control=Control.paper(max_iterations=2))
    assert not quick(hurried).checks["met"]["optimisation slack"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"criterion": "cv"},
        {"criterion": "icl", "covariance": ["full", "tied"]},
        {"criterion": 3, "case_weights": np.resize([0, 1, 3], N)},
        {"importance_weights": 0.5 + DATA["x"]},
        {"family": "student"},
    ],
    ids=lambda arguments: " ".join(arguments),
)
def test_each_kind_of_analysis_is_repeated(arguments):
    oracle = fit_of(K=[1, 2, 4], **arguments).oracle(replicates=2, cv=False)
    assert oracle.table["subsample_share"].sum() == pytest.approx(1)
    assert 0 < oracle.risk["selected"]["kl"] < 0.1


def test_groups_are_the_units():
    formula, data = "cbind(Deaths, Total - Deaths) ~ Treatment", datasets.load("betablocker")
    fit = mixreg(formula, data, family="binomial", groups="Center", K=[1, 2, 3, 30])
    oracle = fit.oracle(replicates=2)
    assert oracle.n == 22
    assert oracle.table["kl"].isna().tolist() == [False, False, False, True]
    assert not oracle.checks["met"]["setting"]
    assert "analogy" in str(oracle.summary())


def test_one_seed_gives_one_answer():
    one, two = (fit_of(K=[1, 2, 4], n_jobs=jobs).oracle(replicates=3) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.table, two.table)


def test_it_saves_pickles_and_plots(oracle, tmp_path):
    for copy in load(oracle.save(tmp_path / "oracle")), pickle.loads(pickle.dumps(oracle)):
        assert str(copy.summary()) == str(oracle.summary())
    assert copy.plot(ax=Figure().subplots()).get_title("left") == "Bias against penalty"
    assert copy.report(tmp_path / "oracle.html").read_text("utf-8").count("<img") == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"truth": "Q"}, "truth must be"),
        ({"truth": datasets.truth("NP")}, "truth_formula="),
        ({"truth": Mixture([[0, 1]], [[0, 0]], family="poisson")}, "Poisson truth"),
        ({"truth": datasets.truth("P"), "truth_formula": "~ u"}, "truth's terms"),
        ({"truth_formula": "~ x"}, "need a Mixture"),
        ({"rho": 1}, "rho must be"),
    ],
)
def test_bad_arguments_are_named(fit, arguments, message):
    with pytest.raises(MixregError, match=message):
        fit.oracle(**arguments)
