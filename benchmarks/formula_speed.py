"""Time the coding of formulas against formulaic, and the prediction of one new row.

python benchmarks/formula_speed.py
"""

import formulaic
import pandas as pd
from formula_cases import table
from peers import timed

from mixreg import mixreg
from mixreg.formula.columns import Schema
from mixreg.formula.matrices import Design
from mixreg.formula.sources import Sources

TERMS = ["x + z", "x * g + h", "log(x) + I(z**2) + C(k)", "poly(x, 3) * g", "bs(x, df=6) + z"]
ROWS = 1_000_000


def coded(terms, data):
    sources = Sources.of(data, {}, one_sided={"terms": [f"~ {terms}"]})
    _, rows = Schema.learn(data, sources.columns, sources.factors)
    return Design.learn(sources.predictors[0], sources.captured, rows)


def main():
    small, large, rows = table(), table(ROWS), {}
    for terms in TERMS:
        fit, row = mixreg(f"y ~ {terms}", small, K=2), small[:1]
        spec = formulaic.model_matrix(terms, small, output="numpy").model_spec
        calls = {
            "predict a row": (lambda: fit.predict(row), 200),  # noqa: B023
            "formulaic codes it": (lambda: spec.get_model_matrix(row), 200),  # noqa: B023
            f"code {ROWS:,} rows": (lambda: coded(terms, large), 3),  # noqa: B023
            "formulaic": (lambda: formulaic.model_matrix(terms, large, output="numpy"), 3),  # noqa: B023
        }
        rows[terms] = {name: 1000 * timed(*call)[0] for name, call in calls.items()}
    print("Milliseconds\n", pd.DataFrame(rows).T.round(2).to_string(), sep="")


if __name__ == "__main__":
    main()
