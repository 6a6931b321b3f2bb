# %% [markdown]
# # Mapping Indian Pines
#
# In June 1992 an aircraft measured the light from three kilometres of Indiana farmland, in 200
# usable bands at each pixel. We first map it from those spectra alone, then show the model a few
# fields whose crops are known, and end with a named map for a GIS. The scene's authors,
# Baumgardner, Biehl and Landgrebe, published the land cover of about half the pixels, against which
# we score the maps.
#
# ## A first map, without labels

# %%
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from mixreg import datasets, segment

scene = datasets.load("indian_pines")
maps = segment(scene, K=range(2, 20))
print(maps.summary())

# %% [markdown]
# The 200 bands became a few features: the combinations that vary most across the scene, compared
# with how much they vary from one pixel to the next. The features follow a Gaussian mixture with a
# component for each class. It is the model of `mixreg()`, with the pixel's position as the
# covariate of the weights.

# %%
maps.plot()

# %% [markdown]
# In false colour, leaves are red and bare soil is blue-green. The classes follow the fields. The
# spectra say what they are: those that dip at 680 nm and leap at 750 nm are green plants, and the
# flatter ones are fields where the young crop hardly covers the soil. The uncertainty shows where
# two classes compete for a pixel.
#
# ## How many classes?

# %%
maps.plot(["slope", "criteria"])

# %% [markdown]
# The likelihood never levels off, because a real scene has detail at every scale. BIC takes the
# pixels as independent, so it believes nearly every gain. The slope heuristic measures what the
# large models gain per parameter, and charges more than that. Every model is kept, so a finer map
# costs nothing, and `merge` joins and names its classes. Here the leap in their spectra sorts them.

# %%
finer = maps.select(K=16)
nearest_bands = [np.abs(scene.wavelengths - nm).argmin() for nm in (680, 800)]
red, infrared = (finer.spectra.iloc[:, band] for band in nearest_bands)
is_green = infrared > 1.5 * red
cover = finer.merge({"green": red.index[is_green], "bare": red.index[~is_green]})
print(cover.areas.round(2))
print(finer.score(scene).round(2))

# %% [markdown]
# Accuracy pairs each class with at most one of the 16 kinds of cover, and counts the pixels that
# then agree. No merging will part corn from soybeans, since in June both are mostly soil. For that
# the model must be told what matters.
#
# ## A few known fields
#
# We take a square of 5 × 5 pixels in each of 18 fields, as an analyst would draw it. Polygons from
# a GIS are placed by the cube's georeferencing. This cube has none, so ours are in pixels.

# %%
centres = {
    "corn": [(43, 37), (77, 77), (8, 64), (21, 130), (11, 40)],
    "soybeans": [(83, 48), (56, 86), (35, 104), (105, 8), (60, 20)],
    "grass": [(8, 80), (30, 51), (63, 104)],
    "hay": [(130, 47)],
    "wheat": [(27, 120)],
    "woods": [(95, 127), (100, 33)],
    "buildings": [(48, 16)],
}
square = np.array([(-2, -2), (3, -2), (3, 3), (-2, 3), (-2, -2)])
polygons = {
    name: {"type": "MultiPolygon", "coordinates": [[(square + at).tolist()] for at in places]}
    for name, places in centres.items()
}
colours = ["gold", "peru", "yellowgreen", "orchid", "wheat", "darkgreen", "firebrick"]
crops = segment(scene, labels=polygons).rename(colours=dict(zip(centres, colours, strict=True)))
print(crops.summary())

# %%
crops.plot(["training", "labels", "spectra", "anomaly"])

# %% [markdown]
# Each class now has several components, so that corn may be tilled or not. The labels spread from
# the squares to the pixels that are like them, and to those that they fade into on the ground. The
# table gives the share of each true cover that falls in each class.

# %%
labelled = scene.labels > 0
true = pd.Series(np.array(scene.classes)[scene.labels[labelled] - 1], name="true cover")
found = pd.Series(crops.labels[labelled], name="class").map(crops.classes)
print(pd.crosstab(true, found, normalize="index").round(2).to_string())

# %% [markdown]
# Covers that had no square, such as oats and alfalfa, go to the class that is most like them. A
# larger `K` would give such things classes of their own, and `anomaly` shows the pixels that fit
# every class badly: here the roads and some roofs.
#
# ## Taking the map away
#
# `write` makes a GeoTIFF or an ENVI file with the classes' names and colours, and the cube's
# georeferencing if it has any. `predict` finds the same classes in another cube from the same
# sensor, or in a table of spectra.

# %%
with tempfile.TemporaryDirectory() as folder:
    crops.write(Path(folder, "crops.tif"))
    crops.write(Path(folder, "chances.tif"), kind="probabilities")
    crops.report(Path(folder, "crops.html"))

north = crops.predict(scene.values[:70])
print(f"{np.mean(north == crops.labels[:70]):.0%} of the northern half keeps its class")
print([crops.classes[number] for number in crops.predict(scene.values[[120, 47], [27, 130]])])
