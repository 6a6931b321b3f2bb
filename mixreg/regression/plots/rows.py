"""The rows behind a fit's plots: all of them for the summaries, and a few thousand as points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.inference.population import even_units, unweighted
from mixreg.mixture.sample import Sample
from mixreg.regression import predictions
from mixreg.regression.fitted import Fitted
from mixreg.results.numbers import count

MOST_POINTS, RAREST_POINTS = 4000, 10
MOST_SUMMARISED_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class PlottedRows:
    """What the plots of one panel share. Positions count the rows of the fit's `Sample`."""

    fit: Fitted

    @cached_property
    def points(self) -> Ints:
        """The rows that are drawn: all, or a random part and the least likely, in random order."""
        sample, mixture = self.fit.sample, self.fit.mixture
        usable = np.flatnonzero(sample.row_weights)
        chosen = self.rng().choice(usable, min(len(usable), MOST_POINTS), replace=False)
        if len(usable) <= MOST_POINTS:
            return chosen
        # A random part alone would hide the outliers.
        logpdf = self._by_block(replace(sample, groups=None), lambda b, _: mixture.logpdf(b))
        rarest = usable[np.argpartition(logpdf[usable], RAREST_POINTS)[:RAREST_POINTS]]
        return np.r_[chosen, np.setdiff1d(rarest, chosen)]

    @cached_property
    def point_sample(self) -> Sample:
        """The drawn rows, each taken without its group."""
        return replace(self.fit.sample, groups=None).take(self.points)

    @cached_property
    def labels(self) -> Ints:
        """The likeliest component of each drawn row, from 0."""
        sample, posterior = self.fit.sample, self.fit.mixture.posterior
        if sample.groups is None:
            return posterior(self.point_sample).argmax(axis=1)
        return self._by_block(sample, lambda block, _: posterior(block).argmax(axis=1))[self.points]

    @property
    def thinning(self) -> str:
        """Say so if only some rows are drawn."""
        total = self.fit.totals.rows
        return (
            f"{count(len(self.points))} of {count(total)} rows" if total > len(self.points) else ""
        )

    @cached_property
    def _summarised(self) -> tuple[Sample, Ints]:
        # The rows' positions ride along as clusters, which no plot reads.
        sample = replace(self.fit.sample, clusters=np.arange(len(self.fit.sample)))
        if sample.weights is not None or len(sample) > MOST_SUMMARISED_ROWS:
            most = MOST_SUMMARISED_ROWS * len(sample.unit_starts) / len(sample)
            # A Dask frame's sample must not be blown up to the size of the frame.
            total = (
                len(sample.unit_starts) if self.fit.prepared.remote else self.fit.analysis.n_units
            )
            units = round(max(1, min(total, most)))
            sample = unweighted(sample, even_units(sample, units, self.rng()))
        assert sample.clusters is not None
        return sample, sample.clusters

    @property
    def bulk(self) -> Sample:
        """The rows behind a summary, repeated or thinned so that each counts once."""
        return self._summarised[0]

    @property
    def bulk_rows(self) -> Ints:
        """The positions of `bulk`."""
        return self._summarised[1]

    @cached_property
    def posteriors(self) -> Floats:
        """The posteriors of `bulk`, (K, n)."""
        return self.fit.mixture.posterior(self.bulk).T

    def in_data(self, positions: Ints) -> Ints:
        """Return where rows stand among the data's complete rows."""
        order = self.fit.data.order
        return positions if isinstance(order, slice) else order[positions]

    def scores(self, sample: Sample, response: int) -> Floats:
        """Return the quantile residuals of one response."""

        def of_block(block: Sample, at: int) -> Floats:
            conditional = Conditional.of(self.fit.mixture, block, response)
            uniforms = self.rng(at).random(len(block))
            return conditional.normal_scores(block.y[response], uniforms, block.sides)

        return self._by_block(replace(sample, groups=None), of_block)

    def fitted(self, sample: Sample, response: int) -> Floats:
        """Return the conditional means of one response."""
        return predictions.means(self.fit.mixture, replace(sample, groups=None), None)[:, response]

    def rng(self, stream: int = 0) -> np.random.Generator:
        """Return a generator that gives the same picture every time."""
        # The last word keeps it apart from data that were simulated with the same small seed.
        return np.random.default_rng([self.fit.settings.seed, stream, 0x706C6F74])

    def _by_block(self, sample: Sample, answer: Callable[[Sample, int], np.ndarray]) -> np.ndarray:
        blocks = sample.split(predictions.BLOCK_ROWS)
        with self.fit.settings.workers() as workers:
            return np.concatenate(
                workers.map(lambda at: answer(blocks[at], at), range(len(blocks)))
            )
