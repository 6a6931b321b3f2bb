import warnings

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError, MixregWarning, densratio, outliers, shiftreg
from mixreg.ratio.estimators.methods import METHODS

few = settings(max_examples=3)
seeds = st.integers(0, 10_000)


@few
@given(seeds, st.permutations(["x", "z", "g", "y"]), st.permutations(["x", "z", "g", "y"]))
def test_column_order(answer, shifted_frames, seed, first, second):
    train, test = shifted_frames(60, 50, seed)
    expected = answer(train, test, "x + z + g")
    assert_allclose(answer(train[first], test[second], ". - y"), expected, atol=1e-5)


@few
@given(seeds, st.sampled_from(["int16", "float32", "Int64", "object", "int64[pyarrow]"]), st.data())
def test_dtype_and_index(answer, shifted_frames, seed, dtype, data):
    frames = [f.assign(x=(20 * f.x).round()) for f in shifted_frames(60, 60, seed)]
    index = data.draw(st.lists(st.integers(0, 9) | st.text("ab"), min_size=6, max_size=6)) * 10
    changed = [f.astype({"x": int}).astype({"x": dtype}).set_axis(index) for f in frames]
    assert_array_equal(answer(*changed, "x + g"), answer(*frames, "x + g"))


@few
@given(seeds, st.integers(-9, 9), st.floats(-1e4, 1e4), st.sampled_from([-1, 1]))
def test_units(answer, shifted_frames, seed, power, origin, sign):
    frames = shifted_frames(60, 50, seed)
    changed = [f.assign(x=sign * (f.x + origin) * 10.0**power) for f in frames]
    assert_allclose(answer(*changed, "x + z"), answer(*frames, "x + z"), rtol=1e-4, atol=1e-4)


@settings(max_examples=1)
@given(seeds)
def test_n_jobs(answer, shifted_frames, seed):
    frames = shifted_frames(1100, 600, seed)
    assert_array_equal(*(answer(*frames, "x + z", seed=seed, n_jobs=n) for n in (1, 3)))


VALUES = [
    st.floats(-5, 5),
    st.floats(-1e12, 1e12) | st.just(np.nan),
    st.integers(0, 2),
    st.booleans(),
    st.sampled_from(["a", "b", "c", "", None]),
    st.just(1.0),
]


@st.composite
def small_frames(draw):
    kinds = {name: draw(st.sampled_from(VALUES)) for name in "yab"}
    return [
        pd.DataFrame(
            {n: draw(st.lists(kind, min_size=rows, max_size=rows)) for n, kind in kinds.items()}
        )
        for rows in (draw(st.integers(0, 14)), draw(st.integers(0, 14)))
    ]


def finite_or_refused(call, values, frame):
    with warnings.catch_warnings(action="ignore", category=MixregWarning):
        try:
            result = call()
        except MixregError:
            return
    complete = frame.replace("", None).notna().all(axis=1)
    assert np.isfinite(values(result)[complete]).all(axis=None)
    assert str(result.summary())


@settings(max_examples=25)
@given(small_frames(), st.sampled_from(list(METHODS)))
def test_any_small_frames_give_a_ratio_or_an_error(frames, method):
    finite_or_refused(lambda: densratio(*frames, method=method), lambda r: r.weights, frames[0])


@settings(max_examples=25)
@given(small_frames(), st.sampled_from(list(METHODS)))
def test_any_small_frames_give_scores_or_an_error(frames, method):
    finite_or_refused(lambda: outliers(*frames, method=method), lambda r: r.scores, frames[1])


@settings(max_examples=25)
@given(small_frames(), st.sampled_from(["terms", "kernel"]))
def test_any_small_frames_give_a_fit_or_an_error(frames, model):
    finite_or_refused(
        lambda: shiftreg("y ~ a + b", *frames, model=model, method="ulsif"),
        lambda r: r.predict(),
        frames[0],
    )
