"""Compare formulas with R's model.matrix, lm and predict.

    python benchmarks/formula_against_r.py [--random 1000] [--seed 0] [--store]

A formula agrees if its columns, its coefficients, its fitted values and its predictions for new
rows are R's. Otherwise it must be refused. --store rewrites the sample that the tests hold.
"""

import argparse
import json
import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from formula_cases import DELIBERATE, DOTTED, FACTORS, FORMULAS, random_terms, table
from peers import run_r

from mixreg import MixregError, mixreg
from mixreg.formula.columns import Schema
from mixreg.formula.matrices import Design, columns_of, declared_factors, is_offset
from mixreg.formula.translator import Translator, sides

STORE = Path(__file__).parents[1] / "tests/formula/from_r"
NEW_ROWS = 12
RELEARNT_BY_R = r"cut\(\w+, (\d|quantile)|\(scale\(|as.numeric\(factor|polym\("
"""Terms for which R's own predict is wrong, as it does not keep what they learnt."""

IN_R = """
library(splines)
invisible(Sys.setlocale("LC_COLLATE", "C"))
prepare <- function(d) {
  names(d)[names(d) == "my.var"] <- "my var"
  for (name in unique(factors$name))
    d[[name]] <- factor(d[[name]], factors$level[factors$name == name], ordered = name == "o")
  d$code <- as.character(d$code)
  d$b <- as.logical(d$b)
  d$day <- as.Date(d$day)
  d
}
data <- prepare(data)
new <- prepare(new)
answer <- lapply(seq_len(nrow(cases)), function(i) tryCatch(suppressWarnings({
  fit <- lm(as.formula(cases$formula[i]), if (cases$dotted[i]) data[dotted$name] else data)
  list(columns = t(model.matrix(fit)), coefficients = I(unname(coef(fit))),
       fitted = I(as.vector(fitted(fit))),
       predicted = I(tryCatch(as.vector(predict(fit, new)), error = function(e) numeric())))
}), error = function(e) list(error = conditionMessage(e))))
"""


def has_dot(formula):
    return bool(re.search(r"(?<![\w.])\.(?![\w.])", formula))


def answers_of_r(formulas, data, new):
    cases = pd.DataFrame({"formula": formulas, "dotted": list(map(has_dot, formulas))})
    factors = pd.Series(FACTORS, name="level").explode().rename_axis("name").reset_index()
    dotted = pd.DataFrame({"name": DOTTED})
    return run_r(IN_R, data=data, new=new, cases=cases, factors=factors, dotted=dotted)


def numbers(values):
    return np.array([np.nan if value in ("NA", None) else value for value in values], float)


def our_columns(formula, data):
    translator = Translator(data, {})
    source = translator.predictors(sides(formula)[1], ["y"])
    _, rows = Schema.learn(data, columns_of([source]), declared_factors([source]))
    design, matrix = Design.learn(source, translator.captured, rows)
    return matrix[[not is_offset(term) for term in design.terms]]


def same(ours, theirs):
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-6, atol=1e-7)


def verdict(formula, data, new, theirs):
    """Return how one formula fares, and a detail."""
    data = data[DOTTED] if has_dot(formula) else data
    try:
        fit = mixreg(formula, data, K=1, n_jobs=1)
    except MixregError as error:
        return ("both refuse", "") if "error" in theirs else ("refused", str(error))
    if "error" in theirs:
        return "only R refuses", theirs["error"]
    coefficients, estimates = numbers(theirs["coefficients"]), fit.tidy()
    estimates = estimates.loc[estimates["term"] != "sigma", "estimate"].dropna()
    pairs = {
        "columns": (our_columns(formula, data), np.reshape(theirs["columns"], (-1, len(data)))),
        "coefficients": (estimates, coefficients[~np.isnan(coefficients)]),
        "fitted values": (fit.fittedvalues, theirs["fitted"]),
    }
    # R learns some terms again from the new rows, so those rows are checked against the fit too.
    pairs["predictions of fitted rows"] = fit.predict(data[:3]), theirs["fitted"][:3]
    if len(theirs["predicted"]) and not re.search(RELEARNT_BY_R, formula):
        predicted = numbers(theirs["predicted"])
        known = np.isfinite(predicted)
        pairs["predictions"] = fit.predict(new[known]), predicted[known]
    differing = [what for what, pair in pairs.items() if not same(*pair)]
    if not differing:
        return "agrees", ""
    if formula in DELIBERATE:
        return "differs on purpose", DELIBERATE[formula]
    return "SILENT DIFFERENCE", ", ".join(differing)


def store(data, answers):
    STORE.mkdir(exist_ok=True)
    data.to_csv(STORE / "table.csv", index=False)
    (STORE / "factors.json").write_text(json.dumps(FACTORS) + "\n")
    lines = []
    for formula, answer in answers.items():
        values = [float(f"{v:.8g}") for v in numbers(answer["coefficients"]) if not np.isnan(v)]
        if len(values) <= 20:
            columns = DOTTED if has_dot(formula) else None
            lines.append(json.dumps([formula, columns, values]))
    (STORE / "coefficients.jsonl").write_text("\n".join(lines) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", type=int, default=0, help="random formulas to add")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--store", action="store_true")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    written = [*FORMULAS, *DELIBERATE]
    formulas = written + [f"y ~ {random_terms(rng)}" for _ in range(options.random)]
    data, new = table(seed=options.seed), table(NEW_ROWS, options.seed + 1)
    new["x"] *= 1.1
    new["z"] = new["z"].clip(-2, 2)
    answers = answers_of_r(formulas, data, new)
    warnings.simplefilter("ignore")
    counts, agreed = {"written": Counter(), "random": Counter()}, {}
    for at, (formula, theirs) in enumerate(zip(formulas, answers, strict=True)):
        outcome, detail = verdict(formula, data, new, theirs)
        counts["written" if at < len(written) else "random"][outcome] += 1
        if outcome != "agrees":
            print(f"{outcome}: {formula}\n    {detail}")
        else:
            agreed[formula] = theirs
    for kind, outcomes in counts.items():
        print(f"{outcomes.total()} {kind} formulas: {dict(outcomes)}")
    if options.store:
        store(data, agreed)
    raise SystemExit(any("SILENT DIFFERENCE" in outcomes for outcomes in counts.values()))


if __name__ == "__main__":
    main()
