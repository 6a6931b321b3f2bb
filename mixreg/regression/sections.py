"""The parts of a fit's report."""

from mixreg.core.errors import MixregError
from mixreg.regression import summary
from mixreg.regression.fitted import Fitted
from mixreg.regression.plots import kinds
from mixreg.regression.theory import oracle_plots, oracle_summary
from mixreg.regression.theory.findings import Findings
from mixreg.results.figures import Draw
from mixreg.results.report import Section
from mixreg.results.summary import Paragraph, note_blocks
from mixreg.selection.summary import models_table

_QUICK = (
    "For resampling, risks and held-out losses, which need refits, write the report with "
    "oracle=True."
)


def sections_of(fit: Fitted, notes: list[str], oracle: Findings) -> list[Section]:
    """Return the summary, notes, plots, selection and oracle inequality."""
    shown = ["llf", "selected"]
    if not (
        isinstance(oracle, Findings) and oracle.table[shown].equals(fit.selection.table[shown])
    ):
        raise MixregError("oracle must be True, False, or what this fit's oracle() returned.")
    draws, has_choice = kinds.plots_of(fit), len(fit.analysis.models) > 1
    needless = {"weights", "rootogram", "iterations", "starts"} if len(fit.names) == 1 else set()
    needless |= {"trajectories", "curves"} - set(kinds.default_kinds(fit))

    def captioned(*names: str) -> dict[str, Draw]:
        return {kinds.CAPTIONS[k]: draws[k] for k in names if k in draws and k not in needless}

    sections = [
        Section("Verdict", oracle_summary.verdict(oracle) * has_choice),
        Section("Notes", [Paragraph(note) for note in notes]),
        Section("Summary", summary.blocks(fit)),
        Section(
            "The fit",
            plots=captioned(
                "trajectories", "data", "curves", "responses", "weights", "density", "coefficients"
            ),
        ),
        Section(
            "Diagnostics", plots=captioned("qq", "residuals", "rootogram", "starts", "iterations")
        ),
    ]
    if has_choice:
        sections.append(
            Section(
                "Selection", models_table(fit.selection), captioned("criteria", "slope", "jump")
            )
        )
    if has_choice or oracle.risk is not None:
        remarks = [note for note in oracle.notes if note not in notes]
        if oracle.risk is None and fit.prepared.remote is None:
            remarks.append(_QUICK)
        blocks = [*oracle_summary.details(oracle), *note_blocks(remarks)]
        sections.append(
            Section("Oracle inequality", blocks, oracle_plots.captioned(oracle, without="jump"))
        )
    return sections
