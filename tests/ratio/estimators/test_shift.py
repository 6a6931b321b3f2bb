import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from mixreg.core.errors import MixregError
from mixreg.ratio.estimators.regression.flattening import choose_flattening
from mixreg.ratio.estimators.regression.kernel_regression import fit_kernel_regression


def orthonormal(*columns):
    return np.linalg.qr(np.column_stack([np.ones(len(columns[0])), *columns]))[0]


def refits(model, x, y, weights):
    for row in range(len(y)):
        kept = np.arange(len(y)) != row
        yield model.fit(x[kept], y[kept], sample_weight=weights[kept]), x[[row]]


def test_least_squares_score_equals_refits(shifted):
    x, _, weights = shifted(30, d=2)
    weights += 0.1
    y = x[:, 0] ** 2 + x[:, 1]
    design = orthonormal(x)
    found = choose_flattening(design, y, weights, flatten=0.5)
    held = [fit.predict(row)[0] for fit, row in refits(LinearRegression(), x, y, weights**0.5)]
    assert found.tuning.best("score") == pytest.approx(np.average((y - held) ** 2, weights=weights))
    assert_allclose(found.weights, weights**0.5 / np.mean(weights**0.5))


def test_logistic_score_is_close_to_refits(shifted):
    x, _, weights = shifted(80)
    y = (x[:, 0] + np.random.default_rng(1).logistic(size=80) > 0) * 1.0
    design = orthonormal(x)
    found = choose_flattening(design, y, weights, family="binomial", flatten=1)
    models = refits(LogisticRegression(C=1e9), x, y, weights)
    odds = np.array([fit.decision_function(row)[0] for fit, row in models])
    expected = np.average(np.logaddexp(0, odds) - y * odds, weights=weights)
    assert found.tuning.best("score") == pytest.approx(expected, rel=0.015)


def test_weights_are_kept_for_a_wrong_model_and_dropped_if_constant(shifted):
    x, _, weights = shifted(2000)
    lone = np.arange(2000) == weights.argmax()
    design = orthonormal(x, lone)
    assert choose_flattening(design, x[:, 0] ** 2, weights).power == 1
    assert choose_flattening(design, x[:, 0] ** 2, np.ones(2000)).power == 0
    separated = choose_flattening(design, x[:, 0] > 0, weights, family="binomial")
    assert np.isfinite(separated.tuning.table["score"]).all()


def test_kernel_regression_equals_weighted_ridge(shifted, kernel):
    x, test, weights = shifted(30, d=2)
    weights, y = (weights + 0.1) / (weights + 0.1).mean(), 100 + np.sin(x[:, 0])
    options = {"flatten": 1, "bandwidth": 1.2, "penalty": 0.01}
    fit, flattening = fit_kernel_regression(x, y, weights, test, centers=test[:8], **options)
    unit = np.vstack([x, test]).std(axis=0)
    features, peer = kernel(x / unit, test[:8] / unit, 1.2), Ridge(alpha=0.3)
    expected = peer.fit(features, y, sample_weight=weights).predict(
        kernel(test / unit, test[:8] / unit, 1.2)
    )
    assert_allclose(fit.predict(test), expected)
    held = [model.predict(row)[0] for model, row in refits(peer, features, y, weights)]
    assert flattening.tuning.best("score") == pytest.approx(np.mean(weights * (y - held) ** 2))


def test_tuned_kernel_models_predict_the_test_rows(shifted):
    x, test, weights = shifted()
    noise = np.random.default_rng(1).normal(0, 0.2, 300)
    fit, flattening = fit_kernel_regression(x, np.sin(3 * x[:, 0]) + noise, weights, test)
    assert np.mean((fit.predict(test) - np.sin(3 * test[:, 0])) ** 2) < 0.01
    tuning = flattening.tuning
    assert tuning.chosen == np.argmin(tuning.table["score"] + tuning.table["extrapolation"])
    assert tuning.best("flatten") == flattening.power

    classes, truth = (np.digitize(rows[:, 0], [0, 1]) for rows in (x, test))
    chances = fit_kernel_regression(x, classes, weights, test, classify=True)[0].predict(test)
    assert_allclose(chances.sum(axis=1), 1)
    assert np.mean(chances.argmax(axis=1) == truth) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flatten": 2}, "flatten"),
        ({"weights": -np.ones(5)}, "negative"),
        ({"basis": np.eye(5)}, "as many terms as rows"),
    ],
)
def test_bad_arguments_are_named(options, message):
    arguments = {"basis": np.full((5, 1), 0.2**0.5), "y": np.arange(5.0), "weights": np.ones(5)}
    with pytest.raises(MixregError, match=message):
        choose_flattening(**arguments | options)


def test_kernel_regression_stays_tame_beyond_the_training_rows():
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x, test = rng.uniform(0, 1, (40, 1)), rng.uniform(0.5, 2, (100, 1))
        y = np.sin(6 * x[:, 0]) + rng.normal(0, 0.3, 40)
        assert np.abs(fit_kernel_regression(x, y, np.ones(40), test)[0].predict(test)).max() < 5
