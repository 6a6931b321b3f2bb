"""Kernels on the few columns that a ratio depends on. The others only blur the distances."""

from dataclasses import dataclass

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.ratio.kernels import KernelBasis


@dataclass(frozen=True)
class ColumnBasis(KernelBasis):
    """Gaussian kernels that see only some `columns` of the rows and of the centres."""

    columns: Ints

    def features(self, rows: Floats) -> Floats:
        """Return each kernel's value at each row."""
        basis = KernelBasis(self.centers[:, self.columns], self.bandwidth)
        return basis.features(rows[:, self.columns])


def relevant_columns(basis: KernelBasis, coef: Floats, rows: Floats) -> list[Ints]:
    """Rank the columns by the slope of a sum of kernels, and propose up to two sets of the first.

    One set ends at the widest gap in the ranking, and the other at the widest gap after that.
    """
    terms = basis.features(rows) * coef
    slopes = terms @ basis.centers - terms.sum(axis=1)[:, None] * rows
    relevance = np.sqrt(np.mean(slopes**2, axis=0))
    order = np.argsort(-relevance, kind="stable")
    gaps, sizes = -np.diff(relevance[order]), [0]
    while len(sizes) <= 2 and sizes[-1] < len(gaps):
        sizes.append(sizes[-1] + 1 + int(gaps[sizes[-1] :].argmax()))
    return [np.sort(order[:size]) for size in sizes[1:]]
