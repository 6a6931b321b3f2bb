"""Fits saved by 0.1.0 keep its coding, also where their formulas now mean what they do in R."""

import functools
import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixreg

FOLDER = Path(__file__).parents[1] / "fixtures/format_1/formulas"
CASES = [json.loads(line) for line in (FOLDER / "expected.jsonl").read_text().splitlines()]
# For functions.zip, which tests that open every *.mixreg file would lack them for.
FUNCTIONS = {
    "above": lambda x: x > 5,
    "band": lambda x: pd.cut(x, [0, 3, 6, 99], labels=["s", "m", "l"]),
}

pytestmark = pytest.mark.filterwarnings("ignore:bs.. is extrapolated")


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """Gives a file's fit, and that fit after it was saved again."""

    @functools.cache
    def both(name):
        fit, path = mixreg.load(FOLDER / name, FUNCTIONS), tmp_path_factory.mktemp(name)
        fit.save(path / "again.mixreg")
        return fit, mixreg.load(path / "again.mixreg", FUNCTIONS)

    return both


@pytest.mark.parametrize(
    ("file", "formula", "names", "predicted"), CASES, ids=[c[1] for c in CASES]
)
def test_a_saved_formula_predicts_as_it_did(opened, file, formula, names, predicted):
    new = pd.read_csv(FOLDER / "new.csv", dtype={"dose": str})
    for collection in opened(file):
        fit = collection.select(formula=formula)
        assert fit.tidy()["term"].tolist() == names
        assert_allclose(fit.predict(new), predicted, rtol=1e-9)
