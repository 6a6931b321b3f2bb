"""The blocks of the oracle inequality's summary."""

import pandas as pd

from mixreg.regression.theory.findings import Findings
from mixreg.regression.theory.replication import SUBSAMPLE_SHARE
from mixreg.results.numbers import count, counted, fixed, listed, significant
from mixreg.results.summary import Block, Facts, Heading, Paragraph, Table
from mixreg.selection import summary as model_names

MOST_MODELS = 30
FIRM_SHARE = 0.6
_SCHEMES = {
    "subsample_share": f"subsamples of {SUBSAMPLE_SHARE:.0%}",
    "bootstrap_share": "parametric bootstrap samples",
}


def blocks(oracle: Findings) -> list[Block]:
    """Return everything but the title and the notes."""
    return [*verdict(oracle), *details(oracle)]


def details(oracle: Findings) -> list[Block]:
    """Return the evidence behind the verdict."""
    sources = (_statement, _models, _stability, _risks, _checks)
    return [part for source in sources for part in source(oracle)]


def verdict(oracle: Findings) -> list[Block]:
    """Say in a few plain sentences whether the choice can be trusted."""
    table, names = oracle.table, oracle.names
    own, sentences = names[oracle.selected], []
    if (rival := oracle.better_held_out) is not None:
        loss, error = table.loc[rival, ["held_out", "held_out_error"]]
        sentences.append(
            f"Do not rely on {own}: {names[rival]} predicts held-out rows clearly better, by "
            f"{significant(-loss, 2)} nats each (standard error {significant(error, 2)})."
        )
    elif "held_out" in table:
        sentences.append(f"The data support {own}: no model predicts held-out rows clearly better.")
    elif len(table) > 1:
        best = names[table["bracket"].idxmin()]
        sentences.append(
            f"{own} was selected, and {'it' if best == own else best} has the best balance of fit "
            "and size. Held-out losses were not computed."
        )
    if "subsample_share" in table:
        share = table["subsample_share"][oracle.selected]
        firmness = "firm" if share >= FIRM_SHARE else "unsteady"
        sentences.append(f"The choice is {firmness}: {share:.0%} of subsamples make it too.")
    doubts = oracle.checks.index[~oracle.checks["met"]].tolist()
    sentences.append(
        f"Of the theorem's assumptions, these are in doubt: {listed(doubts)}."
        if doubts
        else "The theorem's assumptions hold, as far as the data can show."
    )
    return [Paragraph(" ".join(sentences))]


def risk_names(rho: float) -> list[str]:
    """Return the names of the three risks."""
    return ["KL", f"Jensen-KL ({rho:g})", "Hellinger^2"]


def resampled_shares(table: pd.DataFrame) -> pd.DataFrame:
    """Return how often each model was chosen, with a column for each kind of resampling."""
    return table.filter(list(_SCHEMES)).rename(columns=_SCHEMES)


def _statement(oracle: Findings) -> list[Block]:
    return [
        Heading("The inequality"),
        Paragraph(
            "With pen(m) = kappa (C + ln n) dim(m) and kappa above some kappa0, the selected model "
            "satisfies"
        ),
        Facts(["E JKL(truth, selected) <= C1 min over m of [ bias(m) + pen(m)/n ] + C2/n,"]),
        Paragraph(
            "where bias(m) is the least KL divergence from the truth to model m. The constants C, "
            "kappa0 and C2 are unknown, so no figure below is a guaranteed bound."
        ),
        Paragraph(
            f"The penalty is {significant(oracle.kappa, 3)} dim(m) at n = {count(oracle.n)}. In "
            f"the theorem's form that is kappa = {significant(oracle.theorem_kappa, 3)}, taking "
            f"C = {oracle.C:g}. It is not known to exceed kappa0."
        ),
    ]


def _models(oracle: Findings) -> list[Block]:
    table = oracle.table.assign(name=oracle.names)
    rank = table["bracket"].mask(table["selected"], -1.0)
    shown = table.loc[rank.dropna().nsmallest(MOST_MODELS).index].sort_index()
    columns = {"bias": "bias", "penalty": "pen/n", "bracket": "bracket"}
    columns |= {"estimated_risk": "est. risk", "held_out": "held out", "held_out_error": "std err"}
    columns |= {"kl": "KL" if oracle.truth else "boot. KL"}
    columns = {column: name for column, name in columns.items() if column in table}
    # One number of decimals suits the whole table: that which gives the least term two digits.
    least = table["estimation"].min()
    decimals = len(significant(least, 2).partition(".")[2]) if least > 1e-4 else 6
    rows = [
        [
            row["name"] + " *" * row["selected"],
            count(row["n_params"]),
            *(fixed(row[column], decimals) for column in columns),
        ]
        for _, row in shown.iterrows()
    ]
    key = (
        f"* Selected. With the guarded slope s = {significant(oracle.slope, 3)}, bias is "
        "(-log L + s dim)/n less its least value, so it only compares models. The estimated risk "
        "is bias + s dim/n."
    )
    key += f" The bracket is least at {table['name'][table['bracket'].idxmin()]}."
    if "held_out" in table:
        key += " Held out is the cross-validated log-loss less the selected model's."
    if len(shown) < len(table):
        key += f" Of {len(table)} models, these are the {len(shown)} best that could be fitted."
    return [
        Table(["model", "dim", *columns.values()], rows),
        *model_names.key(table),
        Paragraph(key),
    ]


def _stability(oracle: Findings) -> list[Block]:
    if len(oracle.table) == 1:
        return []
    names, path = oracle.names, oracle.kappa_path
    at = int((path["kappa_from"] <= oracle.kappa).sum()) - 1
    spans = [
        f"{names[model]} from {low:.3g} " + ("up" if high == float("inf") else f"to {high:.3g}")
        for model, low, high in path.iloc[max(0, at - 1) : at + 2].itertuples(index=False)
    ]
    sentences = [f"Before any guard, a penalty per parameter selects {'; '.join(spans)}."]
    for scheme, shares in resampled_shares(oracle.table).items():
        if found := [f"{names[m]} in {s:.0%}" for m, s in shares[shares > 0].nlargest(5).items()]:
            sentences.append(
                f"In {oracle.replicates} {scheme}, {oracle.criterion} selects {'; '.join(found)}."
            )
    return [Heading("Stability of the choice"), *map(Paragraph, sentences)]


def _risks(oracle: Findings) -> list[Block]:
    if oracle.risk is None:
        return []
    title = f"Risks against the truth, {oracle.truth}"
    remark = "The oracle is the fitted model of least risk. The integrals are by Monte Carlo."
    table = oracle.risk.drop(columns="error") if oracle.truth else oracle.risk
    if not oracle.truth:
        title = "Risks by parametric bootstrap"
        remark = (
            f"These are means over {counted(oracle.replicates, 'sample')} from the selected fit, "
            "which stands in for the truth. They flatter it, since it has no bias in that world."
        )
    rows = [
        [name, *(significant(value, 3) for value in row[:-1]), fixed(row[-1])]
        for name, row in zip(risk_names(oracle.rho), table.to_numpy(), strict=True)
    ]
    header = ["", *table.rename(columns={"error": "std err"})]
    return [Heading(title), Table(header, rows), Paragraph(remark)]


def _checks(oracle: Findings) -> list[Block]:
    return [
        Heading("Assumptions"),
        *(
            Paragraph(f"{name[0].upper()}{name[1:]}: {'met' if met else 'IN DOUBT'}. {finding}")
            for name, met, finding in oracle.checks.itertuples()
        ),
    ]
