"""The per-row answers of a fit, against the mixture written out by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from mixreg import MixregError, datasets, mixreg


@pytest.fixture(scope="module")
def fit(two_lines):
    return mixreg("y ~ x", two_lines(), weights="~ x", K=2)


@pytest.fixture
def new():
    return pd.DataFrame({"x": [-1.4, np.nan, 0.2, 30], "y": [0.3, 1, 3, np.nan]}, list("abac"))


def by_hand(fit, x):
    params, design = fit.params, np.column_stack([np.ones(len(x)), x])
    upper = special.expit(design @ params["weights"].to_numpy())
    laws = stats.norm(
        design @ params["mean"].to_numpy().reshape(2, 2).T, params["sigma"].to_numpy()
    )
    return np.column_stack([1 - upper, upper]), laws


def test_answers_follow_the_parameters_and_keep_the_index(fit, new):
    weights, laws = by_hand(fit, new["x"])
    joint = weights * laws.pdf(new[["y"]])
    expected = {
        "predict": (weights * laws.mean()).sum(axis=1),
        "mixing_weights": weights,
        "logpdf": np.log(joint.sum(axis=1)),
        "posterior": joint / joint.sum(axis=1, keepdims=True),
        "cdf": (weights * laws.cdf(new[["y"]])).sum(axis=1),
    }
    for method, values in expected.items():
        answer = getattr(fit, method)(new)
        assert answer.index.equals(new.index)
        assert_allclose(answer, values, atol=1e-10)


def test_quantiles_invert_the_cdf(fit, new):
    levels = [0.001, 0.3, 0.5, 0.975]
    quantiles = fit.quantile(new, q=levels)
    assert quantiles.columns.tolist() == levels
    for level in levels:
        assert_allclose(
            fit.cdf(new.assign(y=quantiles[level].array)), [level, np.nan, level, level], atol=1e-9
        )
    assert (fit.interval(new, level=0.95)["upper"] > quantiles[0.975]).sum() == 3


def test_a_region_has_a_piece_per_branch(fit, new):
    region = fit.hdr(new, level=0.9)
    assert region.index.tolist() == ["a", "b", "a", "a", "c"]
    assert region.loc["b"].isna().all()
    pieces = region.iloc[2:4].assign(x=0.2)
    ends = [pieces.rename(columns={end: "y"}) for end in ("lower", "upper")]
    assert 0.9 < (fit.cdf(ends[1]) - fit.cdf(ends[0])).sum() < 0.91
    assert np.ptp(fit.logpdf(pd.concat(ends))) < 0.05
    assert pieces["upper"].iloc[0] < fit.predict({"x": 0.2}).item() < pieces["lower"].iloc[1]


def test_simulation_follows_the_fit_and_its_seed(fit):
    new = pd.DataFrame({"x": np.linspace(-2, 2, 20_000)})
    drawn = fit.simulate(new, seed=3)
    assert stats.kstest(fit.cdf(new.assign(y=drawn)), "uniform").pvalue > 0.001
    assert drawn.equals(fit.simulate(new, seed=3))
    assert not drawn.equals(fit.simulate(new, seed=4))


def test_residuals_and_augment(fit, lines):
    assert_allclose(fit.resid, lines["y"] - fit.fittedvalues)
    assert_allclose(fit.quantile_resid, stats.norm.ppf(fit.cdf()))
    assert fit.logpdf().sum() == pytest.approx(fit.llf)
    table = fit.augment()
    assert table.columns.tolist() == [
        "y",
        "x",
        ".fitted",
        ".resid",
        ".quantile_resid",
        ".label",
        ".posterior_1",
        ".posterior_2",
    ]
    assert_allclose(table[["x", "y"]], lines[["x", "y"]])
    assert fit.augment(lines[["x", "g"]]).columns.tolist() == ["x", "g", ".fitted"]
    assert fit.icl == pytest.approx(fit.bic - 2 * np.log(fit.posterior().max(axis=1)).sum())


def test_a_vector_response_has_marginal_quantiles(lines):
    fit = mixreg("y + z ~ x", lines, K=1)
    assert fit.predict().columns.tolist() == fit.simulate().columns.tolist() == ["y", "z"]
    spread = fit.params["sigma"].xs("z", level="response").item()
    assert_allclose(
        fit.quantile(q=0.9, response="z")[0.9], stats.norm.ppf(0.9, fit.predict()["z"], spread)
    )
    with pytest.raises(MixregError, match="response= must name one of"):
        fit.interval()


@pytest.fixture(scope="module")
def trials():
    formula = "cbind(Deaths, Total - Deaths) ~ 1"
    data = datasets.load("betablocker")
    return mixreg(formula, data, K=3, family="binomial", groups="Center", shared="~ Treatment")


def test_a_binomial_needs_trials_only_for_counts(trials):
    arm = {"Treatment": ["Treated"]}
    chance = trials.predict(arm).item()
    assert 0.05 < chance < 0.12
    for new in (arm | {"Total": [1000]}, arm | {"Total": [1000], "Deaths": [np.nan]}):
        lower, upper = trials.interval(new).iloc[0]
        assert lower < 1000 * chance < upper
    with pytest.raises(MixregError, match="trials needs the columns"):
        trials.interval(arm)


def test_the_rows_of_a_group_share_their_component(trials):
    data = datasets.load("betablocker")
    assert (trials.labels.groupby(data["Center"]).nunique() == 1).all()
    shuffled = data.sample(frac=1, random_state=0)
    assert_allclose(trials.posterior(shuffled).sort_index(), trials.posterior())
    centres = pd.DataFrame({"Center": np.arange(400) % 200, "Total": 1e5, "Treatment": "Control"})
    drawn = trials.simulate(centres).to_numpy()
    assert np.corrcoef(drawn[:200], drawn[200:])[0, 1] > 0.99


def test_a_two_level_factor_is_a_binomial_response(lines):
    named = lines.assign(side=lines["truth"].map({1: "lower", 2: "upper"}))
    fit = mixreg("side ~ x", named, K=1, family="binomial")
    assert fit.responses == ["side[upper]"]
    assert fit.llf == mixreg("factor(side) ~ x", named, K=1, family="binomial").llf
    assert fit.llf == pytest.approx(mixreg("I(truth - 1) ~ x", lines, K=1, family="binomial").llf)
