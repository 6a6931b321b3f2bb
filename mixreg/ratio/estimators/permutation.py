"""A permutation test that two samples come from one law."""

from dataclasses import dataclass, field

import numpy as np

from mixreg.core.arguments import whole_number
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.ratio.estimators.blocks import BLOCK_ROWS, Blocks, as_blocks, draw
from mixreg.ratio.estimators.kernels import distinct, kernel_bases, moments, spacing
from mixreg.ratio.estimators.problem import bandwidth_ladder
from mixreg.ratio.estimators.ridge import spectrum
from mixreg.ratio.estimators.scaling import pooled_scaling
from mixreg.ratio.estimators.settings import PILOT_ROWS

MOST_PERMUTATIONS = 100_000
_MOST_ROWS = 100_000
_CENTERS = 100
_BATCH = 500
_PENALTY_SHARES = np.array([1.0, 1e-2, 1e-4])


@dataclass(frozen=True)
class PermutationTest:
    """The statistic, its p-value, its values under the permutations, and the rows used."""

    statistic: float
    pvalue: float
    null: Floats = field(repr=False)
    sizes: tuple[int, int]


def permutation_test(
    train: Floats | Blocks,
    test: Floats | Blocks,
    *,
    permutations: int = 999,
    scale: bool = True,
    seed: int | np.random.Generator | None = 0,
    workers: Workers | None = None,
) -> PermutationTest:
    """Test that the ratio is 1 everywhere, on up to 100,000 rows of each sample.

    The statistic is the least-squares Pearson divergence of the test sample from the pooled one,
    standardised, at the bandwidth and penalty where it is largest. The scaling, centres and grids
    are blind to the labels and every permutation takes its own largest value, so the level is
    exact. Since the pooled covariance never changes, a permutation costs one matrix product.
    """
    permutations = whole_number("permutations", permutations)
    if permutations > MOST_PERMUTATIONS:
        raise MixregError(f"permutations must be at most {MOST_PERMUTATIONS:,}.")
    rng, crew = np.random.default_rng(seed), workers or Workers()
    first, second = (draw(sample, _MOST_ROWS, rng) for sample in as_blocks(train, test))
    order = rng.permutation(len(first) + len(second))
    rows, observed = np.vstack([first, second])[order], order >= len(first)
    rows = pooled_scaling([Blocks.of(rows)], rows[: 2 * PILOT_ROWS], scale, crew).apply(rows)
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
        sums = np.zeros((len(pooled), count, len(centers)))
        for block, (start, length) in enumerate(zip(starts, lengths, strict=True)):
            crew.advance(count / len(starts))
            if shuffler is None:
                labels = observed[None, start : start + length].astype(float)
            else:
                labels = (np.arange(length) < tests[:, block, None]).astype(float)
                shuffler.permuted(labels, axis=1, out=labels)
            for index, phi in enumerate(bases(rows[start : start + length])):
                sums[index] += labels @ (phi - pooled[index].mean)
        columns = [
            (total @ vectors) ** 2 @ (1 / (values[:, None] + _PENALTY_SHARES * values[-1] + 1e-12))
            for total, (values, vectors) in zip(sums, spectra, strict=True)
        ]
        return np.hstack(columns)

    counts = np.diff(np.arange(0, permutations, _BATCH), append=permutations)
    crew.expect(permutations + 1)
    batches = [(1, None), *zip(counts, rng.spawn(len(counts)), strict=True)]
    table = np.vstack(crew.map(divergences, batches))
    statistics = ((table - table.mean(axis=0)) / (table.std(axis=0) + 1e-6)).max(axis=1)
    pvalue = np.mean(statistics >= statistics[0] - 1e-7)
    sizes = len(first), len(second)
    return PermutationTest(float(statistics[0]), float(pvalue), statistics[1:], sizes)
