import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from mixreg import MixregError, MixregWarning, datasets, densratio, mixreg
from mixreg.ratio.estimators.methods import METHODS

TRAIN, TEST = [0, 0.5, 1, 1.5, 2], [1, 1.3, 1.8, 2.2]


def truth(x):
    return norm.pdf(x, 0.5, 0.7) / norm.pdf(x)


@pytest.mark.parametrize(
    ("clip", "expected"),
    [("coefficients", [1.237804, 1.307709, 0.930318]), ("none", [1.186808, 1.290652, 0.928215])],
)
def test_reference_values(clip, expected):
    no = datasets.load("ethanol")["NO"]
    options = {"bandwidth": 1, "penalty": 0.1, "centers": no[:44], "scale": False}
    ratio = densratio(no[44:], no[:44], clip=clip, **options)
    assert_allclose(ratio.predict([1, 2, 3]), expected, atol=1e-6)
    assert ratio.weights.index.equals(no.index[44:])


def test_reference_score_coefficients_and_path():
    options = {"bandwidth": 0.5, "scale": False}
    clipped = densratio(TRAIN, TEST, penalty=0.01, clip="coefficients", **options)
    assert clipped.tuning["score"].item() == pytest.approx(16.647911, abs=1e-6)
    free = densratio(TRAIN, TEST, penalty=0.01, clip="none", **options)
    assert_allclose(free.coef, [0.270784, 1.334681, -1.033915, 2.482321], atol=1e-6)
    lsif = densratio(TRAIN, TEST, method="lsif", penalty=0.1, **options)
    assert_allclose(
        lsif.path().index, [0.659925, 0.628651, 0.195169, 0.172693, 0.075816, 0], atol=1e-6
    )
    assert_allclose(lsif.path(0.1).iloc[0], [0, 1.092383, 0, 1.170635], atol=1e-6)


@pytest.mark.parametrize("clip", ["coefficients", "none"])
def test_the_score_equals_refits(clip):
    options = {"bandwidth": 0.5, "penalty": 0.01, "scale": False, "clip": clip, "centers": TEST}
    losses = []
    for i in range(4):
        at = densratio(np.delete(TRAIN, i), np.delete(TEST, i), **options).predict(
            [TRAIN[i], TEST[i]]
        )
        losses.append(at[0] ** 2 / 2 - at[1])
    assert densratio(TRAIN, TEST, **options).tuning["score"].item() == pytest.approx(
        np.mean(losses)
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_recovers_the_ratio(method, shifted_frames):
    train, test = shifted_frames(700, 700)
    ratio = densratio(train.x, test.x, method=method, centers=15)
    assert np.mean((ratio.weights - truth(train.x)) ** 2) < 0.3 * truth(train.x).var()
    assert "p_test /" in str(ratio.summary())
    assert ratio.tuning["chosen"].sum() == 1
    assert abs(ratio.balance()["after"].item()) < 0.2 < ratio.balance()["before"].item()
    assert ratio.divergence() > 0.05 < ratio.divergence("kl")


def test_the_coefficients_give_the_ratio(frames):
    train, test = (frame[["x", "z"]] for frame in frames)
    ratio = densratio(train, test, scale=False)
    squares = ((train.to_numpy()[:, None] - ratio.centers.to_numpy()) ** 2).sum(axis=2)
    values = ratio.intercept + np.exp(-squares / (2 * ratio.bandwidth**2)) @ ratio.coef
    assert_allclose(ratio.weights, values.clip(min=0), atol=1e-8)
    assert ratio.ess == pytest.approx(ratio.weights.sum() ** 2 / (ratio.weights**2).sum())
    bounds = ratio.bounds([0.01, 1])
    assert (bounds["distance"] <= bounds[["norm_bound", "bridge_bound"]].min(axis=1)).all()


@pytest.mark.parametrize(
    "change", [lambda x: x * 1e-8, lambda x: x * 1e3, lambda x: 1.7e9 + 900 * x]
)
def test_units_do_not_matter(change, frames):
    plain = [frame[["x", "z"]] for frame in frames]
    changed = [frame.assign(x=change(frame.x), z=frame.z * 1e4) for frame in plain]
    assert_allclose(densratio(*changed).weights, densratio(*plain).weights, atol=1e-6)


def test_sorted_rows_of_unequal_samples(shifted_frames):
    train, test = (frame.x for frame in shifted_frames(100, 1000))
    weights = densratio(train.sort_values(), test.sort_values()).weights
    assert weights.mean() == pytest.approx(1, abs=0.1)
    fixed = densratio(train.sort_values(), test.sort_values(), centers=test[:30]).weights
    assert fixed.corr(densratio(train, test, centers=test[:30]).weights) > 0.95


def test_one_law_gives_flat_weights_and_a_test_that_keeps_its_level():
    found = []
    for seed in range(40):
        train, test = np.split(np.random.default_rng(seed).standard_normal(240), [40])
        ratio = densratio(train, test, centers=10)
        found.append([ratio.weights.var(), ratio.divergence(), ratio.test(39).pvalue <= 0.1])
    assert (np.mean(found, axis=0) < [0.06, 0.05, 0.2]).all()


def test_the_test_finds_a_shift(frames):
    assert densratio(frames[0].x, frames[1].x).test(199).pvalue < 0.02


def test_fifty_columns_are_compared_with_constant_weights():
    errors = []
    for seed in range(6):
        train, test = np.random.default_rng(seed).standard_normal((2, 200, 50))
        test[:, 0] = 0.5 + 0.7 * test[:, 0]
        ratio = densratio(train, test)
        errors.append([np.mean((w - truth(train[:, 0])) ** 2) for w in (ratio.weights, 1)])
    assert np.divide(*np.mean(errors, axis=0)) < 0.7
    assert "gain over constant weights" in str(ratio.summary())
    assert "the 12 most changed" in " ".join(str(ratio.summary()).split())


def test_disjoint_supports_and_a_row_number_are_named(frames):
    train, test = (frame[["x", "z"]] for frame in frames)
    with pytest.warns(MixregWarning, match="do not overlap.*'id'") as caught:
        ratio = densratio(train.assign(id=range(120)), test.assign(id=range(120, 220)))
    assert caught[0].filename == __file__
    assert "do not overlap" in ratio.notes[0]


def test_a_factor_gives_the_ratio_of_its_shares():
    ratio = densratio(
        list("a" * 600 + "b" * 300 + "c" * 100), list("a" * 300 + "b" * 400 + "c" * 300)
    )
    assert_allclose(ratio.predict(["a", "b", "c"]), [0.5, 4 / 3, 3], rtol=0.15)


@pytest.mark.parametrize("levels", ["ab", "abc"])
def test_a_level_that_only_test_has_is_named(levels):
    with pytest.warns(MixregWarning, match=r"x = 'new' \(10% of its rows\)"):
        densratio(list(levels[1:]) * 45, list(levels[1:] * 90)[:90] + ["new"] * 10)


def test_columns_are_matched_by_name(frames):
    train, test = (frame[["x", "z", "g"]] for frame in frames)
    ratio = densratio(train, test)
    assert_allclose(densratio(train, test[["g", "z", "x"]]).weights, ratio.weights)
    assert_allclose(ratio.predict(frames[0].iloc[:, ::-1]), ratio.weights)
    assert_allclose(densratio(*frames, formula="~ . - y - k").weights, ratio.weights)
    with pytest.raises(MixregError, match=r"train has 'z', which test lacks. Did you mean 'Z'"):
        densratio(train, test.rename(columns={"z": "Z"}))
    with pytest.raises(MixregError, match="test has 'y' and 'k', which train lacks"):
        densratio(train, frames[1])


def test_series_lists_and_arrays_agree(frames):
    train, test = frames
    weights = densratio(train[["x"]], test[["x"]]).weights
    for pair in [
        (train.x, test.x.rename("after")),
        (train.x.tolist(), tuple(test.x)),
        (train.x.to_numpy()[:, None], test[["x"]]),
        (train.x.set_axis([f"r{i}" for i in range(120)]).rename(None), test.x.array),
    ]:
        assert_allclose(densratio(*pair).weights, weights)


def test_one_new_row_in_any_form(frames):
    train, test = (frame[["x", "z"]] for frame in frames)
    ratio = densratio(train, test)
    row = train.iloc[7]
    for new in row, row[::-1], row.to_dict(), [row.to_dict()], row.to_numpy(), [row.tolist()]:
        assert ratio.predict(new).item() == pytest.approx(ratio.weights[7])
    assert ratio.predict(train.iloc[:0]).empty
    assert densratio(train.x, test.x).predict(0.5).item() > 1
    named = densratio(train.to_numpy(), test.to_numpy(), formula="~ x2 + x1")
    assert_allclose(named.predict(train.to_numpy()), ratio.weights, atol=1e-8)
    with pytest.raises(MixregError, match="must be a data frame with the columns z and x"):
        densratio(train, test, formula="~ z + x").predict(train.to_numpy())


def test_a_named_series_beside_a_frame_and_a_row_of_numbered_columns(frames):
    train, test = frames
    expected = densratio(train.x, test.x).weights
    assert_allclose(densratio(train, test.x, formula="~ x").weights, expected)
    assert_allclose(densratio(train.x, test, formula="~ x").weights, expected)
    numbered = [frame[["x", "z"]].set_axis([0, 1], axis=1) for frame in frames]
    ratio = densratio(*numbered)
    assert ratio.predict(numbered[0].iloc[3]).item() == pytest.approx(ratio.weights[3])


def test_centres_can_be_used_again(frames):
    ratio = densratio(*frames, formula="~ x + g", bandwidth=1, centers=10)
    again = densratio(*frames, formula="~ x + g", bandwidth=1, centers=ratio.centers)
    assert_allclose(again.weights, ratio.weights, atol=1e-8)


def test_masked_values_are_missing(frames):
    train = np.ma.masked_greater(frames[0].x.to_numpy(), 1.5)
    assert (densratio(train, frames[1].x, method="ulsif").weights.isna() == train.mask).all()


def test_editing_the_inputs_or_outputs_does_not_reach_the_result():
    train, test = np.random.default_rng(0).standard_normal((2, 50, 2))
    ratio = densratio(train, test)
    before, weights = str(densratio(train, test).summary()), ratio.weights
    train[:], weights[:] = 0, 0
    assert str(ratio.summary()) == before
    with pytest.raises(AttributeError):
        ratio.seed = 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "uLSIF"}, "Did you mean 'ulsif'"),
        ({"bandwidth": -1}, "bandwidth must be"),
        ({"penalty": "cv"}, "penalty must be"),
        ({"centers": 0}, "centers must be"),
        ({"centers": None}, "centers must be"),
        ({"centers": [1.0, np.nan]}, "centers has missing"),
        ({"centers": np.zeros((3, 2))}, "centers has 2 columns"),
        ({"relative": 0.2}, "belongs to 'rulsif'"),
        ({"scale": "FALSE"}, "scale must be"),
        ({"seed": 1.5}, "seed must be"),
        ({"formula": "y ~ x"}, "no response"),
        ({"formula": "x"}, "such as '~ x'"),
        ({"formula": "~ 1"}, "no features"),
        ({"formula": "~ X"}, "Did you mean 'x'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(MixregError, match=message):
        densratio(TRAIN, TEST, **options)


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ([1.0], "train needs at least 2"),
        ([], "In train"),
        (None, "train must be a data frame"),
        ("train.csv", "read_csv"),
        ([[1, 2], [3]], "differ in length"),
        (np.ones((4, 2, 2)), r"shape \(4, 2, 2\)"),
        (np.ones((5, 3)), "test has 1 column, but needs 3"),
        ([1, np.inf, 2], "In train: Column 'x' is infinite"),
        (list("abab"), "numbers in test but text in train"),
    ],
)
def test_bad_samples_are_named(train, message):
    with pytest.raises(MixregError, match=message):
        densratio(train, TEST)


def test_limits():
    with pytest.raises(MixregError, match="at most 2,000 training rows"):
        densratio(np.arange(2001.0), TEST, method="kmm")
    with pytest.raises(MixregError, match="from 1 to 2,000"):
        densratio(TRAIN, np.arange(3000.0), centers=3000)
    with pytest.raises(MixregError, match="5,001 features"):
        densratio(np.ones((3, 5001)), np.ones((3, 5001)))
    codes = pd.Series([f"c{i % 1500}" for i in range(3000)], name="zip")
    with pytest.raises(MixregError, match="1,500 levels of column 'zip'"):
        densratio(codes, codes)
    with pytest.raises(MixregError, match="cannot predict"):
        densratio(TRAIN, TEST, method="kmm").predict([1.0])


@pytest.mark.parametrize("as_arrays", [False, True])
def test_mixreg_takes_the_ratio_as_importance_weights(as_arrays, frames):
    train, test = frames[0].sample(frac=1, random_state=0), frames[1]
    train.loc[5, "x"] = np.nan
    ratio = densratio(train.x.to_numpy() if as_arrays else train.x, test.x)
    fit = mixreg("y ~ x", train, K=1, importance_weights=ratio)
    known = train.assign(w=ratio.weights.to_numpy()).dropna()
    slope, intercept = np.polyfit(known.x, known.y, 1, w=np.sqrt(known.w))
    assert_allclose(fit.params.iloc[:2], [intercept, slope], rtol=1e-6)
    assert "sandwich" in str(fit.summary())
