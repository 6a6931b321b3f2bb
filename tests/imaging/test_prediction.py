"""Anomalies, pixels like no class, and tables of spectra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixreg import MixregError, MixregWarning, read_cube, segment

SPOT = np.s_[20:23, 5:8]


def with_a_strange_spot(cube, size):
    values = cube.astype(float)
    values[SPOT] += size * (-1) ** np.arange(cube.shape[2])
    return values


def test_anomalies_that_no_feature_shows_come_first(fields):
    cube, spots = fields(bands=40)[0].astype(float), ([5, 20, 33], [30, 9, 41])
    cube[spots] += np.random.default_rng(1).normal(0, 120, (3, 40))
    anomaly = segment(cube, K=3).anomaly
    assert anomaly[spots].min() > np.sort(anomaly, axis=None)[-4]


def test_a_pixel_like_no_class_is_unknown(fields, maps):
    other, inside = with_a_strange_spot(fields(seed=1)[0], 400), np.zeros((40, 50), dtype=bool)
    inside[SPOT] = True
    assert_array_equal(maps.predict(other) == 0, inside)
    assert_array_equal(np.isnan(maps.predict(other, kind="probabilities")).all(axis=2), inside)
    assert maps.predict(other, unknown=False).all()
    anomaly = maps.predict(other, kind="anomaly")
    assert anomaly[inside].min() > anomaly[~inside].max()


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda v: 2 * v, "about 2 times"), (lambda v: v[:, :, ::-1], "bands reversed")],
)
def test_a_cube_that_is_doubled_or_reversed_is_refused(cube, maps, change, cause):
    with pytest.raises(MixregError, match=cause):
        maps.predict(change(cube))
    assert maps.predict(change(cube), unknown=False).all()


def test_a_cube_that_is_mostly_unknown_says_so(cube, maps):
    with pytest.warns(MixregWarning, match="100% of these spectra are like no class"):
        assert not maps.predict(cube + 700 * (-1) ** np.arange(12)).any()


def test_a_table_of_spectra(cube):
    centres = np.linspace(400, 950, 12)
    maps = segment(read_cube(cube, wavelengths=centres), K=3).rename({1: "water"})
    table = pd.DataFrame(cube[7], columns=centres.astype(str)).assign(site="a", depth=3.0)
    table.iloc[0, 0], table.iloc[1, :12] = np.nan, cube[7, 1] + 900 * (-1) ** np.arange(12)
    found = maps.predict(table.set_index(table.index + 100))
    assert found.index[0] == 100
    assert_array_equal(found, [0, 0, *maps.labels[7, 2:]])
    chances = maps.predict(table[2:], kind="probabilities")
    assert chances.columns.tolist() == ["water", 2, 3]
    assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
    assert_array_equal(maps.predict(maps.spectra), [1, 2, 3])
    assert_array_equal(maps.predict(cube[7]), maps.labels[7])
    assert maps.predict(cube[7, 3]) == maps.labels[7, 3]
    with pytest.raises(MixregError, match="each of 12 bands"):
        maps.predict(cube[7, :, 1:])
    with pytest.raises(MixregError, match="same wavelengths"):
        maps.predict(pd.DataFrame(cube[7], columns=centres + 300))
