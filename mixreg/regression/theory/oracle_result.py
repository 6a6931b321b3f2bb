"""The result of a fit's `oracle` method."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mixreg.regression.theory import oracle_summary
from mixreg.regression.theory.findings import Findings
from mixreg.results.result import TablesResult
from mixreg.results.summary import Heading, Paragraph, Summary, note_blocks

if TYPE_CHECKING:
    from mixreg.results.figures import Draw
    from mixreg.results.report import Section


class Oracle(Findings, TablesResult):
    """What the oracle inequality says of a choice, as far as the data can show it.

    No figure here is a guaranteed bound, since the theorem's constants are unknown.

    `plot` has the kinds ``"tradeoff"`` and ``"jump"`` and, where they were computed,
    ``"held_out"``, ``"stability"`` and ``"risk"``.

    Attributes
    ----------
    criterion : str
    n : float
        Independent units: groups, or else rows. All risks are per unit.
    kappa : float
        The penalty per parameter. `theorem_kappa` is the same in the theorem's form.
    slope : float
        The overfit s per parameter: the minimal slope, after any guard has acted on it.
    C : float
        The theorem's C, as `Control` gives it. One calibration cannot find both κ and C.
    table : DataFrame
        A row per model: `penalty` (pen/n), `estimation` (s dim/n), `bias` (a proxy, less its
        least value), `bracket` (bias + penalty), `estimated_risk` (bias + estimation) and
        `kraft_weight`. Where computed: `held_out` (log-loss less the selected model's) with
        `held_out_error`, `subsample_share`, `bootstrap_share`, `kl`, `jkl` and `hellinger`.
    kappa_path : DataFrame
        The row of `table` that is selected from `kappa_from` to `kappa_to`.
    checks : DataFrame
        A row per assumption, with whether it is `met` and the `finding`.
    risk : DataFrame or None
        The KL, Jensen-KL and squared Hellinger risks of the `selected` model and of the `oracle`,
        and their `ratio`.
    truth : str or None
        What the risks are measured against. With None they come from a parametric bootstrap.
    rho : float
    replicates : int
    notes : list of str
    """

    saved_as = "oracle"

    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        blocks = oracle_summary.blocks(self)
        return Summary([Heading(self._headline()), *blocks, *note_blocks(self.notes)])

    def _headline(self) -> str:
        return f"Oracle inequality for {self.names[self.selected]}"

    def _plots(self) -> dict[str, "Draw"]:
        from mixreg.regression.theory import oracle_plots

        return oracle_plots.plots_of(self)

    def _default_plots(self) -> Sequence[str]:
        kinds = list(self._plots())
        return [kind for kind in kinds if kind != "jump" or len(kinds) < 5]

    def _sections(self) -> Sequence["Section"]:
        from mixreg.regression.theory.oracle_plots import captioned
        from mixreg.results.report import Section

        notes = Section("Notes", [Paragraph(note) for note in self.notes])
        return [Section("Summary", oracle_summary.blocks(self), captioned(self)), notes]
