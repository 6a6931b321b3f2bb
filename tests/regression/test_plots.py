import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

from mixreg import MixregError, datasets, mixreg
from mixreg.mixture.inference import goodness
from mixreg.results.figures import colour

matplotlib.use("agg")

KINDS = (
    "data weights density coefficients qq residuals rootogram iterations starts criteria slope jump"
)


def frame(n=400):
    rng = np.random.default_rng(1)
    x, z = rng.uniform(-2, 2, n), rng.normal(50, 10, n)
    upper = rng.random(n) < 1 / (1 + np.exp(-1.5 * x))
    line = np.where(upper, 5 + x, -1 - x)
    columns = {
        "y": line + rng.normal(0, 0.3, n),
        "tilted": line + 0.2 * z + rng.normal(0, 0.3, n),
        "visits": rng.poisson(z / 50 * np.where(upper, 20, 2)),
        "g": rng.choice(["<i>g</i>", "a_b%$", r"z$\nope$"], n),
        "dose": rng.integers(1, 5, n),
        "w": rng.integers(0, 4, n),
    }
    return pd.DataFrame({"x": x, "z": z} | columns)


DATA = frame()
CALLS = {
    "covariates": {"formula": "tilted ~ x + z + g", "weights": "~ x + g", "K": 2},
    "collection": {"formula": ["y + tilted ~ x", "y + tilted ~ x + z"], "K": range(1, 4)},
    "student": {"formula": "y ~ bs(x, df=4) + C(dose)", "family": "student", "K": 2},
    "poisson": {"formula": "visits ~ offset(log(z))", "family": "poisson", "K": 2},
    "one": {"formula": "y ~ g", "K": 1, "case_weights": "w"},
    "no covariate": {"formula": "y ~ 1", "start": (DATA["y"] > 2).to_numpy()},
    "groups": {
        "formula": "cbind(Deaths, Total - Deaths) ~ 1",
        "data": datasets.load("betablocker"),
        "family": "binomial",
        "groups": "Center",
        "shared": "~ Treatment",
        "K": [1, 2, 3, 30],
    },
}


def drawn(fit, kind, **options):
    return fit.plot(kind, ax=Figure().subplots(), **options)


def points(ax):
    return next(c for c in ax.collections if isinstance(c, PathCollection))


@pytest.fixture(scope="module")
def fit():
    return mixreg("y ~ x", DATA, weights="~ x", K=range(1, 7))


@pytest.mark.parametrize("name", CALLS)
def test_every_kind_draws_for_every_sort_of_fit(name):
    fit = mixreg(**{"data": DATA} | CALLS[name])
    kinds = KINDS.split() + ["responses"] * (len(fit.responses) > 1)
    figure = Figure(figsize=(16, 12))
    for kind, ax in zip(kinds, figure.subplots(4, 4).flat, strict=False):
        assert fit.plot(kind, ax=ax) is ax
        assert ax.get_title("left")
        assert ax.has_data() or ax.texts
        ax.set_axis_off()  # ticks take most of the time
    figure.savefig(io.BytesIO(), dpi=20)


def test_the_default_panel_leaves_the_settings_alone(fit):
    from matplotlib import pyplot

    before = dict(matplotlib.rcParams)
    figure = fit.plot()
    titles = [ax.get_title("left") for ax in figure.axes]
    pyplot.close(figure)
    assert titles == ["Data and components", "Mixing weights", "Criteria", "Normal QQ"]
    assert dict(matplotlib.rcParams) == before


def test_points_have_their_components_colour_and_lines_fade_with_weight(fit):
    ax = drawn(fit, "data")
    order = np.argsort(points(ax).get_offsets()[:, 0])
    expected = [to_rgb(colour(k - 1)) for k in fit.labels[DATA["x"].argsort()].astype(int)]
    assert points(ax).get_facecolors()[order, :3] == pytest.approx(np.array(expected))
    last = [c for c in ax.collections if isinstance(c, LineCollection)][-1]
    middles = np.array([piece.mean(axis=0) for piece in last.get_segments()])
    weights = fit.mixing_weights({"x": middles[:, 0]})[2].to_numpy()
    assert last.get_colors()[:, 3] ** 2 == pytest.approx(weights, abs=1e-3)
    assert middles[:, 1] == pytest.approx(5 + middles[:, 0], abs=0.2)


def test_other_covariates_are_taken_out_of_the_points():
    fit = mixreg("tilted ~ x + z", DATA, weights="~ x", K=2)
    x, y = points(drawn(fit, "data", at={"z": 0})).get_offsets().T
    assert np.minimum(abs(y - 5 - x), abs(y + 1 + x)).max() < 1.3


def test_counts_are_rescaled_to_the_held_exposure():
    fit = mixreg("visits ~ x + offset(log(z))", DATA, family="poisson", K=2)
    y = points(drawn(fit, "data", at={"z": 1})).get_offsets()[:, 1]
    assert sorted(y) == pytest.approx(sorted(DATA["visits"] / DATA["z"]))


def test_the_bands_are_the_quantiles_at_the_held_values():
    fit = mixreg("tilted ~ x + g", DATA, weights="~ x + z", K=2)
    ax = drawn(fit, "density", at={"z": 40, "g": "a_b%$"})
    outer = next(c for c in ax.collections if c.get_label() == "90%").get_segments()
    held = pd.DataFrame({"x": outer[0][:, 0], "z": 40, "g": "a_b%$"})
    expected = fit.quantile(held, [0.05, 0.95])
    assert np.c_[outer[0][:, 1], outer[1][:, 1]] == pytest.approx(expected.to_numpy())


def test_rows_in_groups_keep_their_covariates():
    data = DATA.assign(id=np.random.default_rng(0).integers(40, size=len(DATA)))
    shown = points(drawn(mixreg("y ~ x", data, groups="id", K=2), "data")).get_offsets()
    assert sorted(map(tuple, shown)) == sorted(zip(data["x"], data["y"], strict=True))


def test_the_qq_plot_shows_the_quantile_residuals(fit):
    assert drawn(fit, "qq").lines[-1].get_ydata() == pytest.approx(np.sort(fit.quantile_resid))


def test_the_qq_band_is_that_of_order_statistics():
    band = goodness.normal_qq(np.zeros(50))
    assert band.upper[-1] == pytest.approx(stats.norm.ppf(0.975 ** (1 / 50)))


def test_case_weights_count_as_repeated_rows():
    repeated = DATA.loc[DATA.index.repeat(DATA["w"])]
    fits = mixreg("y ~ x", DATA, K=1, case_weights="w"), mixreg("y ~ x", repeated, K=1)
    weighted, plain = (drawn(fit, "qq").lines[-1].get_ydata() for fit in fits)
    assert weighted == pytest.approx(plain)


def test_many_rows_are_thinned_but_an_outlier_still_shows():
    data = frame(30_000)
    data.loc[77, "y"] = 1e3
    ax = drawn(mixreg("y ~ x", data, K=1), "data")
    assert len(points(ax).get_offsets()) < 5000
    assert [line.get_xdata().tolist() for line in ax.lines] == [[data["x"][77]]]
    assert ax.get_ylim()[1] < 30


def test_the_selection_plots_show_the_selection(fit):
    table = fit.selection.table
    bic = next(line for line in drawn(fit, "criteria").lines if line.get_label() == "BIC")
    assert bic.get_ydata() == pytest.approx((table["bic"] - table["bic"].min()).to_numpy() / 2)
    dimensions, edges, _ = drawn(fit, "jump").patches[0].get_data()
    for dimension, kappa in zip(dimensions, np.sqrt(edges[1:] * edges[:-1]), strict=True):
        assert table["n_params"][(kappa * table["n_params"] - table["llf"]).idxmin()] == dimension


def test_names_and_levels_are_never_mathematics():
    fit = mixreg("`$y^$` ~ g", DATA.rename(columns={"y": "$y^$"}), weights="~ g", K=2)
    for kind in ("data", "coefficients"):
        figure = drawn(fit, kind).figure
        figure.savefig(io.BytesIO(), dpi=20)
        assert any(r"\$\nope\$" in text.get_text() for text in figure.findobj(Text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "nope"}, "x must be one of 'x'"),
        ({"response": "nope"}, "response= must name"),
        ({"at": {"x": 1}}, "name in at"),
        ({"at": 3}, "at must be a dict"),
        ({"colour": "red"}, "option must be one of"),
    ],
)
def test_bad_options_are_named(fit, options, message):
    with pytest.raises(MixregError, match=message):
        drawn(fit, "data", **options)
