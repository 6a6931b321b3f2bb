# %% [markdown]
# # Outliers, with p-values
#
# A laboratory has an archive of benign breast biopsies, and a new batch to screen. Which of the new
# ones do not look benign? No malignant case is needed to answer that, only a clean reference.
#
# The data are the Wisconsin diagnostic measurements of cell nuclei, by W. H. Wolberg, W. N. Street
# and O. L. Mangasarian (1995), as scikit-learn ships them. We make an archive of 280 benign cases,
# and a batch of the other 77 with 25 malignant ones. The diagnoses serve only to mark our answers.

# %%
import pandas as pd
from sklearn.datasets import load_breast_cancer

from mixreg import outliers

cancer = load_breast_cancer(as_frame=True)
nuclei, is_malignant = cancer.data, cancer.target == 0
benign = nuclei[~is_malignant].sample(frac=1, random_state=0)
archive = benign[:280]
batch = pd.concat([benign[280:], nuclei[is_malignant].sample(25, random_state=0)]).sort_index()

# %% [markdown]
# We look at the size, texture, outline and smoothness of each biopsy's worst nuclei. Names with
# spaces go in backticks, as in R.

# %%
features = "~ `worst radius` + `worst texture` + `worst concave points` + `worst smoothness`"
found = outliers(archive, batch, formula=features)
print(found.summary())

# %% [markdown]
# The score grows with the distance to the nearest cases of the archive, and with any one value far
# beyond its column's usual range. Each of the archive's cases is scored against the other 279, and
# a p-value is a new case's rank among those scores. So it does not rest on the score being good.
#
# The table names the feature in which each case lies furthest from the archive.

# %%
figure = found.plot()

# %% [markdown]
# At the top right, the smallest p-values lie far under the dotted line that a clean batch would
# follow, and those up to the last one under the solid line are flagged. At the bottom left, the
# batch has a tail of high scores that the archive lacks.
#
# ## How many of the flags are right?
#
# `flag(fdr=0.1)` promises that on average at most one flag in ten is a benign case. A higher rate
# misses fewer malignant ones, and raises more false alarms.

# %%
truth = is_malignant[batch.index]
for fdr in 0.05, 0.1, 0.2:
    flags = found.flag(fdr)
    print(
        f"fdr {fdr:4}: {(flags & truth).sum()} of 25 found, {(flags & ~truth).sum()} false alarms"
    )

# %% [markdown]
# The promise is about the average over many batches, so one batch can pass the rate a little.
#
# ## Cases that come later
#
# Fit the archive once, and score each case as it arrives. Its p-value is the one that it would get
# in a batch.

# %%
screen = outliers(archive, formula=features)
print(screen.predict(batch[:5]).round(3))

# %% [markdown]
# ## Two ways to find little
#
# The first is to use every column. Each feature that says little about the question blurs the
# distances. Choose the features from what you know, and before you see the flags: trying sets
# until something is flagged spoils the p-values.

# %%
everything = outliers(archive, batch)
print(f"With all 30 features: {everything.flag().sum()} flagged")
print(f"Malignant among the 10 highest scores: {truth[everything.top(10).index].sum()}")

# %% [markdown]
# The ranking is still good, but a few benign cases of the archive are now as extreme as the
# malignant ones, and that is enough to lift the p-values.
#
# The second is a small reference. Among 280 rows, no rank can give a p-value under 1/281. That is
# not small enough to single out one case among many, and the result says so.

# %%
lone = outliers(archive, batch[~truth | (batch.index == found.top(1).index[0])], formula=features)
print(lone.top(3).round(3))
print(*lone.notes)

# %% [markdown]
# The malignant case has by far the highest score, so look at it first. To flag it with a
# guarantee takes a larger archive.
#
# All of this assumes that regular cases of the batch are like those of the archive. A new
# microscope would make every case an outlier. `densratio(archive, controls).test()` checks for
# that, on new cases that are known to be regular.
