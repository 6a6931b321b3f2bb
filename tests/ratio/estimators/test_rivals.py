import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KernelDensity

from mixreg.ratio.estimators import problem
from mixreg.ratio.estimators.fitting import fit_ratio


def test_kliep_meets_its_optimality_conditions(shifted, kernel):
    train, test, _ = shifted(200, 700, 2)
    fit = fit_ratio(train, test, method="kliep", bandwidth=0.6, centers=40, scale=False)
    p, q = kernel(train, fit.centers, 0.6), kernel(test, fit.centers, 0.6)
    assert fit.weights.mean() == pytest.approx(1)
    assert fit.model.coef.min() >= 0
    assert ((q / (q @ fit.model.coef)[:, None]).mean(axis=0) / p.mean(axis=0)).max() < 1 + 1e-6


@pytest.mark.parametrize("penalty", [0, 0.01])
def test_kmm_solves_its_programme(penalty, shifted, kernel):
    train, test, _ = shifted(25, 40, 2)
    fit = fit_ratio(train, test, method="kmm", bandwidth=0.7, penalty=penalty, scale=False)
    gram, target = kernel(train, train, 0.7), 25 * kernel(train, test, 0.7).mean(axis=1)
    expected = minimize(
        lambda w: w @ gram @ w / 2 - target @ w + 25 * penalty * np.sum((w - 1) ** 2) / 2,
        np.ones(25),
        bounds=[(0, 1000)] * 25,
        constraints={"type": "ineq", "fun": lambda w: 0.8 + np.array([-1, 1]) * (w.mean() - 1)},
        tol=1e-13,
        options={"maxiter": 1000},
    )
    assert_allclose(fit.weights, expected.x, atol=5e-3)


@pytest.mark.parametrize("tuning_rows", [100, 5000])
def test_logreg_matches_scikit_learn(tuning_rows, shifted, kernel, monkeypatch):
    monkeypatch.setattr(problem, "TUNING_ROWS", tuning_rows)
    train, test, _ = shifted(150, 400, 2)
    options = {"bandwidth": 1, "penalty": 0.5, "centers": 15, "scale": False}
    fit = fit_ratio(train, test, method="logreg", **options)
    features = kernel(np.vstack([train, test]), fit.centers, 1)
    peer = LogisticRegression(C=1, tol=1e-10, solver="newton-cg")
    peer.fit(features, np.arange(550) >= 150)
    assert_allclose(fit.weights, 150 / 400 * np.exp(peer.decision_function(features[:150])), 1e-2)


def test_logreg_score_is_close_to_refits(shifted, kernel):
    train, test, _ = shifted(30, 45)
    options = {"bandwidth": 1, "penalty": 0.5, "centers": 8, "scale": False}
    fit = fit_ratio(train, test, method="logreg", **options)
    features, labels = kernel(np.vstack([train, test]), fit.centers, 1), np.arange(75) >= 30
    losses = []
    for row in range(75):
        kept = np.delete(labels, row)
        peer = LogisticRegression(C=1).fit(np.delete(features, row, 0), kept)
        odds = peer.decision_function(features[[row]])[0] + np.log(1.5 * (~kept).sum() / kept.sum())
        losses.append(np.logaddexp(0, odds) - labels[row] * odds)
    assert fit.tuning.best("score") == pytest.approx(np.mean(losses), abs=2e-3)


def test_kde_matches_scikit_learn(shifted):
    train, test, _ = shifted(100, 150, 3)
    fit = fit_ratio(train, test, method="kde", scale=False)
    logs = [
        KernelDensity(bandwidth=density.bandwidth).fit(rows).score_samples(train)
        for density, rows in ((fit.model.train, train), (fit.model.test, test))
    ]
    assert_allclose(np.log(fit.weights), logs[1] - logs[0], atol=1e-8)


def test_kde_is_not_drawn_to_ties(shifted):
    train, test, _ = shifted()
    assert fit_ratio(train.round(1), test.round(1), method="kde").tuning.best("bandwidth") > 0.1


def test_auto_finds_one_shifted_column_among_many():
    train, test = np.random.default_rng(0).standard_normal((2, 400, 30))
    test[:, 7] += 1
    fit = fit_ratio(train, test, method="auto", centers=20)
    truth = np.exp(train[:, 7] - 0.5)
    assert np.mean((fit.weights - truth) ** 2) < 0.25 * truth.var()
    assert np.corrcoef(np.log(fit.weights), train[:, 7])[0, 1] > 0.99


def test_kde_on_a_subsample_gives_the_other_rows_sound_weights(shifted, monkeypatch):
    monkeypatch.setattr(problem, "TUNING_ROWS", 300)
    train, test, truth = shifted(5000, 5000, 3)
    assert fit_ratio(train, test, method="kde").weights.max() < 5 * truth.max()


def test_auto_finds_the_columns_of_a_bent_ratio():
    rng = np.random.default_rng(0)
    train, pool = rng.standard_normal((800, 6)), rng.standard_normal((1600, 6))
    test = pool[np.sin(2 * pool[:, 1]) * pool[:, 4] > rng.logistic(0, 0.2, 1600)]
    kernels = fit_ratio(train, test, method="auto").model.members["kernel logistic"]
    assert list(kernels.basis.columns) == [1, 4]
