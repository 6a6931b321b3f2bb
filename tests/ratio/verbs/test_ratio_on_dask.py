import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixreg import MixregError, MixregWarning, densratio, load, outliers
from mixreg.formula import lazy
from mixreg.ratio.densratio import reading

OPTIONS = {"formula": "~ scale(x) + z + g", "centers": 15}


@pytest.fixture
def sorted_frames(shifted_frames, monkeypatch):
    """Samples whose partitions differ in their levels, and outnumber what a result keeps."""
    monkeypatch.setattr(lazy, "REFERENCE_ROWS", 50)
    monkeypatch.setattr(reading, "KEPT_ROWS", 100)
    train, test = (f.sort_values("g", ignore_index=True) for f in shifted_frames(900, 600))
    train.loc[[7, 800], "x"], train.loc[899, "g"] = np.nan, "rare"
    return train, test


def test_a_cluster_gives_the_answer_in_memory(sorted_frames, dask_client):
    train, test = sorted_frames
    expected = densratio(train, test, **OPTIONS)
    parts = dd.from_pandas(train, 3), dd.from_pandas(test, 2)
    ratio = densratio(*parts, **OPTIONS)
    assert isinstance(ratio.weights, dd.Series)
    pd.testing.assert_series_equal(ratio.weights.compute(), expected.weights, atol=1e-7)
    assert_allclose(ratio.predict(parts[1]).compute(), expected.predict(test), atol=1e-7)
    assert_allclose(ratio.balance()["after"], expected.balance()["after"], atol=1e-7)
    assert ratio.ess == pytest.approx(expected.ess)
    assert "2 training rows with missing values" in str(ratio.summary())


@pytest.fixture
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.usefixtures("in_this_thread")
class TestWithoutACluster:
    @pytest.mark.parametrize("method", ["ulsif", "lsif", "kliep", "logreg", "kde"])
    def test_arrays(self, method, frames):
        train, test = (frame[["x", "z"]].to_numpy() for frame in frames)
        options = {"method": method, "centers": 8, "bandwidth": 1}
        ratio = densratio(da.from_array(train, (70, 1)), da.from_array(test, (60, 2)), **options)
        expected = densratio(train, test, **options).weights
        assert_allclose(ratio.weights.compute(), expected, atol=1e-5)

    def test_the_default_with_gaps_and_survey_weights(self, sorted_frames):
        train, test = (frame.assign(w=1 + frame.z**2) for frame in sorted_frames)
        options = {"formula": "~ x + z + g", "train_weights": "w", "test_weights": "w"}
        expected = densratio(train, test, **options)
        ratio = densratio(dd.from_pandas(train, 3), dd.from_pandas(test, 2), **options)
        assert_allclose(ratio.weights.compute(), expected.weights, atol=1e-6)
        assert_allclose(ratio.mean("y"), expected.mean("y"), rtol=1e-6)
        assert ratio.verdict == expected.verdict
        assert sorted(ratio.drivers().index) == ["g", "x", "z"]

    def test_one_sample_in_memory_and_an_empty_partition(self, frames):
        train, test = frames[0].x, frames[1].x.sort_values(ignore_index=True)
        parts = dd.from_pandas(test, 4)
        ratio = densratio(train, parts[parts > test[30]], method="lsif", centers=8)
        expected = densratio(train, test[31:], method="lsif", centers=8)
        assert_allclose(ratio.weights, expected.weights, atol=1e-7)
        assert_allclose(ratio.path(0.1), expected.path(0.1), atol=1e-5)

    def test_a_saved_fit_holds_a_few_rows_only(self, sorted_frames, tmp_path):
        train, test = sorted_frames
        ratio = densratio(dd.from_pandas(train, 2), dd.from_pandas(test, 2), **OPTIONS)
        for copy in load(ratio.save(tmp_path / "ratio")), pickle.loads(pickle.dumps(ratio)):
            assert [len(rows.matrix) for rows in copy.fitted.samples] == [100, 100]
            assert copy.predict(test).equals(ratio.predict(test))
            assert str(copy.summary()) == str(ratio.summary())
            with pytest.raises(MixregError, match=r"predict\(train\)"):
                copy.weights  # noqa: B018
            with pytest.raises(MixregError, match="every row"):
                copy.bounds()
        assert copy.plot("ratio").has_data()

    def test_a_level_in_one_row_of_test_is_found(self, sorted_frames):
        with pytest.warns(MixregWarning, match=r"'rare' \(0.11% of its rows"):
            densratio(*(dd.from_pandas(f, 2) for f in sorted_frames[::-1]), **OPTIONS)

    def test_what_needs_memory_says_so(self, frames):
        parts = dd.from_pandas(frames[0].x, 2)
        with pytest.raises(MixregError, match=r"train.compute\(\)"):
            densratio(parts, frames[1].x, method="kmm")
        with pytest.raises(MixregError, match=r"reference.compute\(\)"):
            outliers(parts, frames[1].x)
