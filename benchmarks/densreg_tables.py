"""densreg against the default mixreg and one regression, on real tables.

python benchmarks/densreg_tables.py DATA

DATA holds tables/, with an index.csv of formulas and a `held_out` column in each file.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from mixture_real import crps, read_tables, scores

from mixreg import densreg, mixreg


def main(folder):
    rows = {}
    for name, formula, weights, train, test in read_tables(folder):
        chosen, y = mixreg(formula, train, weights=weights, n_jobs=1), test.iloc[:, 0]
        start = time.process_time()
        fit = densreg(formula, train, n_jobs=1)
        row, one = {"seconds": time.process_time() - start, "n": len(train)}, chosen.select(K=1)
        row |= scores(fit, one, test, y)
        rows[name] = row | {"over mixreg": row["crps"] * crps(one, test, y) / crps(chosen, test, y)}
    found = pd.DataFrame(rows).T
    for title, part in {"all": found, "even": found[::2], "odd": found[1::2]}.items():
        ratios = np.exp(np.log(part[["over mixreg", "crps"]]).mean())
        print(
            f"{title}, {len(part)} tables: CRPS {ratios.iloc[0]:.3f} of mixreg's and "
            f"{ratios.iloc[1]:.3f} of K = 1's. Against K = 1 the median gain is "
            f"{part['gain'].median():.2f} nats a row, and the least {part['gain'].min():.2f}"
        )
    print(f"CRPS is below mixreg's on {(found['over mixreg'] < 1).sum()}")
    print(f"90% intervals cover {found.query('n < 200')['coverage'].mean():.1%} under 200 rows")
    print(f"and {found.query('n >= 200')['coverage'].mean():.1%} on the others")
    print(f"{found['seconds'].sum():.1f} s of one core")
    print(found.nsmallest(4, "gain").round(2), found.nlargest(4, "over mixreg").round(2), sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
