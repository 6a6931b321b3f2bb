"""The contract that every entry of METHODS keeps."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixreg.core.errors import MixregError
from mixreg.core.partitions import InMemory
from mixreg.core.workers import Workers
from mixreg.ratio.estimators import problem
from mixreg.ratio.estimators.blocks import Blocks, effective_size
from mixreg.ratio.estimators.fitting import fit_ratio
from mixreg.ratio.estimators.methods import METHODS

VARIANTS = [{"method": name} for name in METHODS]
VARIANTS += [{"clip": "coefficients"}, {"method": "lsif", "criterion": "ic"}]
every_method = pytest.mark.parametrize("options", VARIANTS, ids=lambda o: "-".join(o.values()))


@every_method
def test_recovers_a_known_ratio(options, shifted, figures):
    train, test, truth = shifted(400, 500)
    fit = fit_ratio(train, test, centers=30, **options)
    truth = truth / (1 + fit.settings.relative * (truth - 1))
    assert np.mean((fit.weights - truth) ** 2) < 0.3 * np.mean((1 - truth) ** 2)
    assert fit.weights.min() >= 0
    assert 0.08 < fit.tuning.best("gain") < 0.35
    assert not fit.outside
    assert 0.1 < figures(fit, train, test).pearson < 0.35
    assert 0.12 < figures(fit, train, test).kl < 0.35
    balance = figures(fit, train, test).balance
    assert abs(balance["after"][0]) < 0.3 * abs(balance["before"][0])
    if METHODS[fit.method].predicts:
        assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(train), fit.weights)
        assert np.isfinite(fit.predict([-1e300, 1e6], log=True)).all()
        assert fit.predict(np.empty((0, 1))).shape == (0,)
    else:
        with pytest.raises(MixregError, match="cannot predict"):
            fit.predict(train)


@every_method
def test_threads_change_nothing(options, shifted):
    train, test, _ = shifted(200, 1100, 2)
    alone = fit_ratio(train, test, centers=12, **options)
    with Workers(3) as workers:
        shared = fit_ratio(train, test, centers=12, workers=workers, **options)
    assert_array_equal(alone.weights, shared.weights)


@every_method
def test_units_change_nothing(options, shifted):
    train, test, _ = shifted(120, 150, 4)
    unit, origin = np.array([900, 1e-8, 1e3, 1e200]), np.array([1.7e9, 0, 0, 0])
    plain = fit_ratio(train, test, centers=15, **options)
    other = fit_ratio(train * unit + origin, test * unit + origin, centers=15, **options)
    assert_allclose(other.weights, plain.weights, atol=1e-4)


def awkward():
    rng = np.random.default_rng(1)
    train, test = rng.standard_normal((2, 40, 2))
    yield "two rows", train[:2], test[:2]
    yield "all equal", np.full((9, 2), 0.1), np.full((7, 2), 0.1)
    yield "two points", np.zeros((9, 1)), np.ones((7, 1))
    yield "binary", (train > 0) * 1.0, (test > 0.5) * 1.0
    yield "constant column", train * [1, 0], test * [1, 0]
    yield "one sample twice", train, train
    yield "gross value", np.vstack([train, [1e12, 0]]), np.vstack([test, [0, -1e200]])
    yield "disjoint", train, test + 1000
    yield "wide", *rng.standard_normal((2, 6, 70))


@every_method
def test_awkward_samples_give_finite_weights(options, figures):
    for name, train, test in awkward():
        fit = fit_ratio(train, test, centers=10, **options)
        assert np.isfinite(fit.weights).all(), name
        assert fit.weights.min() >= 0, name
        for kind in "pearson", "kl":
            assert 0 <= getattr(figures(fit, train, test), kind) < np.inf, name
        assert 0 <= figures(fit, train, test).ess <= len(train) + 1e-9, name
        assert figures(fit, train, test).balance["after"].shape == train.shape[1:], name


def partitioned(rows):
    parts = np.split(rows, [0, 70, 75])
    return Blocks(InMemory(parts, Workers()), tuple(map(len, parts)), rows.shape[1])


@every_method
def test_partitions_give_the_same_fit(options, shifted, monkeypatch, figures):
    monkeypatch.setattr(problem, "TUNING_ROWS", 150)
    train, test, _ = shifted(200, 250, 2)
    parts = partitioned(train), partitioned(test)
    whole, split = (fit_ratio(*each, centers=12, **options) for each in ((train, test), parts))
    weights = split.predict(train) if METHODS[split.method].predicts else split.weights
    assert_allclose(weights, whole.weights, atol=1e-5)
    ess = figures(split, *parts).ess
    assert ess == pytest.approx(effective_size(whole.weights), rel=1e-5)
    expected = figures(whole, train, test).pearson
    assert figures(split, *parts).pearson == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "uLSIF"}, "Did you mean 'ulsif'"),
        ({"bandwidth": 0}, "bandwidth"),
        ({"bandwidth": "wide"}, "bandwidth"),
        ({"bandwidth": 1e-200}, "bandwidth"),
        ({"penalty": []}, "penalty"),
        ({"penalty": [1, np.nan]}, "penalty"),
        ({"centers": 0}, "centers"),
        ({"centers": np.zeros((3, 2))}, "centers has 2 columns"),
        ({"centers": np.zeros(5000)}, "centers must number"),
        ({"relative": 0.2}, "belongs to 'rulsif'"),
        ({"method": "rulsif", "relative": 1}, "relative"),
        ({"method": "kliep", "penalty": 1}, "takes no penalty"),
        ({"method": "lsif", "penalty": 5}, "Every weight is zero"),
        ({"train": np.zeros(1)}, "train needs at least 2"),
        ({"test": np.array([1, np.inf])}, "Column 1 of test"),
        ({"test": np.zeros((5, 2))}, "test has 2 columns"),
        ({"method": "kmm", "train": np.arange(5000.0)}, "at most 2,000"),
    ],
)
def test_bad_arguments_are_named(options, message, shifted):
    train, test, _ = shifted(30, 30)
    with pytest.raises(MixregError, match=message):
        fit_ratio(**{"train": train, "test": test} | options)
