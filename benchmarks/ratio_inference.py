"""The level and power of `test`, the ranking of `drivers`, and the coverage of `mean`.

python benchmarks/ratio_inference.py [power] [coverage] [--trials N]
"""

import numpy as np
import pandas as pd
from ratio_common import densratio, print_table, run_studies
from scipy import stats
from scipy.special import expit

# From a standard normal column to the changed one.
CHANGES = {
    "none": lambda x, rng: x,
    "mean + 0.25 sd": lambda x, rng: x + 0.25,
    "sd × 1.4": lambda x, rng: 1.4 * x,
    "skewed": lambda x, rng: stats.gamma.ppf(stats.norm.cdf(x), 1.5, -(1.5**0.5), 1.5**-0.5),
    "two modes": lambda x, rng: 0.85 * np.sign(x) + 0.53 * rng.standard_normal(len(x)),
    "20% stuck at 0": lambda x, rng: x * (rng.random(len(x)) > 0.2),
}


def power(trials=200):
    print("Share of samples rejected at 5%, with 500 + 500 rows and a change in one column")
    rows = []
    for width in 5, 30:
        for name, change in CHANGES.items():
            found = []
            for seed in range(trials * (3 if name == "none" else 1)):
                rng = np.random.default_rng([seed, width])
                train, test = rng.standard_normal((2, 500, width))
                test[:, 2] = change(test[:, 2], rng)
                # Neither the test nor the drivers depend on the fit, so a quick one serves.
                ratio = densratio(train, test, centers=5, bandwidth=1, penalty=1, seed=seed)
                rival = stats.ks_2samp(train, test, method="asymp").pvalue
                is_first = ratio.drivers().index[0] == "x3", rival.argmin() == 2
                pvalues = ratio.test(199).pvalue, rival.min() * width
                found.append([*np.less_equal(pvalues, 0.05), *is_first])
            rows.append([name, width, *np.mean(found, axis=0)])
    head = ["test()", "Kolmogorov-Smirnov", "first in drivers()", "first by Kolmogorov-Smirnov"]
    print_table(["change", "columns", *head], rows)


def people(rng, n):
    return pd.DataFrame(
        {
            "a": rng.standard_normal(n),
            "b": rng.standard_normal(n),
            "income": rng.lognormal(0, 0.7, n),
            "g": rng.choice(list("pqrs"), n, p=[0.4, 0.3, 0.2, 0.1]),
        }
    )


SELECTIONS = {
    "none": lambda f: np.full(len(f), 0.5),
    "logistic": lambda f: expit(f.a - 0.5 * np.log(f.income) + (f.g == "q") - 1),
    "threshold": lambda f: np.where(f.a > 0.4, 1, 0.2) * np.where(f.income > 1, 0.6, 1),
    "interaction": lambda f: 0.05 + 0.95 * expit(1.5 * f.a * f.b + f.a - 0.5),
}
OUTCOMES = {
    "linear": lambda f, rng: f.a + 0.5 * f.income + rng.standard_normal(len(f)),
    "bent": lambda f, rng: (
        np.sin(2 * f.a) + f.a * f.b + (f.income > 1) + rng.normal(0, 0.5, len(f))
    ),
    "0 or 1": lambda f, rng: rng.random(len(f)) < expit(2 * f.a - 1 + (f.g == "p")),
    "skewed": lambda f, rng: rng.gamma(2, np.exp(0.4 * f.a) * f.income**0.5),
}


def coverage(trials=400):
    print("Share of the 95% intervals of mean() that cover, by the outcome")
    rows, everyone = [], people(rng := np.random.default_rng(0), 2_000_000)
    values = pd.DataFrame({name: draw(everyone, rng) for name, draw in OUTCOMES.items()})
    for name, chance in SELECTIONS.items():
        truth = np.average(values.to_numpy(float), 0, chance(everyone))
        for n, m in (300, 300), (1500, 500):
            covered = []
            for seed in range(trials):
                rng = np.random.default_rng([seed, n])
                train, pool = people(rng, n), people(rng, 6 * m)
                ratio = densratio(train, pool[rng.random(len(pool)) < chance(pool)][:m])
                found = ratio.mean(
                    pd.DataFrame({k: draw(train, rng) for k, draw in OUTCOMES.items()})
                )
                covered.append((found.conf_low <= truth) & (truth <= found.conf_high))
            rows.append([name, f"{n:,} + {m}", *np.mean(covered, axis=0)])
    rows.append(["mean", "", *np.mean([row[2:] for row in rows], axis=0)])
    print_table(["selection", "rows", *OUTCOMES], rows)


if __name__ == "__main__":
    run_studies([power, coverage], __doc__)
