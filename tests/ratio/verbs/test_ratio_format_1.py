"""Files from the first release give the answers that they gave."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixreg import MixregError, load
from mixreg.results import archive

SAVED = Path(__file__).parents[2] / "fixtures/format_1/ratio"
ANSWERS = json.loads((SAVED / "answers.json").read_text())
FUNCTIONS = {"bend": np.maximum}


CALLS = {
    "DensratioResult": {
        "weights": lambda r, new: r.weights,
        "predict": lambda r, new: r.predict(new),
        "log": lambda r, new: r.predict(new, log=True),
        "balance": lambda r, new: r.balance(),
        "figures": lambda r, new: [r.bandwidth, r.penalty, r.gain, r.gain_se, r.ess, *r.nobs],
        "divergences": lambda r, new: [r.divergence(), r.divergence("kl")],
        "coef": lambda r, new: [r.intercept, *r.coef],
        "centers": lambda r, new: r.centers,
        "scores": lambda r, new: r.tuning.loc[r.tuning.chosen, "score"],
        "path": lambda r, new: r.path(0.1),
        "bounds": lambda r, new: r.bounds(0.1),
    },
    "ShiftregResult": {
        "weights": lambda r, new: r.weights,
        "predict": lambda r, new: r.predict(new),
        "resid": lambda r, new: r.resid,
        "tidy": lambda r, new: r.tidy()[["estimate", "std_error", "p_value", "unweighted"]],
        "figures": lambda r, new: [r.bandwidth, r.penalty, r.flatten, r.ess, r.nobs],
        "ratio": lambda r, new: r.ratio.weights if r.ratio else [],
    },
    "OutliersResult": {
        "scores": lambda r, new: r.scores,
        "pvalues": lambda r, new: r.pvalues,
        "qvalues": lambda r, new: r.qvalues,
        "top": lambda r, new: r.top(3)[["score", "p_value", "z"]],
        "chosen": lambda r, new: r.tuning.loc[r.tuning.chosen, "score"],
    },
}


@pytest.mark.parametrize("name", ANSWERS)
def test_the_answers_stay_through_both_formats(name, tmp_path):
    new = pd.read_csv(SAVED / "new_rows.csv")
    new = new[["x", "z"]].to_numpy() if name == "arrays" else new
    old = load(SAVED / f"{name}.mixreg", FUNCTIONS)
    again = load(old.save(tmp_path / "again"), FUNCTIONS)
    for result in old, again:
        for question, expected in ANSWERS[name].items():
            found = np.ravel(np.asarray(CALLS[type(result).__name__][question](result, new), float))
            assert_allclose(found[:12], np.array(expected, float), 1e-6, 1e-9, err_msg=question)
    assert str(old.summary()) == str(again.summary())
    assert "'is'" not in str(archive.read(tmp_path / "again"))


def arrays_in(node):
    entries = node.items() if isinstance(node, dict) else enumerate(node)
    for key, value in entries:
        if isinstance(value, np.ndarray) and len(value) > 1:
            yield node, key
        elif isinstance(value, dict | list) and key != "learnt":
            yield from arrays_in(value)


@pytest.mark.parametrize("name", ["on_dask", "auto_terms", "linear", "classes", "outliers_gaps"])
def test_an_array_of_another_shape_is_refused_at_load(name, tmp_path):
    manifest = archive.read(load(SAVED / f"{name}.mixreg").save(tmp_path / "file"))
    for node, key in arrays_in(manifest["result"]):
        whole, node[key] = node[key], node[key][..., None]
        archive.write(tmp_path / "file", manifest["kind"], manifest["result"])
        with pytest.raises(MixregError, match="damaged"):
            load(tmp_path / "file")
        node[key] = whole
