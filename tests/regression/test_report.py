from html.parser import HTMLParser

import numpy as np
import pytest

from mixreg import MixregError, datasets, mixreg
from mixreg.regression import analysis
from mixreg.regression import analysis as candidates
from mixreg.results import report

NAME, LEVEL = "<b>x</b> & $", "<script>a_b%$</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.titles = [], [], "", []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data
        if self.tags[-1:] == ["h2"] and data.strip():
            self.titles.append(data)


@pytest.fixture(scope="module")
def fit():
    data = datasets.simulate("P", 300).rename(columns={"x": NAME})
    data["g"] = np.resize(["0th", LEVEL], len(data))
    formulas = [f"y ~ `{NAME}` + g", f"y ~ `{NAME}` * g"]
    return mixreg(formulas, data, weights=f"~ `{NAME}`", K=range(1, 4))


@pytest.fixture
def _without_images(monkeypatch):
    monkeypatch.setattr(report, "_image", lambda draw: "")


def test_the_report_is_whole_offline_and_refits_nothing(fit, tmp_path, monkeypatch):
    monkeypatch.delattr(analysis, "search")
    monkeypatch.delattr(candidates, "cross_validate")
    page = Page(fit.report(tmp_path / "fit.html"))
    assert {"Summary", "The fit", "Diagnostics", "Selection", "Oracle inequality"} <= {*page.titles}
    assert len(page.links) == 13
    assert all(link.startswith("data:image/png") for link in page.links)
    assert all(note in page.text for note in fit.notes)
    assert NAME in page.text
    assert LEVEL in page.text
    assert not {"b", "script"} & {*page.tags}


@pytest.mark.usefixtures("_without_images")
def test_the_report_shows_a_given_oracle(fit, tmp_path):
    oracle = fit.oracle(replicates=2)
    assert "Risks by parametric bootstrap" in Page(fit.report(tmp_path / "a.html", oracle)).text
    with pytest.raises(MixregError, match="this fit's oracle"):
        fit.select(K=1).report(tmp_path / "b.html", oracle)
    assert [path.name for path in tmp_path.iterdir()] == ["a.html"]


def test_names_stay_text_in_latex(fit):
    latex = fit.oracle(replicates=0, cv=False).summary().as_latex()
    assert r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} \& \$" in latex


@pytest.mark.usefixtures("_without_images")
def test_one_regression_has_nothing_to_select(tmp_path):
    page = Page(mixreg("y ~ x", datasets.simulate("P", 100), K=1).report(tmp_path / "one.html"))
    assert page.titles == ["Summary", "The fit", "Diagnostics"]


def test_a_missing_folder_is_named(fit, tmp_path):
    with pytest.raises(MixregError, match="Cannot write"):
        fit.report(tmp_path / "absent" / "fit.html")


def test_a_fit_to_a_dask_frame_has_a_report(tmp_path):
    frames = pytest.importorskip("dask.dataframe")
    data = frames.from_pandas(datasets.simulate("P", 30_000), npartitions=2)
    fit = mixreg("y ~ x", data, weights="~ x", K=[1, 2, 3])
    assert "need the data in memory" in Page(fit.report(tmp_path / "fit.html", oracle=True)).text
