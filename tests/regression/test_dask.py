"""Fits to Dask frames, against the same fits in memory."""

import contextlib
import os
import uuid

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixreg import MixregError, load, mixreg

FORMULA = "y ~ poly(x, 2) + g + scale(z)"


@pytest.fixture(scope="module")
def frame(two_lines):
    # Sorted, so that no partition has every level or the whole range.
    data = two_lines(n=40_000).sort_values(["g", "x"], ignore_index=True)
    data.loc[[5, 30_000], "z"] = np.nan
    data.loc[39_990:, "g"] = "rare"
    return data


@pytest.fixture(scope="module")
def in_memory(frame):
    return mixreg(FORMULA, frame, weights="~ x", K=2)


def test_parquet_on_a_cluster_that_loses_a_worker(frame, in_memory, dask_client, tmp_path):
    dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path)
    visits = tmp_path / "visits"
    visits.mkdir()
    client_pid = os.getpid()

    def fragile(x):
        # A worker dies once, in the middle of the fit.
        if os.getpid() != client_pid:
            (visits / uuid.uuid4().hex).touch()
        if os.getpid() != client_pid and len(list(visits.iterdir())) > 2:
            with contextlib.suppress(FileExistsError):
                (tmp_path / "died").mkdir()
                os._exit(1)
        return x

    lazy = dd.read_parquet(list(map(str, sorted(tmp_path.glob("*.parquet")))))
    fit = mixreg(FORMULA.replace("scale(z)", "fragile(z)"), lazy, weights="~ x", K=2)
    assert (tmp_path / "died").exists()
    assert fit.llf == pytest.approx(in_memory.llf, rel=1e-8)
    assert_allclose(fit.bse["weights"], in_memory.bse["weights"], rtol=1e-3)


def test_answers_are_lazy_and_the_same(frame, in_memory, tmp_path):
    lazy = dd.from_pandas(frame, npartitions=5)
    fit = mixreg(FORMULA, lazy[lazy["x"] < 9], weights="~ x", K=2)
    assert (fit.nobs, fit.n_params) == (39_998, in_memory.n_params)
    assert "2 rows with missing values" in str(fit.summary())
    for question in (
        lambda f, data: f.predict(data),
        lambda f, data: f.posterior(),
        lambda f, data: f.interval(data),
        lambda f, data: f.augment()[".fitted"],
    ):
        answer = question(fit, lazy)
        assert isinstance(answer, dd.Series | dd.DataFrame)
        assert_allclose(answer.compute(), question(in_memory, frame), atol=0.03)
    assert (fit.labels.compute() == in_memory.labels).mean() > 0.9999
    assert_allclose(fit.shares(), in_memory.shares(), rtol=1e-3)
    assert_allclose(fit.margins()["estimate"], in_memory.margins()["estimate"], rtol=1e-3)

    loaded = load(fit.save(tmp_path / "fit.mixreg"))
    assert str(loaded.summary()) == str(fit.summary())
    with pytest.raises(MixregError, match="saved without them"):
        loaded.predict()
    with pytest.raises(MixregError, match="needs the data in memory"):
        fit.bootstrap()


def test_arrays_and_empty_partitions(lines):
    expected = mixreg("y ~ x", lines, K=2).llf
    arrays = {name: da.from_array(lines[name].to_numpy(), 100) for name in "xy"}
    assert mixreg("y ~ x", arrays, K=2).llf == pytest.approx(expected)
    gappy = dd.from_pandas(
        pd.concat([lines.assign(x=np.nan), lines], ignore_index=True), npartitions=4
    )
    fit = mixreg("y ~ x", gappy, K=2)
    assert fit.llf == pytest.approx(expected)
    assert fit.bse.notna().all()


def test_groups_must_not_span_partitions(lines):
    data = lines.assign(id=lines["truth"] * 100 + lines.index % 20)
    lazy = dd.from_pandas(data, npartitions=3)
    with pytest.raises(MixregError, match="shuffle"):
        mixreg("y ~ x", lazy, groups="id", K=2)
    fit = mixreg("y ~ x", lazy.shuffle(on="id"), groups="id", K=2)
    assert fit.llf == pytest.approx(mixreg("y ~ x", data, groups="id", K=2).llf)


def test_starts_and_bootstraps_spread_through_joblib(lines, dask_client):
    local = mixreg("y ~ x", lines, weights="~ x", K=range(1, 5))
    with joblib.parallel_config(backend="dask"):
        spread = mixreg("y ~ x", lines, weights="~ x", K=range(1, 5))
        draws = spread.bootstrap(40).draws
    assert dask_client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 0
    pd.testing.assert_frame_equal(spread.selection.table, local.selection.table)
    pd.testing.assert_frame_equal(draws, local.bootstrap(40).draws)
