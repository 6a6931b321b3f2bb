"""The result of `risk_study`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of
from mixreg.mixture.inference.divergences import RISKS
from mixreg.results import numbers
from mixreg.results.numbers import fixed, significant
from mixreg.results.result import TablesResult
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Summary, Table, note_blocks
from mixreg.selection import summary as model_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mixreg.results.figures import Draw
    from mixreg.results.report import Section

_CAPTIONS = {
    "risk": "A model that holds the truth has a KL risk near dim/(2n).",
    "selected": "How often each K was selected.",
    "rate": "The risk of a parametric truth falls as 1/n, a slope of -1.",
}


@dataclass(frozen=True, eq=False, repr=False)
class RiskStudy(TablesResult):
    """The risks of fitted and selected models, over samples from a known truth.

    `plot` has the kinds ``"risk"`` (against K, with dim/(2n)), ``"selected"`` (the histogram of
    the selected K) and ``"rate"`` (risk against n). Each takes ``risk=``: ``"kl"``, ``"jkl"`` or
    ``"hellinger"``, which is the squared distance.

    Attributes
    ----------
    truth : str
    replicates : int
        The samples of each size.
    rho : float
        The ρ of the Jensen-KL risk.
    models : DataFrame
        A row per model.
    risks : DataFrame
        A row per sample and model. A model that could not be fitted has NaN.
    choices : DataFrame
        A row per sample and criterion. The study's own criterion comes first.
    """

    saved_as = "risk_study"

    truth: str
    replicates: int
    rho: float
    models: pd.DataFrame
    risks: pd.DataFrame
    choices: pd.DataFrame

    @property
    def criterion(self) -> str:
        """The criterion under study."""
        return self.choices["criterion"].iloc[0]

    @property
    def table(self) -> pd.DataFrame:
        """A row per n and model: mean risks, their errors, dim/(2n), and the share selected."""
        by_model = self.risks.groupby(["n", "model"])[list(RISKS)]
        table = by_model.mean().join(by_model.sem().add_suffix("_error"))
        chosen = self._own_choices.groupby("n")["model"].value_counts(normalize=True)
        table["selected"] = chosen.reindex(table.index, fill_value=0.0)
        table = table.reset_index().join(self.models, on="model")
        table["dim_over_2n"] = table["n_params"] / (2 * table["n"])
        return table[list(dict.fromkeys(["n", "model", *self.models, *table]))]

    @property
    def selected_K(self) -> pd.DataFrame:
        """How many samples of each size (rows) selected each K (columns)."""
        chosen = self._own_choices.join(self.models["K"], on="model")
        counts = pd.crosstab(chosen["n"], chosen["K"])
        return counts.reindex(columns=self.models["K"].unique(), fill_value=0)

    def compare(self, risk: str = "kl") -> pd.DataFrame:
        """Compare the criteria with the best fixed model and with the oracle, at each n.

        The oracle takes the model of least risk in each sample.

        Parameters
        ----------
        risk : str
            ``"kl"``, ``"jkl"`` or ``"hellinger"``.

        Returns
        -------
        DataFrame
            The mean K, the mean risk, its standard error, and its ratio to the oracle's.
        """
        risks = self.risks.rename(columns={one_of("risk", risk, RISKS): "risk"})
        risks = risks.dropna(subset="risk")
        by_model = risks.groupby(["n", "model"])["risk"].agg(["size", "mean"]).reset_index()
        # A model that failed in some samples must not win by having skipped the hard ones.
        best = by_model.sort_values(["size", "mean"], ascending=[False, True]).drop_duplicates("n")
        oracle = risks.loc[risks.groupby(["n", "replicate"])["risk"].idxmin()]
        rules = [
            self.choices.merge(risks),
            best[["n", "model"]].merge(risks).assign(criterion="best fixed"),
            oracle.assign(criterion="oracle"),
        ]
        chosen = pd.concat(rules).join(self.models["K"], on="model").sort_values("n", kind="stable")
        table = chosen.groupby(["n", "criterion"], sort=False).agg(
            mean_K=("K", "mean"), risk=("risk", "mean"), error=("risk", "sem")
        )
        least = table["risk"].xs("oracle", level="criterion")
        return table.assign(ratio=table["risk"].div(least, level="n"))

    def rate(self, risk: str = "kl") -> float:
        """Return the slope of the selected model's log mean risk in log n, or NaN with one n."""
        means = self.compare(risk)["risk"].xs(self.criterion, level="criterion")
        if len(means) < 2:
            return np.nan
        return float(np.polyfit(np.log(means.index), np.log(means), 1)[0])

    @property
    def notes(self) -> list[str]:
        """What you should know before you trust the figures."""
        counts, notes = self.selected_K, []
        if lost := self.replicates * len(counts) - counts.to_numpy().sum():
            notes.append(f"No model could be chosen in {numbers.counted(lost, 'sample')}.")
        if failed := self.risks["kl"].isna().sum():
            notes.append(
                f"{failed:,} of {len(self.risks):,} fits failed, and are not in the means."
            )
        if counts.shape[1] > 1 and (counts.iloc[:, -1] > 0.1 * self.replicates).any():
            notes.append("The largest K was often selected, so the range may be too short.")
        return notes

    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        return Summary([Heading(self._headline()), *self._findings(), *note_blocks(self.notes)])

    @property
    def _own_choices(self) -> pd.DataFrame:
        return self.choices[self.choices["criterion"] == self.criterion]

    def _findings(self) -> list[Block]:
        formulas, weights = (
            numbers.listed(self.models[c].unique()) for c in ("formula", "weights")
        )
        span = numbers.span(self.models["K"].unique().tolist())
        facts = [formulas, f"weights {weights}", f"K = {span}", f"criterion {self.criterion}"]
        kl, jkl, hellinger = (self.compare(risk) for risk in RISKS)
        rows = [
            [
                *(f"{n:,}" if rule == self.criterion else "", rule, fixed(row["mean_K"])),
                *(significant(row["risk"], 3), significant(row["error"], 2), fixed(row["ratio"])),
                *(significant(other["risk"][n, rule], 3) for other in (jkl, hellinger)),
            ]
            for (n, rule), row in kl.iterrows()
        ]
        header = ["n", "chosen by", "mean K", "KL", "std err", "KL / oracle's"]
        blocks: list[Block] = [
            Facts(facts),
            Table([*header, f"Jensen-KL ({self.rho:g})", "Hellinger^2"], rows, labels=2),
        ]
        for n, counts in self.selected_K.iterrows():
            found = ", ".join(f"K = {K} in {count}" for K, count in counts[counts > 0].items())
            blocks.append(Paragraph(f"Selected at n = {n:,}: {found}."))
        if not np.isnan(rate := self.rate()):
            blocks.append(Paragraph(f"The selected model's KL risk goes as n^{rate:.2f}."))
        return blocks

    def _headline(self) -> str:
        sizes = numbers.listed(f"{n:,}" for n in self.risks["n"].unique())
        samples = numbers.counted(self.replicates, "sample")
        return f"Risk study of {self.truth}: {samples} at n = {sizes}"

    def _plots(self) -> dict[str, "Draw"]:
        return {kind: partial(self._draw, kind) for kind in _CAPTIONS}

    def _draw(self, kind: str, ax: "Axes", risk: str = "kl", **unknown: Any) -> None:
        from mixreg.regression.theory import risk_plots

        for option in unknown:
            one_of("An option of this plot", option, ["risk"])
        compared = self.compare(risk)
        if kind == "selected":
            risk_plots.selected_K(ax, self.selected_K)
        elif kind == "rate":
            risk_plots.risk_by_n(ax, compared, risk, self.rate(risk))
        else:
            table = self.table.assign(kind=lambda table: model_names.kinds(table))
            selected = compared["risk"].xs(self.criterion, level="criterion")
            risk_plots.risk_by_K(ax, table, risk, selected)

    def _default_plots(self) -> Sequence[str]:
        return list(_CAPTIONS)[: 3 if self.risks["n"].nunique() > 1 else 2]

    def _sections(self) -> Sequence["Section"]:
        from mixreg.results.report import Section

        table, plots = self.table, self._plots()
        figures = ["kl", "kl_error", "dim_over_2n", "jkl", "hellinger"]
        rows = [
            [
                *(f"{row['n']:,}", name, str(row["n_params"])),
                *(significant(row[figure], 3) for figure in figures),
                f"{row['selected']:.0%}",
            ]
            for name, (_, row) in zip(model_names.names(table), table.iterrows(), strict=True)
        ]
        header = ["n", "model", "dim", "KL", "std err", "dim/(2n)", "Jensen-KL", "Hellinger^2"]
        drawn = {_CAPTIONS[kind]: plots[kind] for kind in self._default_plots()}
        return [
            Section("Summary", self._findings(), drawn),
            Section(
                "Every model",
                [Table([*header, "selected"], rows, labels=2), *model_names.key(table)],
            ),
            Section("Notes", [Paragraph(note) for note in self.notes]),
        ]
