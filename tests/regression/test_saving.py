import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from mixreg import MixregError, datasets, load, mixreg


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.mixreg"


def assert_same(loaded, fit, new):
    assert str(loaded.summary()) == str(fit.summary())
    assert_frame_equal(loaded.selection.table, fit.selection.table)
    assert_frame_equal(loaded.augment(), fit.augment(), check_freq=False)
    assert_frame_equal(loaded.augment(new), fit.augment(new), check_exact=True)


def test_a_loaded_fit_is_the_same(lines, path):
    lines.loc[3, "z"] = np.nan
    knots, power = np.array([-1.0, 1.0]), 2  # noqa: F841
    formula = (
        "y ~ poly(x, power) + scale(z):relevel(g, 'b') + bs(z, knots=knots) + ns(x, 3) + C(x > 0)"
    )
    fit = mixreg(
        [formula, "y ~ 1"], lines, weights="~ center(x)", K=[1, 2, 3], criterion="cv"
    ).select(formula=formula, K=2)
    for loaded in (load(fit.save(path)), pickle.loads(pickle.dumps(fit))):
        assert_same(loaded, fit, lines[5:9])
        assert loaded.select(K=1).llf == fit.select(K=1).llf
        assert loaded.modes["llf"].equals(fit.modes["llf"])


@pytest.mark.parametrize(
    ("name", "formula", "arguments"),
    [
        ("iris", "Petal.Width + Sepal.Width ~ 1", {"covariance": "VEV", "family": "student"}),
        (
            "patent",
            "Patents ~ offset(lgRD)",
            {"family": "poisson", "case_weights": np.resize([1, 2], 70)},
        ),
        (
            "betablocker",
            "cbind(Deaths, Total - Deaths) ~ 1",
            {
                "family": "binomial",
                "groups": "Center",
                "shared": "~ Treatment",
                "cluster": "Center",
            },
        ),
    ],
)
def test_every_kind_of_model(name, formula, arguments, path):
    data = datasets.load(name)
    fit = mixreg(formula, data, K=2, **arguments)
    assert_same(load(fit.save(path)), fit, data[:4])


DAYS = pd.date_range("2020-01-01", periods=300, name="day")
INDEXES = {
    "text": DAYS.astype(str),
    "dates": DAYS,
    "python dates": pd.Index(DAYS.date),
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "periods": DAYS.to_period("D"),
    "levels": pd.MultiIndex.from_product([list("abc"), range(100)], names=["site", None]),
    "factor": pd.CategoricalIndex(list("ab") * 150),
    "intervals": pd.interval_range(0, 300),
    "mixed": pd.Index([1, "a", None] * 100),
    "nullable": pd.Index([1, None] * 150, dtype="Int64"),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_the_index_survives(lines, kind, path):
    loaded = load(mixreg("y ~ x", lines.set_axis(INDEXES[kind]), K=1).save(path))
    found, expected = loaded.resid.index, INDEXES[kind]
    assert found.equals(expected)
    assert (found.dtype, found.names) == (expected.dtype, expected.names)


def test_the_callers_functions_are_passed_again(lines, path):
    def bend(x):
        return np.maximum(x, 0)

    fit = mixreg("y ~ bend(x)", lines, K=1)
    with pytest.raises(MixregError, match=r"functions=\{'bend': bend\}"):
        load(fit.save(path))
    assert_same(load(path, functions={"bend": bend}), fit, lines[:3])


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["result.json"] = change(members["result.json"].decode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "source",
    [
        "open('notes.txt')",
        "np.load(col0x78_)",
        "I(col0x78_.to_csv())",
        "I((col0x78_).shape)",
        "I([v for v in c(1)])",
        "scale(col0x78_, _state=1)",
    ],
)
def test_formulas_outside_the_allow_list_are_not_loaded(lines, path, source):
    mixreg("y ~ x", lines, K=1).save(path)
    rewritten(
        path, lambda text: text.replace('"source": "col0x78_"', f'"source": {json.dumps(source)}')
    )
    with pytest.raises(MixregError, match="A saved formula cannot use"):
        load(path)


def test_what_could_not_be_loaded_is_not_saved_and_the_old_file_stays(lines, path):
    old = mixreg("y ~ x", lines, K=1).save(path).read_bytes()
    with pytest.raises(MixregError, match=r"x\.clip"):
        mixreg("y ~ x.clip(0)", lines, K=1).save(path)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(MixregError, match="Cannot write"):
        load(path).save(path.parent / "absent" / "fit")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-40]), "cut short"),
        (lambda path: path.write_bytes(b""), "not a saved"),
        (lambda path: path.write_bytes(pickle.dumps([1])), "not a saved"),
        (lambda path: path.unlink(), "Cannot read"),
        (
            lambda path: rewritten(path, lambda text: text.replace('"control"', '"Popen"')),
            "damaged",
        ),
        (
            lambda path: rewritten(path, lambda text: text.replace('format": 2', 'format": 99')),
            "newer mixreg",
        ),
    ],
)
def test_files_that_cannot_be_opened(lines, path, spoil, message):
    spoil(mixreg("y ~ x", lines, K=1).save(path))
    with pytest.raises(MixregError, match=message):
        load(path)


FORMAT_1 = Path(__file__).parents[1] / "fixtures/format_1"


@pytest.mark.parametrize(
    "name", ["gaussian", "student", "poisson", "binomial", "dask", "oracle", "study"]
)
def test_files_of_format_1_open_whole(name):
    result, expected = (
        load(FORMAT_1 / f"{name}.mixreg"),
        json.loads((FORMAT_1 / "expected.json").read_text())[name],
    )
    assert str(result.summary())
    if "newdata" in expected:
        assert_allclose(result.logpdf(expected["newdata"]), expected["logpdf"], rtol=1e-9)
        assert_allclose(result.bse, np.array(expected["bse"], float), rtol=1e-5)
    table = result.selection.table if "newdata" in expected else result.table
    assert_allclose(table.select_dtypes("number")[expected["column"]], expected["values"])
