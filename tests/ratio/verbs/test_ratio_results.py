"""Plots, reports and files of the three verbs' results."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from mixreg import MixregError, densratio, load, outliers, shiftreg
from mixreg.ratio.estimators.methods import METHODS

MARKUP = "<i>g</i> a_b%$^$"
SAVED = Path(__file__).parents[2] / "fixtures/format_1/ratio"


def copies(result, folder, **options):
    return load(result.save(folder / "result"), **options), pickle.loads(pickle.dumps(result))


@pytest.mark.parametrize("method", METHODS)
def test_a_ratio_is_saved_and_drawn_whatever_its_method(method, frames, tmp_path):
    train, test = frames[0].rename(index="r{}".format), frames[1]
    ratio = densratio(train, test, formula="~ scale(x) + g", method=method, centers=12)
    for copy in copies(ratio, tmp_path):
        pd.testing.assert_series_equal(copy.weights, ratio.weights, check_exact=True)
        assert str(copy.summary()) == str(ratio.summary())
        assert method == "kmm" or copy.predict(test).equals(ratio.predict(test))
    for kind in "ratio", "tuning":
        assert ratio.plot(kind, ax=Figure().subplots()).has_data()


def test_every_result_is_saved(verb, frames, tmp_path):
    result = verb(*frames, "ns(x, 3) + g")
    for copy in copies(result, tmp_path):
        assert str(copy.summary()) == str(result.summary())
        if verb.__name__ != "_outliers":
            assert copy.predict(frames[1]).equals(result.predict(frames[1]))
        else:
            assert copy.pvalues.equals(result.pvalues)


def test_the_callers_function_is_passed_again(frames, tmp_path):
    def cube(x):
        return x**3

    fit = shiftreg("k ~ cube(x)", *frames)
    with pytest.raises(MixregError, match="cube"):
        load(fit.save(tmp_path / "fit"))
    assert (
        load(tmp_path / "fit", {"cube": cube}).classify(frames[1]).equals(fit.classify(frames[1]))
    )


def test_files_of_format_1_open():
    expected = pd.read_csv(SAVED / "expected.csv")
    for name in expected.columns.drop(["x", "g"]):
        result = load(SAVED / f"{name}.mixreg")
        values = result.scores if name == "outliers" else result.predict(expected)
        assert_allclose(values, expected[name], rtol=1e-7)
        assert str(result.summary())


def test_reports_are_offline_and_keep_text_as_text(verb, frames, tmp_path):
    if verb.__name__ == "_kernel":
        frames = [frame.assign(y=frame.g) for frame in frames]
    result = verb(
        *(f.replace("a", MARKUP).rename(columns={"x": MARKUP}) for f in frames), f"`{MARKUP}` + g"
    )
    page = result.report(tmp_path / "report.html").read_text()
    assert page.count('src="data:image/png') >= 4
    assert not re.search("<i>|https?://", page)
    assert "&lt;i&gt;g" in page
    assert "&lt;i&gt;g" in result.summary().as_html()
    assert r"a\_b\%\$" in result.summary().as_latex()
    assert len(repr(result)) < 100


def test_the_ratio_is_drawn_as_a_curve_or_a_surface(frames):
    ratio = densratio(*frames, formula="~ x", method="lsif", centers=10)
    grid, values = ratio.plot("ratio").lines[0].get_data()
    assert_allclose(values, ratio.predict(grid))
    assert all(ax.has_data() for ax in ratio.plot(["path", "bounds", "test"]).axes)
    ratio = densratio(*frames, formula="~ x + z")
    assert ratio.plot("ratio").collections[0].get_array().shape == (70, 70)
    assert ratio.plot("ratio", x="z").get_xlabel() == "z"
    with pytest.raises(MixregError, match="x must be one of"):
        ratio.plot("ratio", x="w")


def test_the_fit_is_drawn_beside_the_unweighted_one(frames):
    fit = shiftreg("y ~ x", *frames, flatten=1)
    weighted, plain = (line.get_data() for line in fit.plot("fit").lines)
    assert_allclose(weighted[1], fit.predict({"x": weighted[0]}))
    assert_allclose(plain[1], np.polyval(np.polyfit(frames[0].x, frames[0].y, 1), plain[0]))
    assert shiftreg("k ~ x + g", *frames).plot("fit").get_title("left") == "Calibration"


def test_flagged_rows_are_marked(frames):
    found = outliers(frames[0].x, [0.0, 50.0, -0.3])
    marks = {line.get_label(): line.get_xdata() for line in found.plot("features", fdr=0.05).lines}
    assert marks["flagged"].tolist() == [50.0]
