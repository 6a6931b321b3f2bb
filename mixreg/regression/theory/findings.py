"""What `oracle` found, as plain tables and figures."""

import math
from dataclasses import dataclass

import pandas as pd

from mixreg.selection import summary


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The fields of an `Oracle`, which describes them."""

    criterion: str
    n: float
    kappa: float
    slope: float
    C: float
    table: pd.DataFrame
    kappa_path: pd.DataFrame
    checks: pd.DataFrame
    risk: pd.DataFrame | None
    truth: str | None
    rho: float
    replicates: int
    notes: list[str]

    @property
    def theorem_kappa(self) -> float:
        """The κ for which κ (C + ln n) dim is the penalty that was used."""
        return self.kappa / (self.C + math.log(self.n)) if self.n > 1 else math.nan

    @property
    def selected(self) -> int:
        """The row of `table` that was selected."""
        return int(self.table["selected"].argmax())

    @property
    def names(self) -> pd.Series:
        """A short name for each model."""
        return summary.names(self.table)

    @property
    def better_held_out(self) -> int | None:
        """The row of least held-out loss, among any that clearly beat the selected one."""
        if "held_out" not in self.table:
            return None
        losses = self.table.query("held_out < -2 * held_out_error")["held_out"]
        return int(losses.idxmin()) if len(losses) else None
