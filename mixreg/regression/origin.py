"""The call that a result came from, which `update` repeats."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mixreg.core.state import State, require
from mixreg.formula import lazy
from mixreg.formula.columns import per_row, plain_level
from mixreg.formula.tokens import COLUMN, alias
from mixreg.formula.translator import filled_dots
from mixreg.regression.fitted import Fitted


@dataclass(frozen=True, eq=False)
class Origin:
    """The `arguments` of `mixreg`, and each group's label in the order of the groups' codes.

    `asked` is what the last `select` asked of the collection.
    The whole `frame`, and arguments such as arrays, are at hand only in the process that fitted.
    """

    arguments: dict[str, Any]
    group_labels: pd.Index | None = None
    asked: dict[str, Any] = field(default_factory=dict)
    frame: Any = None

    @classmethod
    def of(cls, arguments: Mapping[str, Any], frame: pd.DataFrame, fit: Fitted) -> Self:
        """Record a call, given the `frame` that it read."""
        kept = dict(arguments) | {"K": fit.settings.Ks}
        source, labels = kept.pop("data"), None
        if lazy.is_lazy(source):
            return cls(kept, frame=source)
        if (codes := fit.data.groups) is not None:
            firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
            values = per_row(frame, kept["groups"], "groups")
            labels = pd.Index(values.iloc[np.flatnonzero(fit.data.rows.kept)[firsts]].to_numpy())
            labels = labels.map(plain_level) if labels.dtype == object else labels
            labels = labels.rename(fit.coding.groups or "group")
        return cls(kept, labels, frame=frame.copy(deep=False))

    def __reduce__(self) -> tuple[Any, ...]:
        # Columns that the fit did not use have no place in its pickle.
        return type(self), tuple(self.to_state().values())

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        plain = {k: v for k, v in self.arguments.items() if k != "start" and _is_plain(v)}
        plain = {k: v for k, v in plain.items() if k not in _BY_ROW or isinstance(v, str)}
        return {"arguments": plain, "group_labels": self.group_labels, "asked": self.asked}

    @classmethod
    def from_state(cls, state: State, fit: Fitted) -> Self:
        """Rebuild the call of a fit. Groups whose labels were not kept are numbered."""
        labels, codes = state.get("group_labels", pd.Index | None), fit.data.groups
        if codes is not None:
            numbered = pd.RangeIndex(1, codes.max() + 2, name=fit.coding.groups or "group")
            labels = numbered if labels is None else labels
            require(len(labels) == len(numbered))
        require("formula" in (arguments := state.get("arguments", dict)))
        return cls(arguments, labels, state.get("asked", dict | None) or {})

    def narrowed(self, criterion: str | float | None, asked: Mapping[str, Any]) -> Self:
        """Return the call that asks only for what `select` was asked for."""
        arguments = self.arguments | ({} if criterion is None else {"criterion": criterion})
        given = {name: value for name, value in asked.items() if value is not None}
        return replace(self, arguments=arguments, asked=given)

    def data(self, fit: Fitted) -> Any:
        """Return the frame of the call, or else as much of it as the fit has kept."""
        if self.frame is not None:
            return self.frame
        if fit.prepared.remote is not None:
            return fit.prepared.remote.live_frame
        frame = fit.data.rows.original()
        designs = [fit.coding.responses.design]
        designs += [d for kind in fit.prepared.kinds for d in kind.variant.designs]
        types = {key: value for design in designs for key, value in design.captured.items()}
        for name in frame:
            if isinstance(declared := types.get(alias(COLUMN, str(name))), dict):
                frame[name] = frame[name].cat.set_categories(
                    declared["levels"], declared["ordered"]
                )
            elif declared == "logical":
                frame[name] = frame[name].astype("boolean")
        for argument, values in self._by_row(fit).items():
            if isinstance(typed := self.arguments.get(argument), str):
                name = typed.removeprefix("~").strip()
                frame[name] = frame.get(name, values)
        return frame

    def updated(self, fit: Fitted, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments of the call with some changed."""
        by_row = {} if self.frame is not None else self._by_row(fit)
        arguments = by_row | {"control": fit.settings.control} | self.arguments | self.asked
        if "K" in changes:
            arguments.pop("start", None)
        elif changes.get("start") is not None:
            arguments.pop("K", None)
        arguments |= changes
        for name, old in {"formula": fit.variant.formula, "weights": fit.variant.weights}.items():
            if isinstance(changes.get(name), str):
                arguments[name] = filled_dots(changes[name], old)
        return arguments if "data" in changes else arguments | {"data": self.data(fit)}

    def _by_row(self, fit: Fitted) -> dict[str, pd.Series]:
        data, rows = fit.data, fit.data.rows
        weights = "importance_weights" if fit.settings.is_importance_weighted else "case_weights"
        lines: dict[str, Any] = {weights: data.weights, "cluster": data.clusters}
        if data.groups is not None and self.group_labels is not None:
            lines["groups"] = self.group_labels.to_numpy(object)[data.groups]
        places, everywhere = np.flatnonzero(rows.kept), range(len(rows.kept))
        return {
            argument: pd.Series(line, places).reindex(everywhere).set_axis(rows.frame_index)
            for argument, line in lines.items()
            if line is not None
        }


_BY_ROW = ("case_weights", "importance_weights", "groups", "cluster")


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.number | np.bool_)
