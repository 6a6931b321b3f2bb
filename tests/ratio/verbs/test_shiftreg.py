from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import mixreg
from mixreg import MixregError, MixregWarning, datasets, densratio

# Most of these tests are not about the ratio, and take the quickest one.
shiftreg = partial(mixreg.shiftreg, method="ulsif")


def sandwich(x, weights, curvature, resid):
    bread = np.linalg.inv(x.T @ (x * (weights * curvature)[:, None]))
    scores = x * (weights * resid)[:, None]
    return bread @ scores.T @ scores @ bread


def test_least_squares_and_its_sandwich(frames):
    train, test = frames
    fit = shiftreg("y ~ x + z + offset(2 * z)", train, test, flatten=0.5)
    x, y = np.column_stack([np.ones(120), train.x, train.z]), (train.y - 2 * train.z).to_numpy()
    w = fit.weights.to_numpy()
    coef = np.linalg.solve(x.T @ (x * w[:, None]), x.T @ (w * y))
    assert_allclose(fit.params, coef)
    assert_allclose(fit.cov_params(), sandwich(x, w, 1, y - x @ coef) * 120 / 117)
    assert_allclose(fit.resid, y - x @ coef)
    assert_allclose(fit.tidy()["unweighted"], np.linalg.lstsq(x, y)[0])
    assert_allclose(fit.conf_int(0.1)["upper"], fit.params + 1.644854 * fit.bse, rtol=1e-6)
    pd.testing.assert_series_equal(fit.to_statsmodels().bse, fit.bse, check_names=False)
    ratio = densratio(train, test, formula="~ x + z", method="ulsif").weights
    assert np.corrcoef(w**2, ratio)[0, 1] > 0.9999


def test_logistic_regression_and_its_sandwich(frames):
    train, test = frames
    fit = shiftreg("k ~ x + offset(z)", train, test, flatten=1)
    x, y = np.column_stack([np.ones(120), train.x]), (train.k == "yes").to_numpy()
    w, z = fit.weights.to_numpy(), train.z.to_numpy()
    best = minimize(lambda b: w @ (np.logaddexp(0, x @ b + z) - y * (x @ b + z)), [0, 0], tol=1e-10)
    p = expit(x @ best.x + z)
    assert_allclose(fit.params, best.x, atol=1e-5)
    assert_allclose(fit.cov_params(), sandwich(x, w, p * (1 - p), y - p), rtol=1e-3)
    assert_allclose(fit.predict(train), p, atol=1e-5)
    assert ((fit.classify() == "yes") == (p > 0.5)).all()
    assert_allclose(fit.to_statsmodels().params, fit.params, atol=1e-6)
    assert_allclose(fit.to_statsmodels().bse, fit.bse, rtol=1e-3)


def test_weighting_helps_a_wrong_model(shifted_frames):
    train, test = shifted_frames(600, 600)
    fits = [shiftreg("y ~ x", train, test[["x"]], flatten=power) for power in ("auto", 0)]
    tuned, plain = (np.mean((fit.predict(test) - test.y) ** 2) for fit in fits)
    assert tuned < 0.7 * plain
    kernel = shiftreg(
        "y ~ x + offset(z) + offset(-z)", train, test, model="kernel", centers=15, flatten=1
    )
    assert np.mean((kernel.predict(test) - test.y) ** 2) < 0.12
    with pytest.raises(MixregError, match="no coefficients"):
        kernel.tidy()


def test_the_default_comes_close_to_the_best_line_for_the_test_rows(shifted_frames):
    train, test = shifted_frames(1000, 1000)
    fit = mixreg.shiftreg("y ~ x", train, test)
    best = np.polyval(np.polyfit(test.x, test.y, 1), test.x)
    assert np.mean((fit.predict(test) - test.y) ** 2) < 1.05 * np.mean((best - test.y) ** 2)


def test_the_test_response_is_never_read(frames):
    train, test = frames
    fit = shiftreg("y ~ . - k", train, test.assign(y=np.nan), ratio="~ .")
    assert fit.ratio.features == ["x", "z", "g[a]", "g[b]", "g[c]", "k[yes]"]


def test_two_classes_in_any_type_agree(frames):
    train, test = frames
    expected, yes = shiftreg("k ~ x", train, test).predict(), train.k == "yes"
    for formula, k in [
        ("k", yes),
        ("k", yes * 1),
        ("factor(k)", yes + 1),
        ("I(k == 'yes')", train.k),
    ]:
        assert_allclose(shiftreg(f"{formula} ~ x", train.assign(k=k), test).predict(), expected)
    assert shiftreg("k ~ x", train.assign(k=yes), test, family="gaussian").family == "gaussian"


def test_several_classes():
    iris = datasets.load("iris")
    formula = f"{iris.columns[-1]} ~ ."
    fit = shiftreg(formula, iris[::2], iris[1::2], model="kernel", centers=15, flatten=1)
    assert (fit.classify(iris[1::2]) == iris.iloc[1::2, -1]).mean() > 0.9
    assert_allclose(fit.predict(iris).sum(axis=1), 1)
    with pytest.raises(MixregError, match=r"3 classes.*model='kernel'"):
        shiftreg(formula, iris[::2], iris[1::2])


def test_a_ratio_in_any_form(frames):
    train, test = frames[0].sample(frac=1, random_state=1), frames[1]
    ratio = densratio(train.x, test.x, method="ulsif")
    from_arrays, w = densratio(train.x.to_numpy(), test.x, method="ulsif"), ratio.weights
    for given in "~ x", ratio, from_arrays, w, w.sort_index(), w.tolist(), "w":
        fit = shiftreg("y ~ 1", train.assign(w=w), test, ratio=given, flatten=1)
        assert fit.params.item() == pytest.approx(np.average(train.y, weights=w), rel=2e-3)


def test_an_incomplete_row_plays_no_part_in_the_ratio(frames):
    train, test = frames
    holed = train.assign(y=train.y.mask(train.x > 1.5))
    fit = shiftreg("y ~ x", holed, test)
    assert_allclose(fit.params, shiftreg("y ~ x", holed.dropna(), test).params)
    assert (fit.weights.isna() == holed.y.isna()).all()


def test_aliased_columns_are_named_and_dropped(frames):
    train, test = (frame.assign(twice=2 * frame.x, one=1.0) for frame in frames)
    fit = shiftreg("y ~ x + twice + one", train, test, ratio="~ x")
    assert_allclose(fit.params.dropna(), shiftreg("y ~ x", train, test).params)
    assert "twice and one" in fit.notes[0]


def test_a_level_with_one_row_has_no_error(frames):
    train, test = frames
    train.loc[0, "g"] = "rare"
    fit = shiftreg("y ~ x + g", train, test)
    assert fit.bse.isna().tolist() == [name == "g[T.rare]" for name in fit.bse.index]
    assert "g[T.rare]" in fit.notes[0]


def test_separated_classes(frames):
    train, test = frames
    fit = shiftreg("k ~ x", train.assign(k=train.x > 0), test)
    assert (fit.classify() == (train.x > 0)).all()
    assert np.isfinite(fit.params).all()
    assert fit.pvalues.isna().all()
    assert "separated" in fit.notes[0]
    partly = shiftreg("k ~ x + g", train.assign(k=train.k.mask(train.g == "c", "no")), test)
    assert partly.bse.isna().tolist() == [False, False, False, True]


def test_far_origins_and_tiny_units(frames):
    fit = shiftreg("y ~ x", *frames)
    moved = shiftreg("y ~ x", *(f.assign(x=1.7e9 + 900 * f.x, y=1e-8 * f.y) for f in frames))
    assert_allclose(
        moved.tidy().iloc[1, 1:3].astype(float) * 9e10, fit.tidy().iloc[1, 1:3].astype(float)
    )
    with pytest.raises(MixregError, match="scale"):
        moved.to_statsmodels()


def test_a_spline_beyond_its_range_warns_at_prediction(frames):
    fit = shiftreg("y ~ bs(x, df=4)", *frames)
    with pytest.warns(MixregWarning, match="extrapolated"):
        assert np.isfinite(fit.predict({"x": 9}).item())
    assert shiftreg("y ~ cr(x, df=4)", *frames).bse.notna().all()


def test_a_transformed_response_is_no_predictor(frames):
    assert "y" not in shiftreg("scale(y) ~ .", *frames).params


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y - z ~ x", {}, "ambiguous"),
        ("cbind(y, z) ~ x", {}, "one response"),
        ("y ~ y + x", {}, "cannot also be a predictor"),
        ("y ~ 1", {}, "ratio='~ a"),
        ("y ~ 0", {"ratio": "~ x"}, "no term"),
        ("~ x", {}, "such as 'y ~ x'"),
        ("k ~ x", {"family": "gaussian"}, "text or a factor"),
        ("y ~ x", {"family": "binomial"}, "must have 2 classes"),
        ("y ~ x", {"family": "poisson"}, "family must be"),
        ("y ~ x", {"flatten": 2}, "between 0"),
        ("y ~ x", {"bandwidth": 1}, "belongs to model='kernel'"),
        ("y ~ x", {"ratio": [1, 2]}, "ratio must name a column, or have one value"),
        ("y ~ x", {"ratio": "x"}, "ratio must not be negative"),
        ("y ~ x", {"ratio": "~ x + y"}, "response"),
        ("k ~ x + offset(z)", {"model": "kernel"}, "no offset"),
    ],
)
def test_bad_calls_are_explained(formula, options, message, frames):
    with pytest.raises(MixregError, match=message):
        shiftreg(formula, *frames, **options)


@pytest.mark.parametrize("model", ["terms", "kernel"])
def test_a_level_that_only_test_has_is_refused(model, frames):
    with pytest.raises(MixregError, match=r"could not predict test.*'g' has the level 'new'"):
        shiftreg("y ~ x + g", frames[0], frames[1].replace("c", "new"), model=model)


def test_an_empty_test_sample_and_swapped_arguments(frames):
    with pytest.raises(MixregError, match="test has no complete row"):
        shiftreg("y ~ x", frames[0], frames[1][:0], ratio=np.ones(120))
    with pytest.raises(MixregError, match="formula must be text"):
        shiftreg(*frames, "y ~ x")


def test_a_ratio_the_wrong_way_round_is_refused(shifted_frames):
    train, test = shifted_frames(80, 80)
    with pytest.raises(MixregError, match="the wrong way"):
        shiftreg("y ~ x", train, test, ratio=densratio(test.x, train.x))


@pytest.mark.filterwarnings("error")
def test_separation_in_many_columns_under_uneven_weights():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        train = pd.DataFrame(rng.lognormal(size=(60, 8))).add_prefix("x")
        train["k"] = train.x0 - train.x1 + train.x2 > 1
        fit = shiftreg("k ~ .", train, train, ratio=rng.lognormal(0, 3, 60), flatten=0.5)
        assert (fit.classify() == train.k).all()
        assert "separated" in fit.notes[0]


def test_weights_that_rest_on_two_rows_do_not_decide_their_own_power():
    powers = []
    for seed in range(12):
        train = pd.DataFrame(
            np.random.default_rng(seed).standard_normal((100, 6)), columns=list("yabcde")
        )
        weights = np.where(train.index < 2, 50, 0.01)
        powers.append(shiftreg("y ~ .", train, train, ratio=weights).flatten)
    assert np.mean(powers) < 0.25
