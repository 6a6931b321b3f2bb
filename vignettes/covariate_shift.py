# %% [markdown]
# # Density ratios and covariate shift
#
# The rows that you have measured are seldom a fair sample of the rows that you care about. If the
# two differ only in their covariates, one weight per row repairs the difference: the ratio
# p_test / p_train of the covariates' densities. This vignette estimates it, checks it, and uses it.
#
# ## How often does a population see a doctor?
#
# The RAND Health Insurance Experiment counted visits to a doctor. Its public-domain data come with
# statsmodels, in the extract of Cameron and Trivedi (2005).
#
# We set 5,000 records aside as the population. From the rest we simulate a study that healthy
# people join more readily. The records are real and the selection is ours, so that we can check
# the answer at the end.

# %%
import numpy as np
import pandas as pd
from scipy.special import expit
from statsmodels.datasets import randhie

from mixreg import datasets, densratio, shiftreg

rand = randhie.load_pandas().data
ratings = {"poor": rand.hlthp == 1, "fair": rand.hlthf == 1, "good": rand.hlthg == 1}
records = pd.DataFrame(
    {
        "visits": rand.mdvis,
        "diseases": rand.disea,
        "limited": rand.physlm > 0.5,
        "health": np.select(list(ratings.values()), list(ratings), "excellent"),
    }
)
population = records.sample(5000, random_state=0)
others = records.drop(population.index)
joins = expit(0.5 - 0.12 * others.diseases - others.limited)
study = others[np.random.default_rng(0).random(len(others)) < joins]

# %% [markdown]
# The sample to be weighted comes first, and the one that it should resemble second. The response
# must stay out of the ratio: for a real population we would not have it.

# %%
ratio = densratio(study, population, formula="~ . - visits")
print(ratio.summary())

# %% [markdown]
# Read it in three steps.
#
# 1. **What changed?** All three columns, and the number of chronic diseases most. `ratio.test()`
#    gives one p-value for the whole table.
# 2. **What do the weights cost?** Unequal weights waste rows: these 4,623 are worth about 2,800.
# 3. **Do they repair the shift?** The study's members had fewer diseases, by half a standard
#    deviation. After weighting, no gap is above 0.02. Under 0.1 is the usual aim.

# %%
figure = ratio.plot()

# %% [markdown]
# The ratio rises with the number of diseases, and the few very ill members each stand in for many.
# The balance plot shows each gap closing. Now the answer:

# %%
found = ratio.mean("visits")
print(f"Study, as it stands  {study.visits.mean():.2f} visits")
print(f"Study, weighted      {found.estimate:.2f} ± {found.conf_high - found.estimate:.2f}")
print(f"Population           {population.visits.mean():.2f}")

# %% [markdown]
# Weighting removes most of the bias, without ever having seen the population's visits.
#
# ## Should a regression be weighted too?
#
# Not always. A model that is right everywhere is best fitted without weights, which only add noise.
# `shiftreg` raises the weights to a power between 0 and 1, and picks the power by the error that it
# expects on the test rows.

# %%
fit = shiftreg("visits ~ diseases + limited + health", study, population, ratio=ratio)
print(fit.summary())

# %% [markdown]
# It chose the power 0, which is the ordinary fit. The regression already adjusts for the covariates
# that shifted, and the weights have nothing to add.
#
# ## When the model is wrong
#
# An engine burning ethanol emits most nitrogen oxide near the ideal mix of air and fuel (Brinkman,
# 1981). An engineer wants a straight-line rule for lean mixes only, but the measured runs cover the
# whole range. We train on every second run, and ask for the lean ones among the others.

# %%
ethanol = datasets.load("ethanol")
measured, lean = ethanol[::2], ethanol[1::2].query("Equivalence < 0.9")
line = shiftreg("NO ~ Equivalence", measured, lean)
print(line.summary())
figure = line.plot(["fit", "tuning"])

# %% [markdown]
# Without weights the line is nearly flat, as it averages the two sides of the hump. With them it
# follows the side that was asked about, and cross-validation takes the weights in full. The other
# remedy is a model that bends. Since we do know NO for the lean runs, we can compare all three.

# %%
fits = {
    "line, unweighted": shiftreg("NO ~ Equivalence", measured, lean, flatten=0),
    "line, weighted": line,
    "kernel model": shiftreg("NO ~ Equivalence", measured, lean, model="kernel"),
}
for name, each in fits.items():
    error = np.sqrt(np.mean((each.predict(lean) - lean.NO) ** 2))
    print(f"{name:17} root mean squared error {error:.2f}")

# %% [markdown]
# Weights cut the line's error by a third while it stays a line. The flexible model does better.
#
# ## What weights cannot do
#
# - They cannot stand in for test rows that lie where there are no training rows. `densratio` warns
#   when many do.
# - They assume that the response depends on the covariates in the same way in both samples. Nothing
#   in the covariates can check that.
#
# For a mixture of regressions, pass the same result on: `mixreg(..., importance_weights=ratio)`.
