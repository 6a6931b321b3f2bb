# %% [markdown]
# # Predicting a whole distribution
#
# A mean is seldom all that a decision needs. `densreg` gives the whole law of the response, and
# checks itself on rows that it held out.
#
# We begin where the law can be seen. In the ethanol data, a low reading of NO has two explanations.

# %%
from mixreg import datasets, densreg

engine = densreg("Equivalence ~ NO", datasets.load("ethanol"))
ax = engine.plot("density")

# %% [markdown]
# We named no number of components and no curve. At NO = 1 the mean lies where no run ever was, and
# the equal-tailed interval spans the gap. The highest-density region has a piece for each branch.

# %%
low = {"NO": [1.0]}
print(engine.predict(low), engine.interval(low, level=0.8), engine.hdr(low, level=0.8), sep="\n\n")

# %% [markdown]
# ## Several covariates
#
# How much weight will a smoker gain over the next eleven years? We keep a quarter of the people
# aside, to check the fit's own account of itself.

# %%
smokers = datasets.load("nhefs").dropna(subset="wt82_71")
test = smokers.sample(frac=0.25, random_state=0)
fit = densreg("wt82_71 ~ qsmk + sex + age + wt71 + smokeintensity", smokers.drop(test.index))
print(fit.summary())

# %% [markdown]
# Every figure there is from held-out rows. The covariates say little about the mean, so the CRPS is
# near the linear model's. The gain is in the shape: changes in weight have long tails, and the
# linear model's 50% intervals are too wide because it must stretch one Gaussian over them.

# %%
figure = fit.plot(x="wt71")

# %% [markdown]
# Heavier people are harder to predict. The people whom we kept aside give about the same scores.

# %%
print(fit.score(), fit.score(test), sep="\n\n")

# %% [markdown]
# ## Answers for one person
#
# Here is one man, as he would be if he went on smoking and if he quit. This is a prediction for
# people like each of them, and not by itself the effect of quitting.

# %%
man = {"qsmk": [0, 1], "sex": ["male"] * 2, "age": [40] * 2, "wt71": [80] * 2}
man["smokeintensity"] = [20] * 2
print(fit.quantile(man, q=[0.1, 0.5, 0.9]))
print("The chance of gaining over 10 kg:", 1 - fit.cdf(man | {"wt82_71": [10] * 2}).to_numpy())

# %% [markdown]
# Far from the data the intervals widen, and the mean stays within reason.

# %%
giants = {name: values[:1] * 3 for name, values in man.items()} | {"wt71": [80, 250, 1000]}
print(fit.interval(giants, level=0.9).assign(mean=fit.predict(giants)))
