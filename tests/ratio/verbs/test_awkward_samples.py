"""Frames and formulas as people have and type them, through each verb."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from mixreg import MixregError, MixregWarning, densratio, shiftreg


def both(frames, change):
    return [change(frame) for frame in frames]


def same(first, second):
    assert_allclose(first, second, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("terms", "column"),
    [
        ("I(x^2)", lambda f: f.x**2),
        ("I(-x^2 + 1)", lambda f: 1 - f.x**2),
        ("sqrt(abs(x))", lambda f: f.x.abs() ** 0.5),
        ("sin(pi * x / 4)", lambda f: np.sin(np.pi * f.x / 4)),
        ("ifelse(x > 0 & TRUE, x, 0)", lambda f: f.x.clip(lower=0)),
        ("x:z", lambda f: f.x * f.z),
        ("scale(x)", lambda f: f.x),
    ],
)
def test_terms_mean_what_they_do_in_r(terms, column, answer, frames, verb):
    options = {"ratio": "~ x"} if verb.__name__ in ("_terms", "_kernel") else {}
    ready = both(frames, lambda f: f.assign(v=column(f)))
    same(answer(*frames, terms, **options), answer(*ready, "v", **options))


CHANGES = {
    "string": lambda f: f.astype({"g": "string"}),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "nullable": lambda f: f.convert_dtypes(),
    "objects": lambda f: f.astype(object),
    "decimals": lambda f: f.assign(x=f.x.map(Decimal)),
    "unused levels": lambda f: f.assign(g=pd.Categorical(f.g, ["z", "c", "a", "b"], ordered=True)),
    "stray spaces": lambda f: f.assign(g=f.g + np.where(f.z > 0, " ", "")),
    "dates": lambda f: f.assign(x=pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * f.x, "D")),
    "polars": pl.from_pandas,
    "dict": lambda f: {name: values.to_numpy() for name, values in f.items()},
    "records": lambda f: f.to_dict("records"),
    "an unused column of junk": lambda f: f.assign(note=None, big=np.inf, id=f.index.map(str)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_other_forms_of_the_same_data(change, answer, frames):
    same(answer(*both(frames, CHANGES[change]), "x + g"), answer(*frames, "x + g"))


def test_types_may_differ_between_the_samples(answer, frames):
    train, test = both(frames, lambda f: f.assign(n=f.g.map({"a": 1, "b": 2, "c": 3})))
    expected = answer(train, test, "x + g")
    same(answer(train.astype({"g": "category"}), test, "x + g"), expected)
    same(answer(train.astype({"n": "category"}), test.astype({"n": float}), "x + n"), expected)
    same(answer(train, test, "x + factor(n)"), expected)
    same(answer(train, test, "x + as.factor(g)"), expected)


def test_two_levels_equal_a_logical_column(answer, frames):
    logical = both(frames, lambda f: f.assign(k=f.k == "yes"))
    same(answer(*logical, "x + k"), answer(*frames, "x + k"))


def test_small_integers_do_not_overflow(answer, frames):
    counts = both(frames, lambda f: f.assign(n=(120 + 30 * f.x).round()))
    small = both(counts, lambda f: f.astype({"n": "uint8"}))
    same(answer(*small, "I(n^2)"), answer(*counts, "I(n^2)"))


def test_odd_names(answer, frames):
    names = {"x": "Sepal.Length", "z": "my z", "g": "C"}
    renamed = both(frames, lambda f: f.rename(columns=names))
    expected = answer(*frames, "exp(x / 4) + z + g")
    same(answer(*renamed, "exp(Sepal.Length / 4) + `my z` + C(C)"), expected)


def test_missing_values_with_a_repeated_index(verb, answer, frames):
    holed = both(frames, lambda f: f.assign(x=f.x.mask(f.index == 2), g=f.g.mask(f.index == 5, "")))
    repeated = both(holed, lambda f: f.set_axis(f.index // 2))
    values = answer(*repeated, "scale(x) + g")
    assert np.flatnonzero(np.isnan(values)).tolist() == [2, 5]
    same(np.delete(values, [2, 5]), answer(*both(frames, lambda f: f.drop([2, 5])), "scale(x) + g"))
    assert str(verb(*repeated, "x + g").summary()).count("with missing values left out") == 2


def test_a_constant_column_is_named_and_changes_nothing(verb, answer, frames):
    padded = both(frames, lambda f: f.assign(year=2020, site="A"))
    same(answer(*padded, "x + year + site"), answer(*frames, "x"))
    assert "year and site" in " ".join(verb(*padded, "x + year + site").notes)


def test_a_bare_power_warns(verb, frames):
    with pytest.warns(MixregWarning, match=r"I\(x\^2\)"):
        verb(*frames, "x^2")


@pytest.mark.parametrize(
    ("terms", "change", "message"),
    [
        (
            "x",
            lambda f: f.assign(x=f.x.round(2).astype(str).str.replace(".", ",")),
            "'x' looks like",
        ),
        ("x", lambda f: f.assign(x=f.x.astype(object).mask(f.index == 3, "n/a")), "'n/a'"),
        ("x", lambda f: f.assign(x=f.x.mask(f.index == 3, np.inf)), "'x' is infinite in row 3"),
        ("x + z", lambda f: f.assign(z=np.nan), "'z' has no values"),
        ("x", lambda f: f.iloc[:0], "no complete row"),
        ("x", lambda f: f.rename(columns={"z": "x"}), "several columns named 'x'"),
        ("x + id", lambda f: f.assign(id=[f"p{i}" for i in f.index]), "'id'.* ID"),
        ("I(x - x.mean())", lambda f: f, r"center\(x\)"),
        ("I(x - mean(x))", lambda f: f, r"center\(x\)"),
        ("log(x)", lambda f: f, r"log\(x\) is nan"),
        ("x | g", lambda f: f, r"no '\|'"),
        ("x + w", lambda f: f, "'w', which is not a column"),
    ],
)
def test_ambiguous_input_is_explained(terms, change, message, verb, frames):
    with pytest.raises(MixregError, match=message):
        verb(*both(frames, change), terms)


def test_a_column_that_the_second_sample_lacks(verb, frames):
    with pytest.raises(MixregError, match=r"(test|candidates) has no column 'z'"):
        verb(frames[0], frames[1].drop(columns="z"), "x + z")


def test_new_rows_are_coded_as_the_fitted_ones(predictor, frames):
    train = frames[0]
    fit = predictor(*frames, "ns(x, 3) + scale(z) + g")
    new = train[train.g == "b"].iloc[::-1, ::-1].drop(columns="y")
    pd.testing.assert_series_equal(fit.predict(new), fit.predict().loc[new.index])
    assert fit.predict(train.iloc[4]).item() == pytest.approx(fit.predict()[4])
    assert np.isnan(fit.predict({"x": None, "z": 0, "g": "a"}).item())
    assert fit.predict(train.iloc[:0]).empty


def test_bad_new_rows_are_explained(predictor, frames):
    fit, z = predictor(*frames, "x + z + g"), 1.0
    for new, message in [
        ({"x": 0, "z": z, "g": "d"}, "'g' has the level 'd'"),
        ({"x": 0, "z": z, "g": 1}, "'g' has the level 1"),
        ({"x": "0", "z": z, "g": "a"}, "'x' held numbers"),
        ({"x": 0, "g": "a"}, "no column 'z'"),
    ]:
        with pytest.raises(MixregError, match=message):
            fit.predict(new)


def test_the_callers_names_keep_their_values(frames):
    def bend(x, at):
        return np.maximum(x, at)

    knot = 0.2
    fits = densratio(*frames, formula="~ bend(x, knot)"), shiftreg("y ~ bend(x, knot)", *frames)
    before, knot = [fit.predict() for fit in fits], 5  # noqa: F841
    for fit, expected in zip(fits, before, strict=True):
        same(fit.predict(frames[0]), expected)
