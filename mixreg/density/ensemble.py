"""The fitted average, with what is needed to put questions to it about rows that it did not see."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mixreg.core.arrays import Floats, Ints
from mixreg.core.workers import Workers
from mixreg.density.average import Average, Members
from mixreg.density.calibration import sharpening_of
from mixreg.density.ladder import fit_rungs
from mixreg.mixture.model import Model
from mixreg.mixture.sample import Sample

MOST_CALIBRATING = 2500


class RungRecord(NamedTuple):
    """A rung's kind, its held-out log-loss alone, and its share. With none it was not kept."""

    style: str
    K: int
    log_loss: float
    share: float


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The `average` has a member for each fold of each kept rung, the linear model's first.

    Attributes
    ----------
    judges : ndarray of int
        The rows of the sample that were scored.
    held : ndarray, (folds, judges)
        The part of each that a fold held out.
    """

    average: Average
    rungs: list[RungRecord]
    judges: Ints
    held: Floats

    @classmethod
    def of(
        cls, model: Model, sample: Sample, are_counts: bool, seed: int, workers: Workers
    ) -> Self:
        """Fit, weigh and sharpen."""
        ladders, rungs, shares = fit_rungs(model, sample, are_counts, seed, workers)
        folding, weights = ladders.folding, ladders.judges.row_weights
        members = Members.join([r.members for r, s in zip(rungs, shares, strict=True) if s])
        folds = len(folding.held)
        average = Average(
            ladders.basis, members, shares[shares > 0].repeat(folds) / folds, ladders.spreads
        )
        records = [
            RungRecord(
                r.style, r.K, -float(np.average(r.log_densities, weights=weights)), float(share)
            )
            for r, share in zip(rungs, shares, strict=True)
        ]
        plain = cls(average, records, folding.judges, folding.held)

        some = slice(MOST_CALIBRATING)
        rows = replace(sample.take(folding.judges[some]), weights=weights[some], groups=None)
        linked, cells = model.family.linked_response(rows), np.zeros(rows.y.shape)
        if not model.family.support.is_discrete:
            cells[:] = [
                r.by_row(y) for r, y in zip(ladders.problem.resolutions, linked, strict=True)
            ]
        rounds = np.tile(folding.rounds, len(members.sizes) // folds)
        sharpening = sharpening_of(average, rows, cells, plain.unseen_shares(some), rounds)
        return replace(plain, average=replace(average, sharpening=sharpening))

    def unseen_shares(self, judges: slice) -> Floats:
        """Return the shares (members, judges) that leave out each member that saw the row."""
        shares, held = self.average.shares, self.held[:, judges]
        shares = shares[:, None] * np.tile(held, (len(shares) // len(held), 1))
        return shares / shares.sum(axis=0)
