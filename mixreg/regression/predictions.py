"""What a fit says about rows, old or new: the whole conditional distribution."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arguments import number
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.workers import Workers
from mixreg.mixture.conditional import Conditional
from mixreg.mixture.mixture import Mixture
from mixreg.mixture.regions import densest
from mixreg.mixture.sample import Sample
from mixreg.regression.data.coding import Coding, Variant
from mixreg.regression.data.rows import Data, RowArguments

# What a question needs of the rows, beyond their predictors.
TRIALS, RESPONSE, GROUPS, ANY_GROUPS = "trials", "response", "groups", "any groups"
GATE_ONLY = "the weights' predictors alone"
BLOCK_ROWS = 8192

Law = Callable[[Sample], Conditional]


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted mixture with its formulas, but without its data, so that it can travel."""

    coding: Coding
    variant: Variant
    mixture: Mixture

    def read(self, frame: pd.DataFrame, needs: Sequence[str]) -> Data:
        """Read the columns of new data that a question needs."""
        coding, names, groups = self.coding, self.variant.columns, None
        if GATE_ONLY in needs:
            names = self.variant.gate.columns
        elif RESPONSE in needs:
            names = names + coding.responses.columns
        elif TRIALS in needs and self._has_totals:
            # The successes themselves may be unknown, or be there as a column of NaN.
            present = [name for name in coding.responses.columns if name in frame]
            names = names + [name for name in present if frame.empty or frame[name].notna().any()]
        if GROUPS in needs or (ANY_GROUPS in needs and coding.groups in frame):
            groups = coding.groups
        read, usable = RowArguments(groups=groups).read(frame)
        return Data.of(coding.schema.read(frame, dict.fromkeys(names), usable), read)

    def sample(self, data: Data, needs: Sequence[str]) -> Sample:
        """Return the arrays of some rows, with what a question needs."""
        if GATE_ONLY in needs:
            matrix = self.variant.gate.matrix(data.rows)
            return data.arranged(Sample(matrix[:0], matrix))
        sample = self.variant.sample(data.rows)
        if RESPONSE in needs:
            sample = self.coding.with_response(sample, data.rows)
        elif TRIALS in needs and self._has_totals:
            sample = replace(sample, trials=self.coding.responses.totals(data.rows))
        sample = data.arranged(sample)
        return sample if GROUPS in needs or ANY_GROUPS in needs else replace(sample, groups=None)

    @property
    def _has_totals(self) -> bool:
        return self.coding.family.has_trials and len(self.coding.responses.names) == 2

    def response_position(self, response: str | None) -> int:
        """Return which response a marginal question is about."""
        names = self.coding.response_names
        if response in names or (response is None and len(names) == 1):
            return 0 if response is None else names.index(response)
        raise MixregError(f"response= must name one of {names}, not {response!r}.")


@dataclass(frozen=True, eq=False)
class PerRow:
    """A question with one answer per row: a Series if `columns` is one name, else a DataFrame.

    `answer` takes a mixture, a block of rows, and a seed for that block.
    """

    answer: Callable[[Mixture, Sample, Any], Floats]
    columns: str | pd.Index
    needs: Sequence[str] = ()
    seed: int = 0

    def __call__(self, predictor: Predictor, data: Data, workers: Workers, part: int = 0) -> Any:
        """Answer for some rows, which are partition `part` of a larger frame."""
        blocks = predictor.sample(data, self.needs).split(BLOCK_ROWS)

        def answer(at: int) -> Floats:
            return self.answer(predictor.mixture, blocks[at], [self.seed, part, at])

        width = 1 if isinstance(self.columns, str) else len(self.columns)
        answers = workers.map(answer, range(len(blocks))) if len(blocks[0]) else [np.zeros(0)]
        values = data.restored(np.concatenate(answers).reshape(-1, width))
        if isinstance(self.columns, str):
            return pd.Series(values[:, 0], data.rows.frame_index, name=self.columns, copy=False)
        return pd.DataFrame(values, data.rows.frame_index, self.columns, copy=False)


def means(mixture: Mixture, sample: Sample, _: Any) -> Floats:
    """Return the conditional means. A binomial's is of one trial."""
    return mixture.mean(replace(sample, trials=None))


def residuals(mixture: Mixture, sample: Sample, _: Any) -> Floats:
    """Return the responses less their means. A binomial's is a proportion."""
    with np.errstate(invalid="ignore"):
        observed = sample.y if sample.trials is None else sample.y / sample.trials
    return observed.T - means(mixture, sample, _)


def draws(mixture: Mixture, sample: Sample, seed: Any) -> Floats:
    """Return a random response for each row."""
    return mixture.simulate(sample, seed=seed)[0]


def posteriors(mixture: Mixture, sample: Sample, _: Any) -> Floats:
    """Return each component's probability given the response."""
    return mixture.posterior(sample)


def labels(mixture: Mixture, sample: Sample, _: Any) -> Floats:
    """Return the likeliest components, from 1."""
    return mixture.posterior(sample).argmax(axis=1) + 1


def quantiles_at(q: Any, law: Law) -> PerRow:
    """Return the question for the quantiles at one level or several."""
    levels = [number("q", level, high=1) for level in np.ravel(np.array(q, object))]
    if not levels:
        raise MixregError("q is empty. Give levels between 0 and 1.")
    return PerRow(partial(quantiles, levels, law), pd.Index(levels, name="q"), [TRIALS])


def interval_of(level: Any, law: Law) -> PerRow:
    """Return the question for equal-tailed intervals."""
    tail = (1 - number("level", level, high=1)) / 2
    return replace(quantiles_at([tail, 1 - tail], law), columns=pd.Index(["lower", "upper"]))


def quantiles(levels: Sequence[float], law: Law, _: Mixture, sample: Sample, seed: Any) -> Floats:
    """Return a column per level."""
    conditional = law(sample)
    return np.column_stack([conditional.quantile(level) for level in levels])


def normal_scores(mixture: Mixture, sample: Sample, seed: Any) -> Floats:
    """Return each response's quantile residuals."""
    uniforms = np.random.default_rng(seed).random(len(sample))
    return np.column_stack(
        [
            Conditional.of(mixture, sample, j).normal_scores(y, uniforms, sample.sides)
            for j, y in enumerate(sample.y)
        ]
    )


@dataclass(frozen=True)
class DensestRegions:
    """A question with a row for each piece of each row's highest-density region."""

    level: float
    law: Law
    needs = (TRIALS,)

    def __call__(self, predictor: Predictor, data: Data, workers: Workers, part: int = 0) -> Any:
        """Answer for some rows."""
        blocks = predictor.sample(data, self.needs).split(BLOCK_ROWS)
        offsets = np.cumsum([0, *map(len, blocks)])

        def pieces(at: int) -> Floats:
            row, lower, upper = densest(self.law(blocks[at]), self.level)
            return np.column_stack([row + offsets[at], lower, upper])

        found = np.vstack(
            workers.map(pieces, range(len(blocks))) if offsets[-1] else [np.zeros((0, 3))]
        )
        positions = np.flatnonzero(data.rows.kept)[data.order][found[:, 0].astype(int)]
        missing = np.flatnonzero(~data.rows.kept)
        positions, ends = (
            np.r_[positions, missing],
            np.vstack([found[:, 1:], np.full((len(missing), 2), np.nan)]),
        )
        order = np.argsort(positions, kind="stable")
        return pd.DataFrame(
            ends[order], data.rows.frame_index[positions[order]], ["lower", "upper"]
        )


Question = PerRow | DensestRegions
