"""Tilted weights, survey weights, and means in the test population."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax

from mixreg import MixregError, densratio, load

TERMS = {"formula": "~ x + z + g"}


def coded(frame):
    return pd.get_dummies(frame[["x", "z", "g"]], drop_first=True).to_numpy(float)


@pytest.mark.parametrize("method", ["auto", "logreg"])
def test_exact_calibration_is_entropy_balancing(method, frames):
    train, test = frames
    base = densratio(train, test, **TERMS, method=method, calibrate=False).weights.to_numpy()
    gaps = coded(train) - coded(test).mean(axis=0)
    slopes = minimize(lambda b: np.log(base @ np.exp(gaps @ b)), np.zeros(4), tol=1e-10).x
    ratio = densratio(train, test, **TERMS, method=method, calibrate="exact")
    assert_allclose(ratio.weights, 120 * softmax(np.log(base) + gaps @ slopes), rtol=1e-4)
    assert_allclose(ratio.balance()["after"], 0, atol=1e-6)
    assert_allclose(ratio.predict(train), ratio.weights)


def test_a_named_method_is_tilted_only_if_asked_and_only_beyond_chance(shifted_frames):
    frames, options = shifted_frames(2000, 2000), {"bandwidth": 5, "penalty": 10, **TERMS}
    plain = densratio(*frames, **options).balance()["after"]
    tilted = densratio(*frames, **options, calibrate="auto")
    assert plain["x"] > 0.5
    assert 0.01 < tilted.balance()["after"]["x"] < 0.04
    assert (tilted.balance()["after"].abs() > 1e-3).all()
    assert tilted.divergence("kl") > 0.1


def test_means_out_of_reach_are_refused(frames):
    with pytest.raises(MixregError, match=r"No weights can give.*'x'"):
        densratio(frames[0].x, frames[1].x + 9, calibrate="exact")
    with pytest.raises(MixregError, match="calibrate"):
        densratio(frames[0].x, frames[1].x, calibrate="soft")


@pytest.mark.parametrize("method", ["auto", "ulsif", "logreg"])
def test_survey_weights_change_the_laws(method):
    train, test = (pd.DataFrame({"x": x}) for x in np.random.default_rng(0).normal(size=(2, 1500)))
    # These turn the samples into N(-0.3, 1) and N(0.4, 1).
    train["w"], test["w"] = 900 * np.exp(-0.3 * train.x), np.exp(0.4 * test.x)
    ratio = densratio(train, test, train_weights="w", test_weights=test.w, method=method)
    assert ratio.features == ["x"]
    assert_allclose(ratio.predict([-1, 0, 1]), np.exp([-0.735, -0.035, 0.665]), rtol=0.25)
    assert_allclose(ratio.weights, ratio.predict(train) * train.w / train.w.mean())
    assert ratio.balance()["test_mean"].item() == pytest.approx(np.average(test.x, weights=test.w))
    assert ratio.mean(2 * train.x)["estimate"] == pytest.approx(0.8, abs=0.15)
    assert ratio.test(39).pvalue < 0.05


def test_equal_survey_weights_change_nothing(frames):
    ratio = densratio(*frames, **TERMS, train_weights=[7] * 120, test_weights=np.ones(100))
    assert_allclose(ratio.weights, densratio(*frames, **TERMS).weights, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_weights": [1, -1] * 60}, "not be negative, as in row 1"),
        ({"test_weights": [1, np.nan] * 50}, "test_weights is missing in row 1"),
        ({"train_weights": [1, 2]}, "one value for each"),
        ({"train_weights": [0] * 120}, "fewer than 2 effective rows"),
        ({"train_weights": "k"}, "be numbers"),
        ({"train_weights": [1] * 120, "method": "kliep"}, "Survey weights need"),
    ],
)
def test_bad_survey_weights_are_named(options, message, frames):
    with pytest.raises(MixregError, match=message):
        densratio(*frames, **TERMS, **options)


def test_the_interval_of_a_mean_covers():
    """x moves from N(0, 1) to N(0.6, 1), and y is x + x²/2 and noise."""
    found = []
    for seed in range(150):
        x, new, noise = np.random.default_rng(seed).standard_normal((3, 200))
        found.append(densratio(x, new + 0.6, centers=5, bandwidth=1).mean(x + x**2 / 2 + noise))
    found = pd.DataFrame(found)
    assert 0.9 <= ((found.conf_low < 1.28) & (found.conf_high > 1.28)).mean() <= 0.99
    assert found.std_error.mean() == pytest.approx(found.estimate.std(), rel=0.15)


def test_the_mean_of_a_feature_has_the_test_samples_error(shifted_frames):
    train, test = shifted_frames(1000, 200)
    found = densratio(train, test, **TERMS).mean("x")
    assert found["estimate"] == pytest.approx(test.x.mean(), abs=0.003)
    assert found["std_error"] == pytest.approx(test.x.sem(), rel=0.03)


def test_values_in_any_form(frames, tmp_path):
    train, test = frames
    ratio = densratio(train, test, **TERMS)
    expected = ratio.mean("y")
    assert expected["weighted"] == pytest.approx(np.average(train.y, weights=ratio.weights))
    for values in train.y, train.y[::-1], train.y.tolist():
        assert_allclose(ratio.mean(values), expected)
    assert_allclose(ratio.mean(["z", "y"]).loc["y"], expected)
    assert_allclose(ratio.mean(1e9 + train.y)["std_error"], expected["std_error"], rtol=1e-5)
    assert np.isfinite(ratio.mean(train.y.mask(train.index < 9))).all()
    assert 0.5 < ratio.mean(train.k == "yes")["estimate"] < 0.8
    saved = load(ratio.save(tmp_path / "ratio"))
    assert_allclose(saved.mean(train.y), expected)
    for result, values, message in (ratio, "k", "be numbers"), (saved, "y", "Pass the values"):
        with pytest.raises(MixregError, match=message):
            result.mean(values)
