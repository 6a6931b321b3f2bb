"""densreg against the laws that its data were drawn from."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from mixreg import densratio, densreg
from mixreg.density.average import Sharpening
from mixreg.density.calibration import sharpening_of
from mixreg.density.scores import Forecasts


def test_a_wave_with_a_changing_spread(wave, wave_fit):
    test, law = wave(3000, 1)
    score = wave_fit.score(test)
    assert score.log_loss + law.logpdf(test.y).mean() < 0.16
    assert score.coverage == pytest.approx(0.9, abs=0.035)
    assert np.std(wave_fit.predict(test) - law.mean()) < 0.15
    assert wave_fit.score().log_loss == pytest.approx(score.log_loss, abs=0.12)


@pytest.mark.parametrize("factor", [0.6, 1.7])
def test_sharpening_mends_spreads_that_are_wrong(wave_fit, factor):
    fit, members = wave_fit.fitted, wave_fit.fitted.average.members
    components = replace(members.components, sigma=factor * members.components.sigma)
    wrong = replace(
        fit.average, members=members._replace(components=components), sharpening=Sharpening()
    )
    shares, cells = fit.ensemble.unseen_shares(slice(None)), np.zeros_like(fit.judges.y)
    rounds = np.arange(len(shares)) % len(fit.ensemble.held) // 5
    mended = replace(wrong, sharpening=sharpening_of(wrong, fit.judges, cells, shares, rounds))
    before, after = (
        Forecasts.of(each, fit.judges, shares).mean_scores(0.9) for each in (wrong, mended)
    )
    assert after[0] < before[0] - 0.03
    assert abs(after[2] - 0.89) < 0.025 < abs(before[2] - 0.89)


def test_the_covariates_that_matter_come_first(wave_fit):
    rises = wave_fit.importance()["rise"]
    assert list(rises.index[:2]) == ["x", "z"]
    assert rises["z"] > 0.12 > 0.03 > rises[["noise", "g"]].abs().max()


def test_two_lines_give_two_modes(two_lines):
    fit, test = densreg("y ~ x", two_lines(500)), two_lines(2000, seed=2)
    upper = special.expit(1.5 * test.x)
    truth = upper * stats.norm.pdf(test.y, 3 + 2 * test.x, 0.4)
    truth += (1 - upper) * stats.norm.pdf(test.y, -1 - test.x, 0.4)
    assert (np.log(truth) - fit.logpdf(test)).mean() < 0.05
    pieces = fit.hdr({"x": [0.0]}, level=0.9).to_numpy()
    assert pieces == pytest.approx(np.array([[-1.66, -0.34], [2.34, 3.66]]), abs=0.3)


def test_an_interaction_with_no_main_effect_among_thirty_covariates():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((900, 30))).add_prefix("x")
    data["y"] = 2 * np.sign(data.x3 * data.x17) + rng.standard_normal(900) / 2
    fit = densreg("y ~ .", data[:500])
    assert np.std(fit.predict(data[500:]) - data.y[500:]) < 1.1
    assert set(fit.importance().index[:2]) == {"x3", "x17"}


@pytest.mark.parametrize(("n", "d"), [(25, 3), (200, 5), (30, 60)])
def test_a_linear_truth_costs_little(n, d):
    rng = np.random.default_rng(n)
    data = pd.DataFrame(rng.standard_normal((n + 2000, d))).add_prefix("x")
    data["y"] = data.x0 + rng.standard_normal(len(data))
    score = densreg("y ~ .", data[:n]).score(data[n:])
    assert score.log_loss < stats.norm.entropy() + {25: 0.25, 200: 0.06, 30: 0.5}[n]
    assert score.coverage > 0.8


LAWS = {
    "student": lambda mean: stats.t(3, mean),
    "poisson": lambda mean: stats.poisson(3 * np.exp(mean)),
    "negbin": lambda mean: stats.nbinom(2, 2 / (2 + 3 * np.exp(mean))),
    "gamma": lambda mean: stats.gamma(4, scale=np.exp(mean)),
    "lognormal": lambda mean: stats.lognorm(0.5, scale=np.exp(mean)),
    "binomial": lambda mean: stats.binom(6, special.expit(mean)),
}


@pytest.mark.parametrize("family", LAWS)
def test_each_family(family):
    rng = np.random.default_rng(0)
    law = LAWS[family](np.abs(x := rng.uniform(-2, 2, 1400)) - 1)
    data = pd.DataFrame({"x": x, "y": law.rvs(1400, rng)})
    formula = "cbind(y, 6 - y) ~ x" if family == "binomial" else "y ~ x"
    fit, is_count = (
        densreg(formula, data[:400], family=family),
        family in ("poisson", "negbin", "binomial"),
    )
    truth = (law.logpmf if is_count else law.logpdf)(data.y)
    assert (truth - fit.logpdf(data))[400:].mean() < 0.04
    means = fit.predict(data) * (6 if family == "binomial" else 1)
    assert np.abs(means - law.mean()).mean() < 0.15 * law.std().mean()
    assert fit.simulate(data).mean() == pytest.approx(means.mean(), abs=0.12 * law.std().mean())
    assert 0.86 < fit.score(data[400:]).coverage < (0.99 if is_count else 0.94)
    assert "linear model" in str(fit.summary())
    far = fit.interval({"x": [1e9, -50], "y": [0, 0]}).to_numpy()
    assert np.abs(far).max() < (1e11 if family == "student" else 100 * data.y.max())


def test_an_offset_is_no_covariate():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.random(200), "years": rng.uniform(1, 20, 200)})
    data["y"] = rng.poisson(data.years * np.exp(data.x))
    fit = densreg("y ~ x + offset(log(years))", data, family="poisson")
    means = fit.predict({"x": [0.5, 0.5], "years": [1, 1000]})
    assert means.to_numpy() == pytest.approx(np.exp(0.5) * np.array([1, 1000]), rel=0.06)


def test_a_vector_response(pair, pair_fit):
    test, logs = pair(2000, 1)
    assert (logs - pair_fit.logpdf(test)).mean() < 0.1
    draws = pair_fit.simulate(pd.DataFrame({"x": [-0.5] * 2000 + [0.5] * 2000}))
    correlations = [half.corr().iloc[0, 1] for half in (draws[:2000], draws[2000:])]
    assert correlations == pytest.approx([-0.9, 0.9], abs=0.1)
    assert pair_fit.score(test)[["coverage: u", "coverage: v"]].tolist() == pytest.approx(
        [0.9] * 2, abs=0.04
    )


def test_a_heap_of_zeros_keeps_its_share_and_the_rest_its_spread():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": rng.random(800), "y": (rng.random(800) < 0.3) * rng.normal(10, 2, 800)}
    )
    quantiles = densreg("y ~ x", data).quantile({"x": [0.5]}, [0.35, 0.85, 0.97]).to_numpy()[0]
    assert quantiles == pytest.approx([0, 10, 12.56], abs=0.6)


def test_far_from_the_data_it_is_unsure_and_sane(wave_fit):
    rows = pd.DataFrame({"x": [0, 4, 20, 1e6, -1e300], "z": 0, "noise": 0, "g": "a"})
    assert wave_fit.predict(rows).abs().max() < 12
    widths = wave_fit.interval(rows).diff(axis=1)["upper"]
    assert (np.diff(widths) > 0).all()
    assert widths[2] > 5 * widths[0]
    assert np.isfinite(wave_fit.logpdf(rows.assign(y=1e7))).all()


def test_a_line_is_followed_a_little_beyond_the_data():
    x = np.linspace(0, 10, 60)
    y = 2 * x + np.random.default_rng(0).normal(0, 0.2, 60)
    assert densreg("y ~ x", {"x": x, "y": y}).predict({"x": [12]})[0] == pytest.approx(24, abs=0.5)


def test_groups_are_held_out_whole():
    # x names the group, so rows of a known group are easy, and those of a new one are not.
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat(np.arange(12), 20))
    y = rng.standard_normal(12)[group] + rng.normal(0, 0.05, 240)
    data = pd.DataFrame({"x": rng.random(12)[group], "y": y, "id": group})
    assert densreg("y ~ x", data).score().log_loss < 0
    assert densreg("y ~ x", data, groups="id").score().log_loss > 1


def test_importance_weights_shift_the_population():
    # The weights favour a hidden class, whose responses are 3 higher.
    rng = np.random.default_rng(0)
    x, hidden = rng.random(600), rng.random(600) < 0.5
    data = pd.DataFrame(
        {"x": x, "y": x + 3 * hidden + rng.normal(0, 0.5, 600), "w": 10 + 80 * hidden}
    )
    fit = densreg("y ~ x", data, importance_weights="w")
    assert fit.cdf({"x": [0.5], "y": [2]})[0] == pytest.approx(0.1, abs=0.04)
    assert fit.nobs == 600


def test_a_density_ratio_gives_the_law_for_the_shifted_population():
    # The formula lacks z, so the law of y given x moves with it.
    rng = np.random.default_rng(0)
    train, test = (
        pd.DataFrame(rng.normal([0, at], 1, (800, 2)), columns=["x", "z"]) for at in (0, 0.7)
    )
    ratio = densratio(train, test)
    fit = densreg("y ~ x", train.assign(y=train.x + 2 * train.z), importance_weights=ratio)
    assert (fit.predict(test) - test.x).mean() == pytest.approx(1.4, abs=0.3)


def test_case_weights_are_repeated_rows(wave):
    data, test = wave(100)[0].assign(times=np.arange(100) % 4), wave(500, 1)[0]
    counted = densreg("y ~ x", data, case_weights="times")
    repeated = densreg("y ~ x", data.loc[data.index.repeat(data.times)])
    assert counted.nobs == repeated.nobs == 150
    assert np.std(counted.predict(test) - repeated.predict(test)) < 0.2
    assert counted.score(test).crps == pytest.approx(repeated.score(test).crps, rel=0.1)
