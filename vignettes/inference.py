# %% [markdown]
# # Inference, diagnostics and prediction regions
#
# A musician heard a note whose overtones had been stretched, and tuned a second note to its octave.
# One theory says that the ear remembers the octave, so `tuned` stays at 2. Another says that it
# matches the overtones, so `tuned` follows `stretchratio`. Which did the musician do?

# %%
import numpy as np
import pandas as pd

from mixreg import datasets, lrtest, mixreg

tone = datasets.load("tone")
fit = mixreg("tuned ~ stretchratio", tone, K=2)
print(fit.summary())

# %% [markdown]
# ## Look before you test
#
# The summary found a line with slope 1 and a tiny sigma, and a broad line for all other trials. A
# mixture's likelihood often has several maxima, so see what else the search met.

# %%
print(fit.modes.drop(columns="mixture").round(2))
rival = mixreg("tuned ~ stretchratio", tone, start=fit.modes["mixture"].iloc[1])
print(rival.params["mean"].round(3))

# %% [markdown]
# The rival is only four units of log-likelihood behind, and tells another story: a tight flat line,
# and a loose one of slope 1. When two such different fits are so close, suspect the model. If it
# were right, the quantile residuals would lie along the diagonal of the QQ plot.

# %%
figure = fit.plot(["data", "qq"])

# %% [markdown]
# They do not. Both strategies are precise most of the time, with some wild trials, and a Gaussian
# mixture can make only one of its lines narrow. Student components let both be.

# %%
robust = mixreg("tuned ~ stretchratio", tone, K=2, family="student")
print(robust.summary())
figure = robust.plot(["data", "qq"])

# %% [markdown]
# The log-likelihood gains about 80 for two more parameters. The musician did both things: one line
# is almost flat at 2, and the other is almost exactly `tuned = stretchratio`. One error is
# withheld, and the note says why.
#
# ## Errors, three ways
#
# The table's errors come from the curvature of the likelihood. Sandwich errors do not assume that
# the model is right, and the bootstrap does not assume a large sample.

# %%
sandwich = mixreg("tuned ~ stretchratio", tone, K=2, family="student", cov_type="sandwich")
bootstrap = robust.bootstrap(500, kind="case")
errors = pd.DataFrame(
    {"observed": robust.bse, "sandwich": sandwich.bse, "bootstrap": bootstrap.bse}
)
print(errors.loc["mean"].round(4))

# %% [markdown]
# They are of one size, and all are tiny beside the gap between the slopes, which a Wald test
# confirms.

# %%
print(robust.wald_test("stretchratio"))

# %% [markdown]
# ## Does the stretch change the strategy?
#
# That is a question about the mixing weights. At one K, nested models can be compared by χ².

# %%
gated = mixreg("tuned ~ stretchratio", tone, weights="~ stretchratio", K=2, family="student")
print(lrtest(robust, gated))
print(gated.margins().round(3).to_string())
print(robust.shares().round(3))

# %% [markdown]
# There is no sign that it does. The marginal effect is the change in each strategy's chance for one
# unit of stretch, and its interval covers 0. About four trials in ten follow the overtones.
#
# A test of K has no χ² law, so there `lrtest` simulates from the smaller fit.

# %%
one = mixreg("tuned ~ stretchratio", tone, K=1, family="student")
print(lrtest(one, robust, B=99))

# %% [markdown]
# No simulated sample came near the real one, so the p-value is the least that 99 can give.
#
# ## Where will the next trial fall?

# %%
new = pd.DataFrame({"stretchratio": [2.8]})
for name, sets in {"interval": robust.interval(new, 0.8), "region": robust.hdr(new, 0.8)}.items():
    length = np.sum(sets["upper"] - sets["lower"])
    print(f"80% {name}, of length {length:.2f}:\n{sets.round(3)}\n")
ax = robust.plot("density")

# %% [markdown]
# Both should hold 80% of new trials. The interval spans the empty gap between the strategies, while
# the region leaves it out and is several times shorter.
