# %% [markdown]
# # Reweighting: does quitting smoking add weight?
#
# In the early 1970s a national health survey examined these 1,629 American smokers. By 1982 a
# quarter had quit. Nobody was assigned to quit, so the two groups differed from the start, and a
# plain comparison mixes the effect of quitting with those differences. We ask what the quitters
# would have gained had they kept on smoking. `datasets.describe("nhefs")` gives the columns and
# the source.

# %%
import numpy as np

from mixreg import datasets, densratio

smokers = datasets.load("nhefs").dropna(subset="wt82_71")  # those who were weighed again
quitters, others = smokers[smokers.qsmk == 1], smokers[smokers.qsmk == 0]
gained = quitters.wt82_71
print(f"Quitters gained {gained.mean():.2f} kg, and the others {others.wt82_71.mean():.2f} kg")

# %% [markdown]
# ## Weight the others to resemble the quitters
#
# The sample to be weighted comes first, and the one that it should resemble second. The formula
# leaves out the treatment and the outcome. Some people lack an income or a cholesterol level, and
# their rows are kept.

# %%
baseline = "~ . - qsmk - wt82_71"
ratio = densratio(others, quitters, formula=baseline)
print(ratio.summary())

# %% [markdown]
# Read it from the top.
#
# 1. **What differs?** The quitters were three years older, smoked less, and were more often white.
#    The p-values allow for looking at 11 columns. `ratio.drivers()` has the whole table.
# 2. **What do the weights cost?** Unequal weights waste rows: these 1,163 are worth about 950.
# 3. **Do they work?** Gaps of up to 0.28 standard deviations all end under 0.1, the usual aim.
#    The verdict says so, and that the weights beat constant ones on rows that the fit did not see.

# %%
figure = ratio.plot()

# %% [markdown]
# Older smokers get the larger weights, and no row stands in for more than about three.
#
# ## The effect
#
# `mean` estimates the mean of a column of the first sample, as it would be in the second.

# %%
had_they_smoked = ratio.mean("wt82_71")
print(had_they_smoked.round(2))

# %% [markdown]
# `weighted` is the plain weighted mean. The `estimate` also corrects it, by a regression, for the
# small gaps that remain. Here they matter, since weight gain falls steeply with age.

# %%
effect = gained.mean() - had_they_smoked["estimate"]
error = np.hypot(gained.sem(), had_they_smoked["std_error"])
print(f"Quitting added {effect:.1f} kg, with a standard error of about {error:.1f}")

# %% [markdown]
# That is nearly a kilogram more than the plain comparison: the quitters were older, and would
# have gained less than the others did. Adding the two variances is a little cautious, as both
# means rise and fall with the quitters' ages.
#
# ## Exact balance
#
# By default a gap is closed only as far as it exceeds sampling error. `calibrate="exact"` makes
# every mean agree, as entropy balancing does. The plain weighted mean then needs no correction.

# %%
exact = densratio(others, quitters, formula=baseline, calibrate="exact")
print(f"Largest gap: {exact.balance()['after'].abs().max():.3f} sd")
print(f"Effect: {gained.mean() - np.average(others.wt82_71, weights=exact.weights):.1f} kg")

# %% [markdown]
# ## The effect for everyone
#
# To ask what would have happened had all or none of them quit, weight each group to the whole.

# %%
if_all, if_none = (
    densratio(group, smokers, formula=baseline).mean("wt82_71") for group in (quitters, others)
)
print(f"Average effect: {if_all['estimate'] - if_none['estimate']:.1f} kg")

# %% [markdown]
# All of this assumes that the 11 columns hold everything that bears on both quitting and weight.
# No balance table can check that. It also leaves out the 63 people who were not weighed again.
