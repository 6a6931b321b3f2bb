"""Time bands and margins against statsmodels, and the other tables against the fit itself.

python benchmarks/derived_speed.py
"""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from peers import timed

from mixreg import mixreg

NUMBERS = [f"x{at}" for at in range(6)]
FORMULA = f"y ~ {' + '.join(NUMBERS)} + g"


def table(n):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 7)), columns=[*NUMBERS, "age"])
    data["g"] = pd.Categorical(rng.choice(list("abcd"), n))
    return data.assign(y=rng.poisson(np.exp(0.3 * data["x0"] + 2 * (rng.random(n) < 0.4))))


def calls(data):
    one, two = (mixreg(FORMULA, data, family="poisson", K=K) for K in (1, 2))
    glm = smf.glm(FORMULA, data, family=sm.families.Poisson()).fit()
    counts = smf.poisson(FORMULA, data).fit(start_params=glm.params, disp=0)
    return {
        "bands": lambda: one.predict(data, se=True),
        "bands, statsmodels": lambda: glm.get_prediction(data).summary_frame(),
        "margins": lambda: one.margins(of="mean"),
        "margins, statsmodels": lambda: counts.get_margeff(dummy=True).summary_frame(),
        "K = 2: the fit": two.update,
        "K = 2: bands by component": lambda: two.predict(data, component="all", se=True),
        "K = 2: margins": lambda: two.margins(of="mean"),
        "K = 2: profile": lambda: two.profile("~ age"),
        "K = 2: classification": two.classification_table,
    }


def main():
    times = {
        f"n = {n:,}": {name: 1000 * timed(call, 3)[0] for name, call in calls(table(n)).items()}
        for n in (2000, 100_000)
    }
    print("Milliseconds\n", pd.DataFrame(times).round(1).to_string(), sep="")


if __name__ == "__main__":
    main()
