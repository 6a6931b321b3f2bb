# %% [markdown]
# # Choosing K: the slope heuristic and the oracle inequality
#
# In the ethanol data, one level of nitrogen oxides (`NO`) can come from a lean mix of air and fuel
# or from a rich one, so the regression needs at least two lines. Does it need more? And how sure
# can we be, from 88 runs of the engine?

# %%
from mixreg import datasets, mixreg, risk_study

ethanol = datasets.load("ethanol")
fit = mixreg("Equivalence ~ NO", ethanol, weights="~ NO", K=range(1, 10))
print(fit.selection)

# %% [markdown]
# The log-likelihood `llf` rises with every component, so it cannot choose. Each criterion charges
# a price κ for a parameter, and minimises −log L + κ·dim. AIC charges 1, which is so little that it
# takes nearly the largest model. BIC charges (ln n)/2.
#
# ## Reading the price from the data
#
# Once a model is large enough, more parameters only fit noise, and each gains about the same
# log-likelihood. That gain is the *minimal slope*. A lower price lets the largest models win. The
# slope heuristic charges twice the slope: once to cancel the flattery on the data in hand, and once
# more for the harm that the fitted noise does on new data.

# %%
figure = fit.plot(["slope", "jump", "criteria", "data"])

# %% [markdown]
# The upper plots estimate the slope in two ways. On the left, the large models lie on a line of
# slope about 1.6. On the right, the selected dimension collapses as κ passes a like value. That
# is over three times the ½ which AIC assumes, because a spare component is free to settle on
# whichever few points happen to line up.
#
# Twice the slope would exceed BIC's price, and `mixreg` keeps κ between AIC's and BIC's. At that
# price K = 4 scores best: two lines for each curved branch. But the criterion is nearly level from
# K = 2 to K = 4, and a search among many maxima flatters the larger models. So the default has a
# last check: it searches again in five folds, and keeps the smallest K that predicts the held-out
# runs about as well as any. Here that is 2, and the models that it passed over have no score.
#
# ## What the theory promises
#
# An *oracle* who knew the true density would pick the model of least risk. Montuelle and Le Pennec
# prove that a large enough penalty does nearly as well: the selected model's risk is within a
# constant factor of the best sum of bias and penalty. The constants are unknown, so `oracle()`
# gives no bound. It estimates the terms, and tests the choice by repeating the whole analysis.

# %%
oracle = fit.oracle()
print(oracle.summary())

# %%
figure = oracle.plot()

# %% [markdown]
# The summary opens with its verdict, and the rest is the evidence. The second component removes
# most of the bias. After it, bias falls about as fast as the error of estimation grows, so the
# estimated risk is flat. The held-out losses agree: K = 3 and K = 4 are level with K = 2, while one
# line is far worse, and the largest models are worse too.
#
# A fair report is that the data need two branches, and that more lines are no evidence of more
# kinds of run.
#
# ## The paper's experiment
#
# With a known truth we can measure the risk itself. The truth P is two straight lines, so the
# model with K = 2 is exactly right. This is a small version of the paper's study.

# %%
inside = risk_study("P", n=[500, 2000], K=range(1, 9), replicates=12)
print(inside.summary())
figure = inside.plot(["risk", "selected"])

# %% [markdown]
# The heuristic finds K = 2, whose risk is near dim/(2n), the value for a regular model. Past K = 2
# the risk grows with the dimension, at about twice that line. It is the same excess as we
# saw in the slope, and it is why AIC does eight to ten times worse than the oracle.
#
# The truth NP is two parabolas. No mixture of straight lines is right, and more lines only
# approximate it better.

# %%
outside = risk_study("NP", n=[500, 4000], K=range(1, 9), replicates=12)
print(outside.summary())
figure = outside.plot(["risk", "selected"])

# %% [markdown]
# Now the best K grows with n, and the selected K follows it, at a risk within about one and a half
# times the oracle's. The ethanol branches are curved too, so more runs would buy more lines. K then
# measures how much detail the data can support, and does not count populations.
#
# `risk_study(fit, n=[88, 500])` would run the same experiment with our own fit as the truth. The
# full study, with K up to 20 and 55 samples, is on the [performance page](../performance.md).
