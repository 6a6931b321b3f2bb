"""The default stack, on the kinds of column that real tables have."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from mixreg import MixregError, MixregWarning, datasets, densratio, load


def people(n, seed, age=40.0):
    rng = np.random.default_rng(seed)
    columns = {"age": rng.normal(age, 10, n), "income": rng.lognormal(10, 1, n)}
    return pd.DataFrame(columns | {"z": rng.standard_normal(n)})


def selected(chance, n=1000):
    train, pool = people(n, 0), people(30 * n, 1)
    test = pool[np.random.default_rng(2).random(len(pool)) < chance(pool)][:n]
    return train, test, np.asarray(chance(train) / np.mean(chance(train)))


def error(weights, truth):
    return np.mean((weights - truth) ** 2) / truth.var()


def mean_age(frame, ratio):
    return np.average(frame.age, weights=ratio.weights)


CHANCES = {
    "skewed": lambda f: expit(np.log(f.income) - 11),
    "threshold": lambda f: np.where(f.age > 44, 1, 0.2),
    "interaction": lambda f: 0.05 + 0.95 * expit(f.z * (f.age - 40) / 4),
}


@pytest.mark.parametrize("shape", CHANCES)
def test_the_stack_recovers_each_shape(shape):
    train, test, truth = selected(CHANCES[shape])
    ratio = densratio(train, test)
    assert error(ratio.weights, truth) < 0.2
    assert ratio.weights.mean() == pytest.approx(1)
    assert_allclose(ratio.predict(train), ratio.weights)
    assert "clearly better" in ratio.verdict
    assert ratio.models["power"].sum() > 0.8


def test_a_few_rows_can_show_a_threshold():
    mixes = datasets.load("ethanol")["Equivalence"]
    train, test = mixes[::2], mixes[1::2][mixes < 0.9]
    assert densratio(train, test).weights[train > 0.9].mean() < 0.15


def test_one_law_gives_constant_weights():
    ratio = densratio(people(500, 0), people(500, 1))
    assert_allclose(ratio.weights, 1)
    assert "no better" in ratio.verdict


def test_leaving_rows_out_does_not_look_like_poor_overlap():
    for seed in range(10):
        ratio = densratio(*np.random.default_rng(seed).permutation(80).reshape(2, 40))
        assert not ratio.notes


def test_a_small_poor_group_is_matched_whatever_the_seed():
    """A tenth of the controls resemble the treated, whose true effect is 1,800."""

    def workers(n, poor, seed):
        rng = np.random.default_rng(seed)
        is_poor = rng.random(n) < poor
        earnings = rng.gamma(2, np.where(is_poor, 2000, 9000)) * (rng.random(n) > 0.6 * is_poor)
        columns = {"age": rng.normal(36 - 10 * is_poor, 7), "earnings": earnings}
        columns |= {"married": rng.random(n) < 0.85 - 0.65 * is_poor}
        return pd.DataFrame(columns), 3000 + 0.8 * earnings + rng.normal(0, 500, n)

    (controls, before), (treated, after) = workers(2000, 0.1, 0), workers(200, 1, 1)
    ratios = [densratio(controls, treated, seed=seed) for seed in range(3)]
    effects = [after.mean() + 1800 - np.average(before, weights=each.weights) for each in ratios]
    assert_allclose(effects, 1800, atol=400)
    assert np.ptp(effects) < 100
    assert {each.verdict for each in ratios} == {
        "The weights are clearly better than constant ones, and no gap in the means is over 0.1 sd."
    }
    blurred = densratio(controls, treated, bandwidth=4, penalty=1)
    assert blurred.gain > 2 * blurred.gain_se
    assert "fall short: a gap of" in blurred.verdict


def test_quitting_smoking_adds_the_weight_that_regression_finds():
    nhefs = datasets.load("nhefs")
    means = [
        densratio(group, nhefs, formula="~ . - qsmk - wt82_71").mean("wt82_71")["estimate"]
        for _, group in nhefs.groupby("qsmk")
    ]
    known = pd.get_dummies(nhefs.dropna(), drop_first=True).assign(one=1, old=lambda f: f.age**2)
    y = known.pop("wt82_71")
    assert means[1] - means[0] == pytest.approx(np.linalg.lstsq(known * 1.0, y)[0][0], abs=0.4)


def test_an_unrelated_factor_does_not_hide_a_shift():
    rng = np.random.default_rng(0)
    train, test = (
        frame.assign(code=np.char.add("c", rng.integers(200, size=1500).astype(str)))
        for frame in (people(1500, 0), people(1500, 1, 45))
    )
    ratio = densratio(train, test)
    assert mean_age(train, ratio) == pytest.approx(test.age.mean(), abs=0.5)
    assert ratio.ess > 1000
    assert len(ratio.drivers()) == 4
    assert str(ratio.summary()).count("code[") <= 2


@pytest.mark.parametrize("in_train", [0, 0.05])
def test_test_rows_with_gaps_stay_in_the_target(in_train):
    train, test = people(1000, 0), people(1000, 1, 44)
    train.loc[train.index < 1000 * in_train, "income"] = np.nan
    test.loc[(test.age > 48) & (test.z < 0.8), "income"] = np.nan
    ratio = densratio(train, test)
    assert ratio.nobs == (1000, 1000)
    assert mean_age(train, ratio) == pytest.approx(test.age.mean(), abs=1)
    assert np.isfinite(ratio.predict(test)).all()


def test_a_training_row_with_a_gap_has_a_weight(frames):
    train, test = frames
    train.loc[3, "x"], train.loc[5, "g"] = np.nan, None
    for terms in "x + g", "ns(x, 2) + z:g":
        assert np.isfinite(densratio(train, test, formula=f"~ {terms}").weights).all()


def test_a_stuck_column_is_no_success():
    train, test = people(500, 0), people(500, 1).assign(age=40.0)
    with pytest.warns(MixregWarning, match="do not overlap"):
        assert "fall short" in densratio(train, test).verdict


def test_a_flag_that_tells_the_samples_apart_leaves_sound_weights():
    for seed in range(6):
        train, test = people(100, seed).assign(ill=0), people(302, seed + 10).assign(ill=1)
        with pytest.warns(MixregWarning, match="do not overlap.*'ill'"):
            assert densratio(train, test).weights.mean() == pytest.approx(1)


def test_weights_that_rest_on_a_few_rows_are_no_success():
    train, test = people(200, 0), people(200, 1)
    ratio = densratio(train.assign(ill=train.index < 3), test.assign(ill=True))
    assert "worth only" in ratio.verdict


def test_single_precision_is_no_shift():
    train, test = (people(300, seed).assign(c=0.1, k=np.arange(300) % 3 / 10) for seed in (0, 1))
    assert_allclose(densratio(train, test.astype("float32")).weights, 1)


def test_a_new_level_spares_the_other_rows(frames):
    ratio, new = densratio(*frames, formula="~ x + g"), frames[1].copy()
    new.loc[4, "g"] = "new"
    with pytest.raises(MixregError, match=r"'new'.*unseen='nan'"):
        ratio.predict(new)
    expected = ratio.predict(frames[1]).mask(new.index == 4)
    pd.testing.assert_series_equal(ratio.predict(new, unseen="nan"), expected)


@pytest.mark.parametrize(
    "option", [{"bandwidth": "auto"}, {"penalty": "auto"}, {"centers": 100}, {"clip": "values"}]
)
def test_a_setting_of_ulsif_asks_for_it_alone(option, frames):
    pair = [frame[["x", "z"]] for frame in frames]
    assert_array_equal(densratio(*pair, **option).weights, densratio(*pair, method="ulsif").weights)


def test_the_settings_of_a_stack_are_those_of_its_ulsif(frames):
    ratio = densratio(*frames, formula="~ x + z", method="auto", bandwidth=2, centers=9)
    assert (ratio.method, ratio.bandwidth, len(ratio.coef)) == ("auto", 2, 9)
    assert ratio.path().shape[1] == 9
    assert ratio.bounds().index.item() == ratio.penalty


def test_units_and_threads_do_not_matter():
    train, test, _ = selected(CHANCES["threshold"], 3100)
    other = [frame.assign(age=1e6 + frame.age * 365) for frame in (train, test)]
    weights = densratio(train, test, n_jobs=1).weights
    assert_array_equal(densratio(train, test, n_jobs=2).weights, weights)
    assert_allclose(densratio(*other).weights, weights, rtol=1e-4)


class TestClassifiers:
    def test_a_logistic_regression_gives_its_odds(self):
        train, test = people(1000, 0), people(500, 1, 47)
        classifier = LogisticRegression()
        ratio = densratio(train, test, method=classifier)
        assert error(ratio.weights, np.exp(0.07 * (train.age - 43.5))) < 0.1
        assert error(ratio.predict(train), ratio.weights) < 0.02
        assert not hasattr(classifier, "coef_")

    def test_one_that_memorises_its_rows_is_cross_fitted(self):
        ratio = densratio(people(300, 0), people(300, 1), method=KNeighborsClassifier(1))
        assert 0.7 < ratio.weights.min() <= ratio.weights.max() < 1.4

    def test_the_seed_reaches_a_random_one(self, frames):
        first, second = (
            densratio(frames[0].x, frames[1].x + 1, method=RandomForestClassifier(2)) for _ in "ab"
        )
        assert first.weights.equals(second.weights)
        assert first.weights.std() > 0

    def test_a_file_keeps_the_weights_only(self, frames, tmp_path):
        ratio = densratio(frames[0].x, frames[1].x, method=LogisticRegression())
        copy = load(ratio.save(tmp_path / "ratio"))
        assert copy.weights.equals(ratio.weights)
        assert str(copy.summary()) == str(ratio.summary())
        with pytest.raises(MixregError, match="holds no classifier"):
            copy.predict([0.0])

    @pytest.mark.parametrize("method", [LinearSVC(), LogisticRegression])
    def test_what_cannot_give_chances_is_refused(self, method, frames):
        with pytest.raises(MixregError, match="needs fit and predict_proba"):
            densratio(frames[0].x, frames[1].x, method=method)
