"""What must hold of mixreg() whatever the data."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.pandas import column, data_frames, range_indexes
from numpy.testing import assert_allclose

from mixreg import MixregError, MixregWarning, datasets, mixreg

seeds = st.integers(0, 10**6)
units = st.floats(-8, 8).map(lambda power: 10**power)


def fit(data, **arguments):
    return mixreg("y ~ x + g", data, **{"weights": "~ x", "K": 2} | arguments)


@given(
    seeds,
    st.permutations(["x", "y", "g", "z"]),
    st.sampled_from(["float64", "Float64", "object", "double[pyarrow]"]),
    st.sampled_from(["category", "object", "string"]),
)
def test_column_order_dtype_and_index_change_nothing(two_lines, seed, order, numbers, text):
    data = two_lines(n=120, seed=seed)
    other = data[order].astype({"x": numbers, "y": numbers, "g": text}).set_axis(data["g"])
    assert fit(other).params.equals(fit(data).params)


@given(seeds, units, units, st.floats(-1e3, 1e3))
def test_units_and_origins_change_nothing(two_lines, seed, x_unit, y_unit, origin):
    data = two_lines(n=120, seed=seed)
    plain, other = (
        fit(data),
        fit(data.assign(x=(data["x"] + origin) * x_unit, y=(data["y"] - origin) * y_unit)),
    )
    assert other.llf + 120 * np.log(y_unit) == pytest.approx(plain.llf, abs=1e-5)
    assert_allclose(other.posterior(), plain.posterior(), atol=1e-3)


@settings(max_examples=10)
@given(st.sampled_from(["EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVV", "VVV"]), units)
def test_structures_that_are_free_of_units(two_lines, code, unit):
    data = two_lines()
    plain, other = (
        mixreg("y + z ~ x", d, K=2, covariance=code)
        for d in (data, data.assign(z=unit * data["z"]))
    )
    assert other.llf + 300 * np.log(unit) == pytest.approx(plain.llf, abs=1e-5)


@pytest.mark.parametrize("n", [500, 120_000])
def test_n_jobs_changes_nothing(n):
    data = datasets.simulate("P", n)
    one, three = (mixreg("y ~ x", data, weights="~ x", K=[1, 2, 3], n_jobs=jobs) for jobs in (1, 3))
    assert one.selection.table.equals(three.selection.table)
    assert one.tidy().equals(three.tidy())
    assert one.simulate().equals(three.simulate())
    assert one.bootstrap(41 if n == 500 else 2).draws.equals(
        three.bootstrap(41 if n == 500 else 2).draws
    )


@given(seeds, st.sampled_from(["observed", "sandwich"]))
def test_a_case_weight_of_two_is_the_row_twice(two_lines, seed, cov_type):
    data = two_lines(n=120, seed=seed).assign(times=np.random.default_rng(seed).integers(1, 4, 120))
    weighted = fit(data, start="truth", case_weights="times", cov_type=cov_type)
    repeated = fit(data.loc[data.index.repeat(data["times"])], start="truth", cov_type=cov_type)
    assert_allclose(
        [weighted.llf, weighted.bic, weighted.icl], [repeated.llf, repeated.bic, repeated.icl]
    )
    assert_allclose([weighted.params, weighted.bse], [repeated.params, repeated.bse], atol=1e-6)


@given(seeds, st.integers(30, 200), st.sampled_from(["full", "tied", "EVE", "VEV", "VII"]))
def test_the_likelihood_never_falls(two_lines, seed, n, covariance):
    with warnings.catch_warnings(action="ignore", category=MixregWarning):
        result = mixreg(
            "y + z ~ x",
            two_lines(n, seed=seed),
            weights="~ x",
            K=range(1, 5),
            covariance=covariance,
        )
    assert result.selection.table["llf"].dropna().is_monotonic_increasing
    assert all((np.diff(model.trace) > -1e-9).all() for _, model in result.fitted.analysis.models)


values = st.floats(width=32) | st.integers(0, 3).map(float) | st.floats(-3, 3)
frames = data_frames(
    [
        column("x", values),
        column("y", values | st.integers(0, 9).map(float)),
        column("g", st.sampled_from(["a", "b", " b", "", "1", None])),
    ],
    index=range_indexes(0, 30),
)
counts = data_frames(
    [
        column("x", st.floats(-9, 9)),
        column("y", st.integers(0, 9) | st.just(10**6), fill=st.nothing()),
        column("g", st.sampled_from("abcd")),
    ],
    index=range_indexes(8, 30),
)


FORMULAS = ["y ~ x", "y ~ 0 + x", "y ~ x * g", "y + x ~ 1", "y ~ poly(x, 2)", "y ~ 0"]
MORE = [{}, {}, {"groups": "g"}, {"shared": "~ x"}, {"criterion": "cv"}]
calls = st.fixed_dictionaries(
    {
        "formula": st.sampled_from([*FORMULAS, "cbind(y, 9) ~ x"]),
        "weights": st.sampled_from(["~ 1", "~ x", "~ g", "~ 0 + x"]),
        "family": st.sampled_from(["gaussian", "student", "poisson", "binomial"]),
    }
)
valid_calls = st.fixed_dictionaries(
    {
        "formula": st.sampled_from(FORMULAS[:3]),
        "weights": st.sampled_from(["~ 1", "~ g"]),
        "family": st.sampled_from(["gaussian", "student", "poisson"]),
    }
)


@pytest.mark.parametrize(
    ("data", "calls", "least_fitted"), [(frames, calls, 0.05), (counts, valid_calls, 0.7)]
)
def test_any_frame_gives_finite_numbers_or_a_clear_error(data, calls, least_fitted):
    was_fitted = []

    @settings(max_examples=150, phases=[Phase.generate])
    @given(data, calls, st.sampled_from(MORE))
    def check(data, call, more):
        try:
            with warnings.catch_warnings(action="ignore", category=MixregWarning):
                result = mixreg(data=data, K=[1, 2, 3], **call, **more)
        except MixregError:
            was_fitted.append(False)
            return
        was_fitted.append(True)
        used = result.labels.notna()
        assert np.isfinite(result.llf)
        assert "parameter" in str(result.summary())
        for answer in (
            result.predict(),
            result.posterior(),
            result.quantile_resid,
            result.simulate(),
            result.interval(response=result.responses[0]),
        ):
            assert np.isfinite(pd.DataFrame(answer)[used]).all(axis=None)

    check()
    assert np.mean(was_fitted) > least_fitted
