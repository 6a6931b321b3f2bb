"""A permutation test that two samples come from one law."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array

from mixreg.core.arguments import whole_number
from mixreg.core.arrays import Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import BLOCK_ROWS, Blocks, Task, as_blocks, draw_alike
from mixreg.ratio.estimators.inference.changes import MOST_COMPARED, binned, evidence
from mixreg.ratio.estimators.kernels import distinct, kernel_bases, moments, spacing
from mixreg.ratio.estimators.problem import bandwidth_ladder
from mixreg.ratio.estimators.ridge import spectrum
from mixreg.ratio.estimators.scaling import bounded, pooled_scaling
from mixreg.ratio.estimators.settings import PILOT_ROWS

MOST_PERMUTATIONS = 100_000
_CENTERS = 100
_BATCH = 500
_HANDICAP = 1.0
"""This leaves the single columns about three quarters of the level."""
_PENALTY_SHARES = np.array([1.0, 1e-2, 1e-4])


@dataclass(frozen=True, repr=False)
class PermutationTest:
    """The statistic, its p-value, its values under the permutations, and the rows used."""

    statistic: float
    pvalue: float
    null: Floats
    sizes: tuple[int, int]

    def __repr__(self) -> str:
        least = ", the least that they can give" * (self.pvalue * (len(self.null) + 1) < 1.5)
        return (
            "Permutation test that the samples come from one law\n"
            f"{self.sizes[0]:,} training rows    {self.sizes[1]:,} test rows\n"
            f"Statistic {self.statistic:.2f}, p = {self.pvalue:.3g} from {len(self.null):,} "
            f"permutations{least}."
        )


class Screened(NamedTuple):
    """From rows of features to the columns that are also tested alone, and which are factors."""

    columns: Task
    is_factor: list[bool]


def permutation_test(
    train: Floats | Blocks,
    test: Floats | Blocks,
    *,
    permutations: int = 999,
    scale: bool = True,
    groups: Ints | None = None,
    screened: Screened | None = None,
    seed: int | np.random.Generator | None = 0,
    workers: Workers | None = None,
) -> PermutationTest:
    """Test that the ratio is 1 everywhere, on up to 100,000 rows of each sample.

    One statistic is the least-squares Pearson divergence of the test sample from the pooled one,
    standardised, at the bandwidth and penalty where it is largest. The other is the strongest
    evidence against any `screened` column. The scaling, centres, grids and bins are blind to the
    labels and every permutation takes its own largest value, so the level is exact. Since the
    pooled covariance never changes, a permutation costs one matrix product. With `groups`, the
    rows are scaled and bounded as a stack's are.
    """
    permutations = whole_number("permutations", permutations)
    if permutations > MOST_PERMUTATIONS:
        raise MixregError(f"permutations must be at most {MOST_PERMUTATIONS:,}.")
    rng, crew = np.random.default_rng(seed), workers or Workers()
    first, second = (draw_alike(sample, MOST_COMPARED, rng) for sample in as_blocks(train, test))
    order = rng.permutation(len(first) + len(second))
    rows, observed = np.vstack([first, second])[order], order >= len(first)
    bins = _Bins.of(screened.columns(rows), screened.is_factor) if screened else None
    rows = pooled_scaling([Blocks.of(rows)], rows[: 2 * PILOT_ROWS], scale, crew, groups).apply(
        rows
    )
    rows = rows if groups is None else bounded(rows)
    centers = distinct(rows[:_CENTERS])
    bases = kernel_bases(centers, bandwidth_ladder(spacing(rows[-128:], centers)).values)
    pooled = moments(Blocks.of(rows), bases, crew)
    spectra = crew.map(lambda each: spectrum(each.square - np.outer(each.mean, each.mean)), pooled)
    starts = np.arange(0, len(rows), BLOCK_ROWS)
    lengths = np.diff(starts, append=len(rows))

    def divergences(batch: tuple[int, np.random.Generator | None]) -> Floats:
        count, shuffler = batch
        if shuffler is not None:
            tests = shuffler.multivariate_hypergeometric(lengths, len(second), size=count)
        sums, counts = np.zeros((len(pooled), count, len(centers))), 0.0
        for block, (start, length) in enumerate(zip(starts, lengths, strict=True)):
            crew.advance(count / len(starts))
            if shuffler is None:
                labels = observed[None, start : start + length].astype(float)
            else:
                labels = (np.arange(length) < tests[:, block, None]).astype(float)
                shuffler.permuted(labels, axis=1, out=labels)
            for index, phi in enumerate(bases(rows[start : start + length])):
                sums[index] += labels @ (phi - pooled[index].mean)
            if bins:
                counts += bins.membership[:, start : start + length] @ labels.T
        columns = [
            (total @ vectors) ** 2 @ (1 / (values[:, None] + _PENALTY_SHARES * values[-1] + 1e-12))
            for total, (values, vectors) in zip(sums, spectra, strict=True)
        ]
        return np.hstack([*columns, bins.strongest(counts)] if bins else columns)

    counts = np.diff(np.arange(0, permutations, _BATCH), append=permutations)
    crew.expect(permutations + 1)
    batches = [(1, None), *zip(counts, rng.spawn(len(counts)), strict=True)]
    table = np.vstack(crew.map(divergences, batches))
    scores = _standardised(table)
    statistics = scores.max(axis=1)
    if bins:
        joint = _standardised(scores[:, :-1].max(axis=1))
        statistics = np.maximum(joint - _HANDICAP, scores[:, -1])
    pvalue = np.mean(statistics >= statistics[0] - 1e-7)
    sizes = len(first), len(second)
    return PermutationTest(float(statistics[0]), float(pvalue), statistics[1:], sizes)


def _standardised(table: Floats) -> Floats:
    return (table - table.mean(axis=0)) / (table.std(axis=0) + 1e-6)


class _Bins(NamedTuple):
    membership: Any
    totals: list[Floats]
    is_factor: list[bool]

    @classmethod
    def of(cls, columns: Floats, is_factor: list[bool]) -> Self:
        bins = [binned(*each) for each in zip(columns.T, is_factor, strict=True)]
        totals = [np.bincount(each).astype(float) for each in bins]
        starts = np.cumsum([0, *map(len, totals)])
        places = (np.column_stack(bins) + starts[:-1]).ravel()
        entries = np.ones(len(places)), places, np.arange(0, len(places) + 1, len(bins))
        return cls(csc_array(entries, (starts[-1], len(columns))), totals, is_factor)

    def strongest(self, counts: Any) -> Floats:
        parts = np.split(counts, np.cumsum([len(each) for each in self.totals[:-1]]))
        found = map(evidence, (part.T for part in parts), self.totals, self.is_factor)
        return np.max([each.max(axis=1) for each in found], axis=0)[:, None]
