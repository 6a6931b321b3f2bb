"""Tests of each column on its own, for a change in its place, spread, shape or gaps.

A column is cut into bins without regard to the samples. Every test is then a function of the test
rows' count in each bin, which is cheap to redo under permutations.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from mixreg.core.arrays import Floats, Ints
from mixreg.ratio.estimators.blocks import Blocks, draw_alike
from mixreg.ratio.estimators.pieces import cut_points
from mixreg.ratio.estimators.scaling import quotient

ASPECTS = ("place", "spread", "shape", "gaps")
MOST_COMPARED = 100_000
_BINS = 64
_OVERSHOOT = 0.58 / _BINS**0.5
"""Siegmund's correction: how far a Brownian bridge's peak passes its largest value at the cuts."""
_LEAST_EXPECTED = 3.0
_SHARES = {"place": 0.2, "spread": 0.15, "distance": 0.45, "cut": 0.1, "cell": 0.1}
_SHARES |= {"levels": 0.65, "gaps": 0.5}
"""How a column's level of significance is shared among its tests, before they are scaled to 1."""


def binned(values: Floats, is_factor: bool) -> Ints:
    """Return the bin of each value or level's code. Bin 0 is for gaps."""
    gaps = np.isnan(values)
    if is_factor:
        return np.where(gaps, 0, values + 1).astype(int)
    return np.where(gaps, 0, cut_points(np.sort(values[~gaps]), _BINS).searchsorted(values) + 1)


def evidence(counts: Floats, totals: Floats, is_factor: bool) -> Floats:
    """Return minus the log of a p-value for each of the `ASPECTS`, as draw × aspect.

    `counts` are the test rows in each bin, as draw × bin, and `totals` those of both samples. The
    p-values allow for each other, so the least is a p-value for the column.
    """
    found, size, tests = {}, totals.sum(), counts[0].sum()
    if 0 < totals[0] < size:
        found["gaps"] = _surprise(_deviance(counts[:, 0], totals[0], tests, size))
    used = np.flatnonzero(totals[1:]) + 1
    counts, totals = counts[:, used], totals[used]
    if len(used) > 1:
        size, seen = totals.sum(), counts.sum(axis=1, keepdims=True)
        excess = counts - seen / size * totals
        variance = np.maximum(seen * (size - seen), 1e-9)[:, 0] / (size * (size - 1))
        worst = _surprise(_deviance(counts, totals, seen, size).max(axis=1))
        if len(used) == 2:
            found["levels" if is_factor else "place"] = worst
        else:
            found["cell"] = worst - np.log(len(used))
            if is_factor:
                fewer = min(tests, size - tests) / size
                found |= _levels(excess, totals, variance, fewer)
            else:
                below, ends = counts.cumsum(axis=1)[:, :-1], totals.cumsum()[:-1]
                cut = _surprise(_deviance(below, ends, seen, size).max(axis=1)) - np.log(len(ends))
                found |= _ranks(excess, totals, variance) | {"cut": cut}
    table, whole = np.zeros((len(counts), len(ASPECTS))), sum(_SHARES[name] for name in found)
    for name, surprise in found.items():
        at = ASPECTS.index(name if name in ASPECTS else "shape")
        table[:, at] = np.maximum(table[:, at], surprise + np.log(_SHARES[name] / whole))
    return table


def _surprise(squares: Floats) -> Floats:
    return -np.log(2) - special.log_ndtr(-np.sqrt(np.maximum(squares, 0.0)))


def _deviance(counts: Floats, totals: Any, tests: Any, size: float) -> Floats:
    """Return the deviance of each bin against the rest, corrected for continuity."""
    expected = totals * tests / size
    excess = np.sign(counts - expected) * np.maximum(np.abs(counts - expected) - 0.5, 0.0)
    cells = expected, totals - expected, tests - expected, size - totals - tests + expected
    deviance = np.zeros_like(excess)
    for cell, sign in zip(cells, (1, -1, -1, 1), strict=True):
        deviance += 2 * special.rel_entr(
            np.maximum(cell + sign * excess, 0.0), np.maximum(cell, 1e-9)
        )
    return deviance


def _ranks(excess: Floats, totals: Floats, variance: Floats) -> dict[str, Floats]:
    """Return the tests of Wilcoxon, of Mood, and of Kolmogorov and Smirnov."""
    size = totals.sum()
    ranks = (np.cumsum(totals) - totals / 2) / size - 0.5
    bends = ranks**2 - totals @ ranks**2 / size
    # Under heavy ties a shift would also show as a change in spread.
    bends -= ranks * (totals @ (bends * ranks)) / (totals @ ranks**2)
    found = {
        name: _surprise((excess @ scores) ** 2 / (variance * (totals @ scores**2)))
        for name, scores in (("place", ranks), ("spread", bends))
    }
    distance = np.abs(np.cumsum(excess, axis=1)).max(axis=1) / np.sqrt(variance * size)
    return found | {"distance": 2 * (distance + _OVERSHOOT) ** 2 - np.log(2)}


def _levels(excess: Floats, totals: Floats, variance: Floats, fewer: float) -> dict[str, Floats]:
    """Return Pearson's test, with the levels that the smaller sample would seldom have as one."""
    rare = totals * fewer < _LEAST_EXPECTED
    excess = np.column_stack([excess[:, ~rare], excess[:, rare].sum(axis=1)])
    totals = np.append(totals[~rare], totals[rare].sum())
    if (free := (kept := totals * fewer >= _LEAST_EXPECTED).sum() - 1) < 1:
        return {}
    squares = excess[:, kept] ** 2 @ (1 / totals[kept]) / variance
    # Wilson and Hilferty's normal form does not underflow.
    normal = (np.cbrt(squares / free) - 1 + 2 / (9 * free)) / np.sqrt(2 / (9 * free))
    return {"levels": -special.log_ndtr(-normal)}


def compare_columns(train: Blocks, test: Blocks, is_factor: Sequence[bool]) -> dict[str, Any]:
    """Return how each column differs, on up to `MOST_COMPARED` rows of each sample.

    The entries are the aspect of the `change`, the `distance` between the laws, the `p_value` by
    Holm's rule, and the `evidence` that ranks the columns.
    """
    rng = np.random.default_rng(0)
    first, second = (draw_alike(sample, MOST_COMPARED, rng) for sample in (train, test))
    tables, distances = [], []
    for column, factor in zip(np.vstack([first, second]).T, is_factor, strict=True):
        totals = np.bincount(bins := binned(column, factor)).astype(float)
        counts = np.bincount(bins[len(first) :], minlength=len(totals)).astype(float)
        tables.append(evidence(counts[None], totals, factor)[0])
        before, after = (quotient(c[1:], c[1:].sum()) for c in (totals - counts, counts))
        gaps = np.abs(after - before).sum() / 2 if factor else np.cumsum(after - before)
        distances.append(np.abs(gaps).max(initial=0.0))
    table = np.array(tables)
    order = np.argsort(-(strongest := table.max(axis=1)), kind="stable")
    pvalues = np.empty(len(order))
    pvalues[order] = np.maximum.accumulate(np.exp(-strongest[order]) * np.arange(len(order), 0, -1))
    # Any change shows in the shape, so that is named only when place and spread say much less.
    change = (table * [1, 1, 0.35, 1]).argmax(axis=1)
    return {
        "change": np.array(ASPECTS)[change],
        "distance": np.array(distances),
        "p_value": np.minimum(pvalues, 1.0),
        "evidence": strongest,
    }
