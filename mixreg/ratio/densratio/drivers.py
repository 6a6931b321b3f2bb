"""The table of how each original column differs between the samples."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats
from mixreg.ratio.estimators.blocks import Blocks
from mixreg.ratio.estimators.inference.changes import compare_columns
from mixreg.ratio.features.coding import FeatureCoding
from mixreg.ratio.features.rows import CodedRows
from mixreg.ratio.wording import percent, to_spread

_MEASURES = ["place", "spread", "distance", "gaps"]


def drivers(coding: FeatureCoding, samples: Sequence[CodedRows]) -> pd.DataFrame:
    """Return a row per column, the most changed first."""
    levels, parts = coding.variables, [coding.variables_of(rows.matrix) for rows in samples]
    # A result from the first release kept a call's values, and not its columns.
    if samples[0].originals is not None or set(coding.columns) == set(coding.plain):
        count = len(coding.plain)
        levels = {name: coding.schema.levels[name] for name in coding.columns} | coding.plain
        for at, rows in enumerate(samples):
            own = parts[at][:, :count]
            parts[at] = own if rows.originals is None else np.hstack([own, rows.originals])
    train, test = (Blocks.of(part, rows.mass) for part, rows in zip(parts, samples, strict=True))
    found = compare_columns(train, test, [bool(known) for known in levels.values()])
    masses = [np.ones(len(rows.matrix)) if rows.mass is None else rows.mass for rows in samples]
    described = [
        _describe([part[:, at] for part in parts], masses, known, change)
        for at, (known, change) in enumerate(zip(levels.values(), found["change"], strict=True))
    ]
    table = pd.DataFrame(described, pd.Index(levels, name="column")).assign(**found)
    table = table.sort_values("evidence", ascending=False, kind="stable")
    return table[["change", "train", "test", *_MEASURES, "p_value"]]


def _describe(
    columns: list[Floats], masses: list[Floats], levels: list[Any] | None, change: str
) -> dict[str, Any]:
    """Return a column's measures, and for each sample a few words on what changed most."""
    gaps = [
        np.average(np.isnan(values), weights=mass)
        for values, mass in zip(columns, masses, strict=True)
    ]
    seen = [
        (values[values == values], mass[values == values])
        for values, mass in zip(columns, masses, strict=True)
    ]
    row: dict[str, Any] = {"place": np.nan, "spread": np.nan, "gaps": gaps[1] - gaps[0]}
    words = [f"{percent(share)} missing" for share in gaps]
    if all(mass.any() for _, mass in seen):
        if levels:
            shares = [
                np.bincount(codes.astype(int), mass, len(levels)) / mass.sum()
                for codes, mass in seen
            ]
            at = np.argmax(
                np.abs(shares[1] - shares[0]).round(12) + 1e-13 * (shares[1] > shares[0])
            )
            others = [f"{percent(share[at])} {levels[at]}" for share in shares]
        else:
            others, row["place"], row["spread"] = _numbers(seen, change)
        words = words if change == "gaps" else others
    return row | {"train": words[0], "test": words[1]}


def _numbers(seen: list[tuple[Floats, Floats]], change: str) -> tuple[list[str], float, float]:
    size = max(np.abs(values).max() for values, _ in seen) or 1.0  # so that squares stay finite
    means = np.array([np.average(values / size, weights=mass) for values, mass in seen])
    pairs = zip(seen, means, strict=True)
    sds = np.sqrt(
        [np.average((values / size - mean) ** 2, weights=mass) for (values, mass), mean in pairs]
    )
    sds[sds < 1e-13] = 0.0
    unit = np.sqrt(np.mean(sds**2))
    with np.errstate(all="ignore"):
        place, spread = (means[1] - means[0]) / unit, sds[1] / sds[0]
    written = partial(to_spread, spread=unit * size)
    words = [f"mean {written(mean * size)}" for mean in means]
    if change == "spread" or (change == "shape" and abs(np.log(max(spread, 1e-9))) > 0.4):
        words = [f"sd {written(sd * size)}" for sd in sds]
    elif change == "shape":
        found = (
            np.quantile(v, [0.25, 0.5, 0.75], weights=mass, method="inverted_cdf")
            for v, mass in seen
        )
        words = ["quartiles " + ", ".join(map(written, quartiles)) for quartiles in found]
    return words, place, spread
