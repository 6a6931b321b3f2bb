"""Checks an installed copy of the package: each verb runs, and each data set loads."""

from pathlib import Path

import mixreg as package
from mixreg import datasets, densratio, densreg, load, mixreg, segment

assert "site-packages" in Path(package.__file__).parts
loaded = {name: datasets.load(name) for name in datasets.names()}
assert len(loaded) == 8
assert all(datasets.describe(name) for name in loaded)

ethanol = loaded["ethanol"]
results = [
    mixreg("Equivalence ~ NO", weights="~ NO", K=range(1, 10), data=ethanol),
    densreg("Equivalence ~ NO", ethanol),
    densratio(ethanol[["NO"]][:44], ethanol[["NO"]][44:]),
    segment(loaded["indian_pines"].values[:60, :60], K=4),
]
for result in results:
    assert str(load(result.save("result.mixreg")).summary()) == str(result.summary())
    assert result.report("report.html").stat().st_size > 10_000
    print(result)
