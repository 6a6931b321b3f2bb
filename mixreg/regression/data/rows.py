"""Rows of data with their weights, groups and clusters, and the way back to the user's order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mixreg.core.arrays import Bools, Floats, Ints
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows, identities, label, numbers, per_row
from mixreg.mixture.sample import Sample


class RowArguments(NamedTuple):
    """The arguments that give a value per row, each as a column's name or as the values."""

    case_weights: Any = None
    importance_weights: Any = None
    groups: Any = None
    cluster: Any = None

    @property
    def columns(self) -> list[str]:
        """The columns that they name."""
        return [given.removeprefix("~").strip() for given in self if isinstance(given, str)]

    @property
    def groups_column(self) -> str | None:
        """The column that gives the groups of new data, if the fit took them from one."""
        name = self.groups if isinstance(self.groups, str) else getattr(self.groups, "name", None)
        return name if isinstance(name, str) else None

    def read(self, frame: pd.DataFrame) -> tuple[dict[str, Floats], Bools]:
        """Return the weights, groups and clusters that were given, and the rows that have all."""
        read = {}
        for argument, given in self._asdict().items():
            if given is not None:
                is_weights = argument.endswith("weights")
                if is_weights and hasattr(given, "weights_for"):  # the result of densratio
                    given = given.weights_for(frame)
                reader = _weights if is_weights else identities
                read["weights" if is_weights else argument] = reader(
                    per_row(frame, given, argument), argument
                )
        usable = np.ones(len(frame), bool)
        for values in read.values():
            usable &= ~np.isnan(values)
        return read, usable


def _weights(values: pd.Series, argument: str) -> Floats:
    weights = numbers(values, argument)
    if weights is None:
        raise MixregError(f"{argument} must be numbers, not text or a factor.")
    if (weights < 0).any():
        row = label(values.index, (weights < 0).argmax())
        raise MixregError(f"{argument} must not be negative, as it is in row {row}.")
    if argument == "case_weights" and (odd := np.abs(weights - weights.round()) > 1e-6).any():
        raise MixregError(
            f"case_weights count rows, so they are whole numbers, but row "
            f"{label(values.index, odd.argmax())} has {weights[odd.argmax()]:g}. For survey "
            "weights or other relative weights, pass importance_weights=."
        )
    return weights


@dataclass(frozen=True, eq=False)
class Data:
    """The complete rows of a frame. Groups and clusters are codes, in the order of the rows."""

    rows: Rows
    weights: Floats | None = None
    groups: Ints | None = None
    clusters: Ints | None = None

    @classmethod
    def of(cls, rows: Rows, read: dict[str, Floats]) -> Self:
        """Add what `RowArguments.read` returned to the complete rows."""
        kept = {name: values[rows.kept] for name, values in read.items()}
        groups = pd.factorize(kept["groups"])[0] if "groups" in kept else None
        clusters = kept["cluster"].astype(np.int64) if "cluster" in kept else None
        return cls(rows, kept.get("weights"), groups, clusters)

    @cached_property
    def order(self) -> Ints | slice:
        """The order of the rows in a sample, which puts each group together."""
        return slice(None) if self.groups is None else np.argsort(self.groups, kind="stable")

    def arranged(self, sample: Sample) -> Sample:
        """Add the weights, groups and clusters to a sample of these rows, and put it in `order`."""
        return replace(
            sample, weights=self.weights, groups=self.groups, clusters=self.clusters
        ).take(self.order)

    def restored(self, values: np.ndarray) -> np.ndarray:
        """Take values in a sample's order to one per row of the frame, with NaN in the gaps."""
        return self.rows.expand(
            values if isinstance(self.order, slice) else values[np.argsort(self.order)]
        )

    def label(self, position: Any) -> str:
        """Return the user's label of a row of a sample."""
        return self.rows.label(position if isinstance(self.order, slice) else self.order[position])

    def check_groups(self, sample: Sample, gate_names: list[str]) -> None:
        """Refuse an arranged sample in which what belongs to a group varies within one."""
        if sample.groups is None:
            return
        lines: dict[str, Any] = dict(
            zip(
                [f"The weights' term {name}" for name in gate_names],
                sample.gate_design,
                strict=True,
            )
        )
        lines |= {"A row's weight": sample.weights, "The cluster": sample.clusters}
        continues = np.diff(sample.groups) == 0
        for what, line in lines.items():
            if line is not None and (varies := continues & (np.diff(line) != 0)).any():
                at = varies.argmax()
                raise MixregError(
                    f"{what} must be constant within a group, but rows {self.label(at)} and "
                    f"{self.label(at + 1)} are in one group and differ."
                )


def positive(sample: Sample) -> Sample:
    """Return the sample without the units whose weight is 0."""
    if sample.weights is None or sample.weights.all():
        return sample
    return sample.take_units(np.flatnonzero(sample.weights[sample.unit_starts]))
