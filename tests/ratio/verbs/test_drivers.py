"""Which columns changed, as the table, the test, the summary and the plots tell it."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mixreg import densratio

QUICK = {"centers": 5, "bandwidth": 1, "penalty": 1}


def wide(seed=0, rows=400, columns=20):
    rng = np.random.default_rng(seed)
    return [
        pd.DataFrame(values).add_prefix("c").assign(g=rng.choice(list("abcdef"), rows))
        for values in rng.standard_normal((2, rows, columns))
    ]


CHANGES = {
    "moved": ("c7", "place", lambda f: f.c7 + 0.4),
    "stuck": ("c7", "spread", lambda f: f.c7.mean()),
    "doubled": ("c7", "spread", lambda f: 2 * f.c7),
    "heaped": ("c7", "shape", lambda f: f.c7.where(f.index % 4 > 0, 0.67 * np.sign(f.c7))),
    "lost": ("c7", "gaps", lambda f: f.c7.mask(f.index % 5 < 2)),
    "merged": ("g", "shape", lambda f: f.g.replace("a", "b")),
}


@pytest.mark.filterwarnings("ignore:The samples do not overlap")
@pytest.mark.parametrize("change", CHANGES)
def test_one_changed_column_of_many_comes_first(change):
    (train, test), (name, aspect, values) = wide(), CHANGES[change]
    ratio = densratio(train, test.assign(**{name: values}))
    table = ratio.drivers()
    assert (table.index[0], table["change"].iloc[0]) == (name, aspect)
    assert table["p_value"].iloc[0] < 0.01 < table["p_value"].iloc[1]
    assert ratio.test(99).pvalue == 0.01
    assert re.search(rf"Changed .*\n{name} ", str(ratio.summary()))
    assert ratio.plot("drivers").get_yticklabels()[0].get_text() == name


def test_the_measures_are_the_usual_ones():
    train, test = wide(columns=1)
    test = test.assign(c0=(1 + 2 * test.c0).mask(test.index < 100))
    table, seen = densratio(train, test).drivers(), test.c0.dropna()
    sds = np.array([train.c0.std(ddof=0), seen.std(ddof=0)])
    place = (seen.mean() - train.c0.mean()) / np.sqrt(np.mean(sds**2))
    assert_allclose(
        table.loc["c0", ["place", "spread", "gaps"]].tolist(), [place, sds[1] / sds[0], 0.25]
    )
    assert table.distance["c0"] == pytest.approx(stats.ks_2samp(train.c0, seen)[0], abs=0.02)
    moved = (train.g.value_counts() - test.g.value_counts()).abs().sum() / 800
    assert table.distance["g"] == pytest.approx(moved)


def test_the_rows_are_the_columns_and_not_the_terms(frames):
    table = densratio(*frames, formula="~ ns(x, 3) + z * g").drivers()
    assert table.index[0] == "x"
    assert sorted(table.index) == ["g", "x", "z"]


def test_the_pvalues_keep_their_level_on_ties_and_unequal_samples():
    found = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        rows = np.column_stack([rng.poisson([0.1, 3], (180, 2)), rng.lognormal(size=180)])
        ratio = densratio(rows[:150], rows[150:], **QUICK, seed=seed)
        found.append([ratio.drivers()["p_value"].min(), ratio.test(19).pvalue])
    assert (np.mean(np.less_equal(found, 0.1), axis=0) < [0.12, 0.16]).all()


def test_a_change_that_no_column_shows_is_still_found():
    train, test = wide(columns=2)
    ratio = densratio(train, test.assign(c1=0.8 * test.c0 + 0.6 * test.c1), formula="~ c0 + c1")
    assert ratio.drivers()["p_value"].min() > 0.05
    assert ratio.test(99).pvalue == 0.01


def test_the_output_is_fit_for_a_report():
    train, test = (frame - frame.mean() for frame in (f[["c0", "c1"]] for f in wide()))
    ratio = densratio(*(f.assign(big=1e9 + f.c0**2) for f in (train, test)))
    assert not re.search(r"\de-\d\d", str(ratio.summary()))
    assert re.search(r"p = \S+ from 19 permutations", repr(ratio.test(19)))
    ax = ratio.plot("ratio", x="big")
    ax.figure.canvas.draw()
    assert not ax.xaxis.get_offset_text().get_text()


def test_skewed_weights_fill_their_histogram():
    train, test = np.random.default_rng(0).standard_normal((2, 2000))
    heights = [bar.get_height() for bar in densratio(train, test + 2).plot("weights").patches]
    assert max(heights) < 0.15 * sum(heights)
