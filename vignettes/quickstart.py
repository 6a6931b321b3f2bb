# %% [markdown]
# # Getting started: two kinds of engine run
#
# An engine burnt ethanol in 88 runs, and the nitrogen oxides (`NO`) in its exhaust were measured.
# Can the exhaust tell us how rich the mix of air and fuel was (`Equivalence`)?

# %%
from mixreg import datasets, mixreg

ethanol = datasets.load("ethanol")
ax = ethanol.plot.scatter("NO", "Equivalence", figsize=(5, 3.5))

# %% [markdown]
# Both lean and rich mixes burn cool and give little NO, so a low reading has two explanations. One
# regression would run down the empty middle. A mixture gives each branch its own line, and
# `weights` lets the chance of each branch change with NO.
#
# We do not know how many lines are needed, so we try one to nine.

# %%
fit = mixreg("Equivalence ~ NO", weights="~ NO", K=range(1, 10), data=ethanol)
print(fit.summary())

# %% [markdown]
# Read the line that begins "K =" first. Each parameter costs κ in log-likelihood, and at that price
# four lines score a little better than two. But they predict held-out runs no better, so two stay.
#
# Component 1 is the lean branch, which rises with NO, and component 2 is the rich one, which falls.
# The log-odds say that rich runs may become rarer as NO rises, but the interval includes 0. The
# entropy, near 1, says that most runs clearly belong to one branch.

# %%
print(fit.selection)

# %%
figure = fit.plot()

# %% [markdown]
# The step from one component to two gains over a hundred in log-likelihood. Later steps gain about
# a dozen, by giving each slightly curved branch a second straight piece. Those pieces are not
# further kinds of run. `fit.select(K=4)` returns that model without fitting it again.
#
# The estimates are also a data frame, `fit.tidy()`, and `augment` adds each run's component to the
# data.

# %%
print(fit.augment(ethanol).head().round(3).to_string())

# %% [markdown]
# ## What a new reading tells us

# %%
readings = {"NO": [1.0, 3.8]}
print(fit.predict(readings).round(3))
print(fit.hdr(readings, level=0.9).round(3))

# %% [markdown]
# At NO = 1 the mean is about 0.95, a value that no run with such a reading came near. The 90%
# highest-density region gives the honest answer, in two pieces: lean or rich, and how lean or how
# rich. At NO = 3.8 the branches have met, and one interval is enough.
#
# `fit.report("ethanol.html")` writes all of this to one page, and `fit.save("ethanol.mixreg")`
# keeps the fit.
