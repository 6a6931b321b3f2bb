"""Data in other containers than a plain pandas frame give the same fit."""

import datetime
import decimal
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError, mixreg
from mixreg.formula import lazy
from mixreg.formula.columns import as_frame, identities, per_row

LONG_IDS = [None] + [2**60 + at % 50 for at in range(299)]


def assert_same_fit(formula, data, clean):
    fit, plain = (mixreg(formula, each, K=1) for each in (data, clean))
    assert fit.tidy()["term"].tolist() == plain.tidy()["term"].tolist()
    assert_allclose(fit.tidy()["estimate"], plain.tidy()["estimate"])
    assert_allclose(fit.predict(data), plain.predict(clean))


CONTAINERS = {
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "dict": dict,
    "dict of polars": lambda columns: {name: pl.Series(v) for name, v in columns.items()},
    "records": lambda columns: pl.DataFrame(columns).to_dicts(),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_long_ids_beside_a_gap_stay_distinct(lines, kind):
    data = CONTAINERS[kind]({"y": lines["y"].tolist(), "id": LONG_IDS})
    assert_same_fit("y ~ factor(id)", data, lines.assign(id=pd.array(LONG_IDS, "Int64")))
    assert mixreg("y ~ factor(id)", data, K=1).n_params == 51
    assert len(set(identities(per_row(as_frame(data), "id", "groups"), "groups")[1:])) == 50


@pytest.mark.parametrize("container", [list, pl.Series, pa.array])
def test_long_ids_given_as_values_stay_distinct(lines, container):
    codes = identities(per_row(lines, container(LONG_IDS), "groups"), "groups")
    assert_array_equal(pd.factorize(codes)[0], [-1, *np.arange(299) % 50])


def test_long_ids_that_floats_have_merged_are_refused():
    with pytest.raises(MixregError, match="neighbouring ones become one"):
        identities(pd.Series(LONG_IDS), "groups")


def test_groups_whose_ids_floats_have_merged_are_refused(lines):
    with pytest.raises(MixregError, match="groups holds IDs as floats"):
        mixreg("y ~ x", lines, groups=2.0**60 + np.arange(300) // 6, K=1)


def test_a_short_id_is_known_among_long_ones(lines):
    data = lines.assign(id=np.where(lines["x"] > 0, 2**60, 7))
    assert_allclose(
        mixreg("y ~ factor(id)", data, K=1).predict({"id": 7}), data.query("id == 7")["y"].mean()
    )


def test_polars_factors_are_sorted_unless_they_are_enums(lines):
    data = lines.sort_values("g", ascending=False)
    frame = pl.from_pandas(data)
    assert_same_fit("y ~ g", frame.cast({"g": pl.Categorical}), data)
    order = pd.CategoricalDtype(["b", "unused", "c", "a"], ordered=True)
    enum = frame.cast({"g": pl.Enum(list(order.categories))})
    assert_same_fit("y ~ g + I(g > 'c'):x + as.numeric(g):z", enum, data.astype({"g": order}))


DAY = datetime.datetime(2020, 1, 1)
POLARS_KINDS = {
    "UInt8": lambda k: k,
    "Int128": lambda k: k,
    "Float32": lambda k: k / 2,
    "Boolean": lambda k: k > 3,
    "String": lambda k: "abcdefg"[k],
    "Decimal": decimal.Decimal,
    "Date": lambda k: DAY.date() + datetime.timedelta(k),
    "Datetime": lambda k: DAY + datetime.timedelta(hours=k),
    "Duration": datetime.timedelta,
}


@pytest.mark.parametrize("kind", POLARS_KINDS)
def test_polars_types_with_a_gap(lines, kind):
    values = [None] + [POLARS_KINDS[kind](at % 7) for at in range(299)]
    frame = pl.DataFrame({"y": lines["y"], "v": pl.Series(values, dtype=getattr(pl, kind))})
    assert_same_fit("y ~ v", frame, lines.assign(v=pd.Series(values, dtype=object)))


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import polars as pl
from mixreg.formula.columns import Schema, as_frame
frame = pl.DataFrame({"g": ["b", None, "a"], "k": [1, 2, None]})
frame = frame.with_columns(f=pl.col("g").cast(pl.Categorical), day=pl.date(2020, 1, "k"))
print(Schema.learn(as_frame(frame), ["g", "f"])[0].levels, as_frame(frame)["day"].count())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "{'g': ['a', 'b'], 'f': ['a', 'b']} 2", done.stderr


@pytest.mark.parametrize("index", ["x", "g", ["g", "x"]])
def test_a_level_of_the_index_is_a_column(lines, index):
    assert_same_fit("y ~ g * x + I(x^2)", lines.set_index(index), lines)


def test_a_dot_leaves_the_index_out(lines):
    assert mixreg("y ~ .", lines[["x", "y", "g"]].set_index("g"), K=1).n_params == 3


def test_groups_from_the_index(lines):
    data = lines.assign(id=lines.index // 3 * 2 + lines["truth"])
    fit = mixreg("y ~ x", data.set_index(["id", "g"]), groups="id", K=2)
    assert fit.llf == pytest.approx(mixreg("y ~ x", data, groups="id", K=2).llf)


def test_the_index_of_a_dask_frame_can_be_picked(lines):
    frame = dd.from_pandas(lines.set_index("x"), npartitions=2)
    picked = lazy.only(frame, ["y", "x"]).compute()
    assert_array_equal(picked, lines.sort_values("x")[["y", "x"]])


@pytest.mark.parametrize(
    "shaped", [lambda v: v.to_numpy()[:, None], pd.Series.to_frame, lambda v: [[e] for e in v]]
)
def test_a_column_of_shape_n_by_1(lines, shaped):
    assert_same_fit("y ~ x + g", {name: shaped(lines[name]) for name in "xyg"}, lines)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([[1, 2], [3]] * 150, "groups must hold one number or label per row"),
        ([1, [2, 3]] * 150, "one number or label per row"),
        (np.ones((300, 2)), r"groups must hold one value per row, but has the shape \(300, 2\)"),
        (range(7), "one value for each of the 300 rows"),
        (3, "must name a column"),
        ({1, 2}, "must name a column"),
    ],
)
def test_groups_that_are_not_one_per_row(lines, groups, message):
    with pytest.raises(MixregError, match=message):
        mixreg("y ~ x", lines, groups=groups, K=1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": [1, 2, 3], "x": np.ones((3, 2))}, "Column 'x' must hold one value per row"),
        ({"y": [1, 2, 3], "x": [1, 2]}, "cannot be read as a table"),
        (pl.DataFrame({"y": [1, 2], "x": [[1], [2, 3]]}), "'x' must hold one number or label"),
        (pl.LazyFrame({"y": [1, 2], "x": [1, 2]}), "collect"),
    ],
)
def test_tables_that_are_refused(data, message):
    with pytest.raises(MixregError, match=message):
        mixreg("y ~ x", data, K=1)


def test_the_sample_of_a_dask_frame_can_keep_gaps(monkeypatch):
    monkeypatch.setattr(lazy, "REFERENCE_ROWS", 0)
    data = pd.DataFrame({"x": [np.nan] * 5 + [3, 1, 2, 9, 4], "g": [*"aaaaaaa", None, *"aa"]})
    frame = dd.from_pandas(data, npartitions=2)
    assert lazy.reference_rows(frame, [], 0, keep_gaps=True)[0].index.tolist() == [0, 5, 6, 7, 8]
    assert lazy.reference_rows(frame, [], 0)[0].index.tolist() == [5, 6, 8]
