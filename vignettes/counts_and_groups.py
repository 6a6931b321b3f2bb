# %% [markdown]
# # Health-care counts and growth trajectories
#
# Two analyses, each from the first fit to the table for a paper.
#
# ## Does a higher price keep people from the doctor?
#
# The RAND Health Insurance Experiment assigned families to plans under which they paid from none to
# nearly all of their bills. Its public-domain data come with statsmodels, in the extract of Cameron
# and Trivedi (2005). `price` is the share that the patient paid. Start with Poisson regression.

# %%
import numpy as np
import pandas as pd
from statsmodels.datasets import randhie

from mixreg import compare, datasets, mixreg

rand = randhie.load_pandas().data
people = pd.DataFrame(
    {
        "visits": rand.mdvis,
        "price": np.expm1(rand.lncoins).round() / 100,
        "diseases": rand.disea,
        "limited": rand.physlm > 0.5,
    }
)
poisson = mixreg("visits ~ price + diseases + limited", people, family="poisson", K=1)
print(*poisson.notes, sep="\n")

# %% [markdown]
# The notes name two remedies, and a third is that there are two kinds of patient. Try all three.

# %%
negbin = poisson.update(family="negbin")
inflated = negbin.update(inflate=0, weights="~ price + diseases")
classes = negbin.update(K=2).relabel(names=["light", "heavy"])
fits = {"Poisson": poisson, "negbin": negbin, "inflated": inflated, "two kinds": classes}
print(compare(fits, estimates=False))

# %% [markdown]
# The negative binomial removes most of the misfit. Extra zeros then add little, and two kinds of
# patient add much more. Their entropy is low, so the kinds describe the population well, but one
# count says little about which kind a person is.

# %%
print(classes.summary(wide=True))
figure = classes.plot(["curves", "qq"], x="price")

# %% [markdown]
# The coefficients are the logs of rate ratios. Margins give the same effects in visits.

# %%
ratios = classes.tidy(exponentiate=True).query("term == 'price'")
print(ratios[["component", "estimate", "conf_low", "conf_high"]].round(2))
print(classes.margins(of="mean")[["estimate", "std_error"]].round(2))

# %% [markdown]
# Going from free care to the full price cuts the light users' visits by 40%, and does nothing that
# we can see to the heavy users'. Over everyone, that is about one visit fewer.
#
# The extract does not say which records are of one person or family. With such a column,
# `cluster=` would widen these errors.
#
# ## Do patients follow different courses?
#
# The Mayo Clinic followed 312 patients with a liver disease, and measured their bilirubin at each
# visit. `groups` keeps all of a patient's visits in one class.

# %%
visits = datasets.load("pbcseq").eval("years = day / 365.25").eval("died = status == 2")
plain = mixreg("log(bili) ~ years", visits, groups="id", K=3)
print(plain.notes[0])

# %% [markdown]
# Patients differ by degree, and without random effects the classes can only cut that range into
# slices. `random` gives each patient a level and a slope of their own around their class's line.

# %%
courses = mixreg("log(bili) ~ years", visits, groups="id", random="~ years")
courses = courses.select(K=3).relabel(names=["stable", "slow", "fast"])
print(courses.summary(wide=True))
ax = courses.plot("trajectories")

# %% [markdown]
# A quarter of the patients stay level, a quarter rise by about 13% a year, and half start higher
# and rise by about 30% a year. The classes also differ in their scatter. How firmly can a patient
# be placed?

# %%
print(courses.classification_table().round(2))

# %% [markdown]
# Many patients are in doubt, so means by assigned class would understate how the classes differ.
# `profile` corrects for that. Neither death nor the arm of the trial was in the model.

# %%
profile = courses.profile("~ as.numeric(died) + trt")
print(profile[["estimate", "std_error", "p_value"]].round(2))

# %% [markdown]
# Deaths during follow-up go from about none on the stable course to 70% on the fast one. (The
# correction can take a share just past 0.) The arms of the trial are spread evenly. Death ends a
# patient's visits, so read this as a description of the classes, and not as a model of survival.
#
# Last, predict for a new patient from three early visits. The prediction uses the patient's
# posterior over the classes, and their own level and slope within each.

# %%
history = pd.DataFrame({"years": [0, 0.5, 1], "bili": [0.8, 1.1, 1.5]})
ahead = pd.DataFrame({"years": [2, 4]})
expected = {"anyone": courses.predict(ahead), "this one": courses.predict(ahead, given=history)}
print(ahead.join(np.exp(pd.DataFrame(expected))).round(1))
