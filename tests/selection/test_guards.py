"""Each rule that decides K has a case that it alone decides."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mixreg import datasets, mixreg
from mixreg.mixture.fit import search
from mixreg.selection import criteria, guards
from mixreg.selection.candidates import Candidate, Candidates

SIZES = 5.0 * np.arange(1, 10) - 2


def collection(gains, n=2000, changes=None, **more):
    models = [
        Candidate({}, K, size, llf)._replace(**(changes or {}).get(K, {}))
        for K, (size, llf) in enumerate(zip(SIZES, np.cumsum(gains), strict=False), 1)
    ]
    return Candidates(models, n, **more)


ELBOW = [0, 300, 40, 4.2, 3.8, 4.1, 3.9, 4.0, 4.0]
NO_BETTER = np.array([9.0, 1.0, 0.5]), np.ones((3, 3))
CASES = {
    "few models": (collection([0, 300, 2]), 2),
    "kappa bounds": (collection([0, 300, 30, 22, 18, 18.5, 18, 17.5, 18]), 4),
    "unidentified": (
        collection(ELBOW, changes={K: {"is_identified": False} for K in range(3, 10)}),
        2,
    ),
    "flawed": (collection(ELBOW, changes={K: {"flaw": "so"} for K in range(3, 10)}), 2),
    "held out": (collection(ELBOW, trial=lambda at: NO_BETTER), 2),
}


@pytest.mark.parametrize("name", guards.GUARDS)
def test_the_choice_differs_without_the_guard(name, monkeypatch):
    models, K = CASES[name]
    choice = criteria.choose(models, "slope")
    assert (choice.index + 1, choice.guards) == (K, (name,))
    monkeypatch.setitem(guards.GUARDS, name, lambda *_: None)
    assert criteria.choose(models, "slope").index + 1 != K


@pytest.mark.parametrize("criterion", ["bic", "aic", "jump", 2.0])
def test_a_named_criterion_is_not_overruled(criterion):
    models = replace(CASES["flawed"][0], trial=lambda at: NO_BETTER)
    assert criteria.choose(models, criterion).index + 1 == 3


def test_the_slope_has_a_margin(monkeypatch):
    models = collection([0, 300, 11, 3, 1, 6, 1, 6, 3])
    assert criteria.choose(models, "slope").index + 1 == 2
    monkeypatch.setattr(criteria, "MARGIN", 0.0)
    assert criteria.choose(models, "slope").index + 1 == 3


def test_merges_find_what_the_other_starts_miss(monkeypatch):
    samples = [datasets.simulate("NP", 300, seed=seed) for seed in range(4)]

    def total():
        fits = (mixreg("y ~ x", data, weights="~ x", criterion="bic") for data in samples)
        return sum(fit.selection.table["llf"].sum() for fit in fits)

    merging = total()
    monkeypatch.setattr(search._Search, "_merge_down", lambda *_: set())
    assert merging > total() + 3


def test_held_out_rows_remove_a_false_component():
    def sample(seed):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((500, 13))
        return pd.DataFrame(x).add_prefix("x").assign(y=rng.normal(x[:, 0]))

    fits = [mixreg("y ~ .", sample(seed)) for seed in range(6)]
    assert [fit.K for fit in fits] == [1] * 6
    overruled = [fit for fit in fits if "held out" in fit.selection.guards]
    assert "held-out rows no better" in " ".join(str(overruled[0].summary()).split())
