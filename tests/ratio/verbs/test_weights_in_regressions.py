"""A ratio that is passed to a regression gives each row its own weight."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixreg import MixregError, densratio, mixreg, shiftreg

REGRESSIONS = {
    "mixreg": lambda rows, test, ratio: mixreg("y ~ x", rows, K=1, importance_weights=ratio),
    "shiftreg": lambda rows, test, ratio: shiftreg("y ~ x", rows, test, ratio=ratio, flatten=1),
}


@pytest.fixture(params=REGRESSIONS)
def slope(request, frames):
    return lambda rows, ratio: REGRESSIONS[request.param](rows, frames[1], ratio).params.iloc[1]


@pytest.mark.parametrize("method", ["auto", "kmm"])
@pytest.mark.parametrize("form", [lambda f: f[["x", "z"]], lambda f: f.x, lambda f: f.x.to_numpy()])
def test_rows_in_another_order(slope, frames, form, method):
    train, test = frames
    ratio = densratio(form(train), form(test), method=method)
    expected = np.polyfit(train.x, train.y, 1, w=np.sqrt(ratio.weights))[0]
    ordered = train.sort_values("x")
    for rows in train, ordered, ordered.reset_index(drop=True):
        assert_allclose(slope(rows, ratio), expected, rtol=1e-5)


def test_renumbered_rows_that_cannot_be_matched_are_refused(slope, frames):
    train, test = frames
    ordered = train.sort_values("x", ignore_index=True)
    unnamed = densratio(*(frame[["x", "z"]].to_numpy() for frame in frames))
    surveyed = densratio(train.x, test.x, train_weights=1 + train.z.abs())
    for ratio in unnamed, surveyed:
        assert slope(train, ratio) > 0.5
        with pytest.raises(MixregError, match="not the ratio's training rows"):
            slope(ordered, ratio)
    with pytest.raises(MixregError, match="not the ratio's training rows"):
        slope(train.assign(x=train.x + 1), surveyed)


def test_the_second_sample_is_refused(slope, frames):
    with pytest.raises(MixregError, match="points the wrong way"):
        slope(frames[0], densratio(frames[1].x, frames[0].x))
