"""R's coefficients, stored by `python benchmarks/formula_against_r.py --random 60 --store`."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixreg import mixreg

FOLDER = Path(__file__).parent / "from_r"
CASES = [json.loads(line) for line in (FOLDER / "coefficients.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def table():
    factors = json.loads((FOLDER / "factors.json").read_text())
    dtypes = {name: pd.CategoricalDtype(levels, name == "o") for name, levels in factors.items()}
    return pd.read_csv(FOLDER / "table.csv", dtype=dtypes | {"code": str}, parse_dates=["day"])


@pytest.mark.filterwarnings("ignore:bs.. is extrapolated")
@pytest.mark.parametrize(("formula", "columns", "expected"), CASES, ids=[c[0] for c in CASES])
def test_coefficients_are_those_of_lm(table, formula, columns, expected):
    fit = mixreg(formula, table[columns] if columns else table, K=1, n_jobs=1)
    estimates = fit.tidy().query("term != 'sigma'")["estimate"].dropna()
    assert_allclose(estimates, expected, rtol=1e-6, atol=1e-7)
    assert_allclose(fit.predict(table[5:7]), fit.fittedvalues[5:7])
