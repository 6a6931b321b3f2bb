"""The answers agree with each other, and the result does what every result does."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import integrate, stats

import mixreg
from mixreg import MixregError, densreg
from mixreg.density.merging import MOST_COMPONENTS, merged
from mixreg.results import archive

ROW = {"x": 0.3, "z": 1.0, "noise": 0.0, "g": "b"}


def test_all_answers_come_from_one_law(wave_fit):
    ys = np.linspace(-25, 25, 5001)
    grid = pd.DataFrame(ROW | {"y": ys})
    density, cdf, row = np.exp(wave_fit.logpdf(grid)), wave_fit.cdf(grid).to_numpy(), grid[:1]
    assert integrate.cumulative_trapezoid(density, ys, initial=0) == pytest.approx(cdf, abs=2e-4)
    assert np.trapezoid(ys * density, ys) == pytest.approx(wave_fit.predict(row)[0], abs=2e-3)
    for ends in (wave_fit.interval(row, 0.8), wave_fit.hdr(row, 0.8)):
        masses = wave_fit.cdf(pd.DataFrame(ROW | {"y": ends.to_numpy().ravel()})).to_numpy()
        assert (masses[1::2] - masses[::2]).sum() == pytest.approx(0.8, abs=1e-6)
    assert stats.kstest(wave_fit.simulate(grid), lambda y: np.interp(y, ys, cdf)).pvalue > 0.01
    seen = pd.DataFrame(ROW | {"y": np.linspace(0, 2.5, 50)})
    crps = np.mean([np.trapezoid((cdf - (ys >= y)) ** 2, ys) for y in seen.y])
    assert wave_fit.score(seen).crps == pytest.approx(crps, rel=0.01)


def test_the_joint_density_has_the_marginals(pair_fit):
    us, vs = np.meshgrid(np.linspace(-7, 0.5, 76), np.linspace(-700, 700, 101))
    joint = np.exp(pair_fit.logpdf({"x": np.full(us.size, 0.4), "u": us.ravel(), "v": vs.ravel()}))
    mass = np.trapezoid(np.trapezoid(joint.to_numpy().reshape(us.shape), dx=0.1), dx=14)
    assert mass == pytest.approx(
        pair_fit.cdf({"x": [0.4], "u": [0.5], "v": [0]}, response="u")[0], abs=0.003
    )
    with pytest.raises(MixregError, match="response="):
        pair_fit.interval()


@pytest.mark.parametrize("gap", [0, 30])
def test_merging_keeps_the_law(gap):
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.full(1500, 0.1), 4).T
    centres = rng.standard_normal((1500, 4)) + gap * (np.arange(1500) % 2)[:, None]
    scales = rng.lognormal(0, 0.4, (1500, 4))
    few = merged(weights, centres, scales, np.ones((1, 1)), scales)
    ys = np.linspace(-6, gap + 6, 80)[:, None, None]
    exact, near = (
        (w * stats.norm.cdf(ys, c, s)).sum(axis=1)
        for w, c, s in [(weights, centres, scales), few[:3]]
    )
    assert few.shape[1] == MOST_COMPONENTS
    assert near == pytest.approx(exact, abs=0.004)
    assert (few[0] * few[1]).sum(axis=0) == pytest.approx((weights * centres).sum(axis=0), abs=1e-6)


def test_a_row_has_one_answer_whatever_its_company(wave, wave_fit):
    test = wave(300, 1)[0].set_axis([f"r{at}" for at in range(300)])
    test.loc["r5", "x"] = np.nan
    together = wave_fit.quantile(test, [0.1, 0.9])
    assert together.loc["r5"].isna().all()
    pd.testing.assert_frame_equal(wave_fit.quantile(test[200:201], [0.1, 0.9]), together[200:201])
    assert wave_fit.predict(test[:0]).empty
    with pytest.raises(MixregError, match="no complete row"):
        wave_fit.score(test[5:6])


def test_new_data_may_be_a_dask_frame(wave, wave_fit):
    test = wave(60, 1)[0]
    lazy = pytest.importorskip("dask.dataframe").from_pandas(test, 2)
    pd.testing.assert_frame_equal(wave_fit.interval(lazy).compute(), wave_fit.interval(test))
    pd.testing.assert_series_equal(wave_fit.score(lazy), wave_fit.score(test))


def test_one_fit_whatever_the_threads_the_order_and_the_units(wave):
    data, test = wave(120)[0], wave(50, 1)[0]
    logs = densreg("y ~ x + z", data, n_jobs=1).logpdf(test)
    assert densreg("y ~ x + z", data[::-1], n_jobs=2).logpdf(test).equals(logs)

    def rescaled(frame):
        return frame.assign(x=1e9 + 2.54e6 * frame.x, y=1e-20 * frame.y)

    other = densreg("y ~ x + z", rescaled(data)).logpdf(rescaled(test)) + np.log(1e-20)
    assert (other - logs).abs().mean() < 0.02


AWKWARD = {
    "no covariate": lambda d: ("y ~ 1", d),
    "factors alone": lambda d: ("y ~ g", d.assign(g=d.g.mask(d.index == 0, "rare"))),
    "five rows": lambda d: ("y ~ x", d[:5]),
    "an exact line": lambda d: ("y ~ x + z", d.assign(y=2 * d.x + 1)),
    "copies and constants": lambda d: ("y ~ 0 + .", d.assign(x2=d.x, one=1.0)),
    "one response apart": lambda d: ("y ~ x", d.assign(y=1.0 * (d.index == 3))),
    "a wild row": lambda d: (
        "y ~ x",
        d.assign(x=d.x.mask(d.index == 1, 1e9), y=d.y.mask(d.index == 2, 1e9)),
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data(wave, name):
    formula, data = AWKWARD[name](wave(60)[0])
    fit = densreg(formula, data)
    interval = fit.interval(data, 0.9)
    assert data.y.between(interval.lower, interval.upper).mean() > 0.75
    assert np.isfinite(fit.score()).all()
    assert "nan" not in str(fit.summary())
    pyplot.close(fit.plot("density").figure)


@pytest.mark.parametrize(
    ("formula", "rows", "arguments", "message"),
    [
        ("y ~ x", 4, {}, "needs 5 rows"),
        ("I(0 * y) ~ x", 30, {}, "is constant"),
        (["y ~ x", "y ~ z"], 30, {}, "one string"),
        ("y ~ s(x)", 30, {}, "finds curves"),
        ("Surv(exp(y), z > 0) ~ x", 30, {"family": "lognormal"}, "no Surv"),
        ("y ~ x", 30, {"groups": np.ones(30)}, "one group"),
        ("y ~ x", 30, {"groups": np.arange(30) > 0}, "one group"),
        ("y ~ x", 30, {"importance_weights": 1e3 ** np.arange(30)}, "worth 1.0 rows"),
        ("y ~ x", 30, {"family": "poisson"}, "whole numbers"),
        ("I(y * (y > 0)) ~ x", 30, {"family": "gamma"}, "use mixreg's inflate"),
    ],
)
def test_refusals(wave, formula, rows, arguments, message):
    with pytest.raises(MixregError, match=message):
        densreg(formula, wave(rows)[0], **arguments)


def test_a_saved_fit_answers_the_same(wave, wave_fit, pair_fit, tmp_path):
    for fit in (wave_fit, pair_fit):
        loaded = mixreg.load(fit.save(tmp_path / "fit.mixreg"))
        assert loaded.logpdf().equals(fit.logpdf())
        assert str(loaded.summary()) == str(fit.summary())
        assert loaded.members.equals(fit.members)


@pytest.mark.parametrize(
    ("part", "name", "change"),
    [
        ("members", "K", lambda sizes: sizes + 1),
        ("members", "shares", lambda shares: -shares),
        ("basis", "products", lambda pairs: pairs + 99),
        ("components", "coef", lambda coef: coef[..., 1:]),
        ("sharpening", "stretch", lambda _: 0.0),
    ],
)
def test_a_spoilt_file_is_refused(wave_fit, tmp_path, part, name, change):
    state = wave_fit.to_state()
    state[part][name] = change(state[part][name])
    archive.write(tmp_path / "fit.mixreg", "densreg", state)
    with pytest.raises(MixregError, match="damaged"):
        mixreg.load(tmp_path / "fit.mixreg")


def test_summary_plots_and_report(wave_fit, tmp_path):
    text = str(wave_fit.summary())
    assert "is clearly better than a linear model" in " ".join(text.split())
    assert f"{wave_fit.score().log_loss:.3f}" in text
    assert wave_fit.members["share"].sum() == pytest.approx(1)
    figure = wave_fit.plot(at={"z": 1})
    titles = [ax.get_title("left") for ax in figure.axes]
    assert titles == ["Conditional density", "Calibration", "Intervals", "Importance"]
    assert figure.axes[0].get_xlabel() == "x"
    levels, covered = figure.axes[1].lines[1].get_data()
    assert covered == pytest.approx(levels, abs=0.07)
    pyplot.close(figure)
    assert wave_fit.report(tmp_path / "fit.html").read_text().count("<img") == 4


def test_the_progress_bar(wave, capsys):
    densreg("y ~ x", wave(40)[0], progress=True)
    assert "densreg" in capsys.readouterr().err
