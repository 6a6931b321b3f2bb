"""The two samples of a density ratio. The rows of a Dask collection stay in their partitions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.core.partitions import DaskPartitions
from mixreg.formula import lazy
from mixreg.formula.columns import numbers
from mixreg.ratio.estimators.blocks import Blocks, draw
from mixreg.ratio.estimators.fitting import RatioFit
from mixreg.ratio.features.coding import FeatureCoding
from mixreg.ratio.features.learning import learn_coding
from mixreg.ratio.features.rows import CodedRows
from mixreg.ratio.features.samples import GivenSample, as_sample, survey_weights, unit_mass
from mixreg.ratio.features.terms import FeatureTerms

KEPT_ROWS = 5000
"""The random rows of a Dask sample that a result keeps, for its plots and its drivers."""
_VALUES, _MASS = " values ", " survey weights "


class DaskSamples(NamedTuple):
    """Both samples in full, the rows left out, and the training rows' lazy survey weights.

    `held` are the samples again, ready for the many passes of a fit.
    """

    blocks: tuple[Blocks, Blocks]
    held: tuple[Blocks, Blocks]
    n_dropped: tuple[int, int]
    train_mass: Any


def read_samples(
    given: Sequence[Any],
    samples: Sequence[GivenSample],
    weights: Sequence[Any],
    terms: FeatureTerms,
    keep_gaps: bool,
) -> tuple[FeatureCoding, list[CodedRows], Any, DaskSamples | None]:
    """Code two samples with their survey weights, and return the training frame too.

    For a Dask collection, `samples` has its `stand_in`, and the rows returned are a few of them.
    """
    frames, small, sizes = [], [], []
    for data, sample in zip(given, samples, strict=True):
        frame, size = sample.frame.copy(deep=False), len(sample.frame)
        if lazy.is_lazy(data):
            frame = _renamed(data, sample.checked(terms.columns))
            some, size = lazy.reference_rows(
                lazy.only(frame, terms.columns), terms.factors, 0, keep_gaps
            )
            sample = sample._replace(frame=some.reindex(columns=sample.frame.columns))
        frames.append(frame)
        small.append(sample)
        sizes.append(size)
    coding, coded = learn_coding(terms, small, keep_gaps=keep_gaps)
    parts = []
    for at, (frame, weight, sample) in enumerate(zip(frames, weights, samples, strict=True)):
        argument = f"{sample.argument}_weights"
        if lazy.is_lazy(frame):
            coded[at], *both = _in_partitions(coding, frame, weight, argument, sizes[at])
            parts.append(both)
            continue
        if weight is not None:
            mass = survey_weights(frame, weight, argument)[coded[at].kept]
            mass = mass / (mass.max() or 1.0)
            mean = unit_mass(mass.sum(), float(mass @ mass), len(mass), argument)
            coded[at] = replace(coded[at], mass=mass / mean)
        parts.append([])
    if not any(parts):
        return coding, coded, frames[0], None
    train, test = (
        part or [rows.blocks, rows.blocks, None] for part, rows in zip(parts, coded, strict=True)
    )
    dropped = sizes[0] - len(train[0]), sizes[1] - len(test[0])
    return (
        coding,
        coded,
        frames[0],
        DaskSamples((train[0], test[0]), (train[1], test[1]), dropped, train[2]),
    )


def _in_partitions(
    coding: FeatureCoding, frame: Any, weights: Any, argument: str, size: int
) -> tuple[CodedRows, Blocks, Blocks, Any]:
    """Return a few rows, all of them twice as in `DaskSamples`, and their survey weights."""
    width = len(coding.names)
    mass = None if weights is None else lazy_column(frame, weights, argument)
    made = _pieces(coding, frame, argument, mass=mass)
    both, mean = [made, made.kept(8 * width * size)], 1.0
    lengths = tuple(both[1].collect(len))
    if mass is not None:
        total, square = np.sum(
            both[1].collect(lambda rows: [rows[:, -1].sum(), rows[:, -1] @ rows[:, -1]]), axis=0
        )
        mean = unit_mass(total, square, sum(lengths), argument)
        both = [
            each.transform(lambda rows: np.column_stack([rows[:, :-1], rows[:, -1] / mean]))
            for each in both
        ]
    count = len(coding.columns) - len(coding.plain)
    wide = [Blocks(each, lengths, width + count, weighted=mass is not None) for each in both]
    some, originals, masses = np.hsplit(
        draw(wide[1].packed(), KEPT_ROWS, np.random.default_rng(0)), [width, -1]
    )
    rows = CodedRows(
        some, np.ones(len(some), bool), pd.RangeIndex(len(some)), originals if count else None
    )
    source, held = (each.mapped(lambda block: block[:, :width], width) for each in wide)
    if mass is None:
        return rows, source, held, None
    return replace(rows, mass=masses[:, 0]), source, held, mass / mean


def lazy_column(frame: Any, given: Any, argument: str) -> Any:
    """Return an argument that is a column's name, or a Dask series, as the latter."""
    if isinstance(given, str):
        return lazy.only(frame, [given])[given]
    if not (lazy.is_lazy(given) and hasattr(given, "index") and given.ndim == 1):
        raise MixregError(
            f"For a Dask sample, {argument} must be a column's name or a Dask series."
        )
    return given


def with_values(coding: FeatureCoding, train: Any, values: Any, samples: DaskSamples) -> Blocks:
    """Return the features of a Dask training frame, with these `values` as one more column."""
    column, width = lazy_column(train, values, "values"), len(coding.names)
    pieces = _pieces(coding, train, "train_weights", values=column, mass=samples.train_mass)
    count, blocks = len(coding.columns) - len(coding.plain), samples.blocks[0]
    wide = Blocks(pieces, blocks.lengths, width + count + 1, weighted=blocks.weighted)
    return wide.mapped(lambda rows: rows[:, [*range(width), -1]], width + 1)


def _pieces(
    coding: FeatureCoding, frame: Any, argument: str, values: Any = None, mass: Any = None
) -> DaskPartitions:
    """Return matrices of the features and the originals, and then of any values and masses."""
    added = {name: each for name, each in ((_VALUES, values), (_MASS, mass)) if each is not None}
    frame = lazy.only(frame, coding.columns).assign(**added)
    return DaskPartitions.of(frame).transform(partial(_matrix, coding, argument))


def lazy_ratio(data: Any, coding: FeatureCoding, fit: RatioFit, log: bool, unseen: str) -> Any:
    """Return the ratio at each row of a Dask collection, as a Dask series."""
    columns = coding.columns
    frame = _renamed(data, as_sample(stand_in(data), "x").having(columns, coding.order))
    fit.predict(np.empty((0, len(coding.names))))  # KMM refuses now, and not at compute()
    light = replace(fit, weights=np.empty(0))
    return lazy.map_frame(lazy.only(frame, columns), partial(_ratio, coding, light, log, unseen))


def stand_in(data: Any) -> Any:
    """Return a sample as it is, or if it is Dask's, an empty one of its kind."""
    if not lazy.is_lazy(data):
        return data
    if isinstance(data, Mapping):
        return lazy.as_frame(data)._meta
    return data._meta if hasattr(data, "index") else np.empty((0, *data.shape[1:]))


def _renamed(data: Any, sample: GivenSample) -> Any:
    frame = lazy.as_frame(data)
    return frame.rename(columns=dict(zip(frame.columns, sample.frame.columns, strict=True)))


def _matrix(coding: FeatureCoding, argument: str, frame: pd.DataFrame) -> Floats:
    rows = coding.code(frame)
    parts = [rows.matrix] if rows.originals is None else [rows.matrix, rows.originals]
    if _VALUES in frame:
        parts.append(outcome(frame[_VALUES])[rows.kept])
    if _MASS in frame:
        parts.append(survey_weights(frame, _MASS, argument)[rows.kept])
    return np.column_stack(parts) if len(parts) > 1 else rows.matrix


def outcome(values: pd.Series) -> Floats:
    """Return the values whose mean is wanted."""
    if (floats := numbers(values, "values")) is None:
        raise MixregError(
            "values must be numbers. For a level's share, pass a comparison such as train.g == 'a'."
        )
    return floats


def _ratio(
    coding: FeatureCoding, fit: RatioFit, log: bool, unseen: str, frame: pd.DataFrame, _: int
) -> pd.Series:
    name = "log_ratio" if log else "ratio"
    if not len(frame):
        return pd.Series(np.empty(0), frame.index, name=name)
    rows = coding.read(frame, "x", unseen)
    return rows.series(fit.predict(rows.matrix, log=log), name)
