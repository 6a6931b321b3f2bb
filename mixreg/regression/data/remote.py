"""The data of a fit to a Dask frame."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core.errors import MixregError
from mixreg.core.partitions import DaskPartitions
from mixreg.formula.columns import Schema
from mixreg.mixture.inference.errors import Errors
from mixreg.mixture.sample import Sample
from mixreg.regression.data.coding import Coding, Variant
from mixreg.regression.data.rows import Data, RowArguments, positive


@dataclass(frozen=True, eq=False)
class Remote:
    """A Dask frame with the arguments that read it.

    A saved result has no `frame`. It keeps the `errors` that were worked out, by model.
    """

    frame: Any
    by_row: RowArguments
    rows: int
    complete_rows: int = 0
    empty_partitions: tuple[int, ...] = ()
    errors: dict[int, Errors] = field(default_factory=dict)

    @property
    def live_frame(self) -> Any:
        """The frame, which must still be at hand."""
        if self.frame is None:
            raise MixregError(
                "This needs the fitted data, and a fit to a Dask frame is saved without them. "
                "Pass newdata, or fit again with start= set to this fit's mixture."
            )
        return self.frame

    def data(self, schema: Schema) -> DaskPartitions:
        """Return each partition that has a row to fit, as `Data`."""
        pieces = enumerate(self.live_frame.to_delayed())
        filled = DaskPartitions([piece for at, piece in pieces if at not in self.empty_partitions])
        return filled.transform(partial(_read, schema, self.by_row))

    def samples(self, coding: Coding, variant: Variant) -> DaskPartitions:
        """Return each partition as a `Sample` of its rows of positive weight."""
        return self.data(coding.schema).transform(partial(_sample, coding, variant))

    def counted(self, schema: Schema) -> Self:
        """Count the rows that the fit uses, and check that no group spans two partitions."""
        counts, is_empty, groups = zip(
            *DaskPartitions.of(self.frame).collect(partial(_census, schema, self.by_row)),
            strict=True,
        )
        if len(np.unique(np.concatenate(groups))) < sum(map(len, groups)):
            raise MixregError(
                "The rows of a group must lie in one partition. "
                f"Fit to data.shuffle(on={self.by_row.groups!r})."
            )
        empty = tuple(np.flatnonzero(is_empty).tolist())
        return replace(self, complete_rows=sum(counts), empty_partitions=empty)


def check_arguments(by_row: RowArguments) -> None:
    """Refuse what cannot be done partition by partition."""
    for argument, given in by_row._asdict().items():
        if not (given is None or isinstance(given, str)):
            raise MixregError(f"With a Dask frame, {argument} must be the name of a column.")
    if by_row.importance_weights is not None:
        raise needs_memory("importance_weights")


def needs_memory(what: str) -> MixregError:
    """Return the error for work that is not done on partitions."""
    return MixregError(f"{what} needs the data in memory. Fit to data.sample(frac=...).compute().")


def _read(schema: Schema, by_row: RowArguments, frame: pd.DataFrame) -> Data:
    read, usable = by_row.read(frame)
    return Data.of(schema.read(frame, schema.levels, usable), read)


def _sample(coding: Coding, variant: Variant, data: Data) -> Sample:
    return positive(coding.sample(variant, data))


def _census(
    schema: Schema, by_row: RowArguments, frame: pd.DataFrame
) -> tuple[int, bool, np.ndarray]:
    read, usable = by_row.read(frame)
    kept = schema.read(frame, schema.levels, usable).kept
    is_empty = not read.get("weights", kept)[kept].any()
    return (
        int(kept.sum()),
        is_empty,
        np.unique(read["groups"][kept]) if "groups" in read else np.zeros(0),
    )
