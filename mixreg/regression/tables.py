"""A fit's estimates in the rows of a printed table, and tables with columns side by side."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixreg.core.arrays import Bools
from mixreg.formula.syntax import tree_of
from mixreg.mixture.engine.covariance import VARIABLE
from mixreg.mixture.families.family import IDENTITY
from mixreg.regression.fitted import Fitted
from mixreg.results.numbers import listed, significant, to_error
from mixreg.results.summary import Table

Column = dict[tuple[str, str], tuple[str, str]]
"""An estimate and its error as text, by the block and the name of their row."""

FIT, SHARED = "Fit", "All components"
ERRORS = {"observed": "observed information", "sandwich": "sandwich", "cluster": "cluster-robust"}
LOG_PARTS = ("weights", "dispersion")
SPREAD_PARTS = ("spread", "covariance", "dispersion", "random")
_STARS = (0.05, 0.01, 0.001)


def heading(name: object) -> str:
    """Return what a component is called at the head of its estimates."""
    return name if isinstance(name, str) else f"Component {name}"


def specification(fit: Fitted) -> list[str]:
    """Return the formulas, and whatever else sets the model apart."""
    variant = fit.variant
    facts = [variant.formula, f"weights {variant.weights}"]
    if variant.shared:
        facts.append(f"shared: {listed(variant.shared_names)}")
    if len(fit.responses) > 1 or fit.kind.covariance != "full":
        facts.append(f"covariance {fit.kind.covariance}")
    if fit.family.has_trials and (success := re.fullmatch(r"(.*?)\[(.*)\]", fit.responses[0])):
        facts.append(f"success: {success[1]} = {success[2]}")
    if fit.family.given_tail:
        facts.append(f"df = {fit.family.given_tail:g}")
    if variant.spread:
        facts.append(f"{variant.spread.argument} {variant.spread.formula}")
    if variant.bounds:
        facts.append(
            f"censored at {listed(f'{end:g}' for end in variant.bounds if np.isfinite(end))}"
        )
    if fit.mixture.fixed.point is not None:
        facts.append(f"point mass at {fit.mixture.fixed.point:g}")
    return facts + ["uniform noise"] * (fit.mixture.fixed.box is not None)


def is_log(fit: Fitted) -> Bools:
    """Say which estimates are the logs of ratios: of odds, of means, or of geometric means."""
    has_link = fit.family.link is not IDENTITY
    is_logged = [has_link or _is_log_call(term) for term in fit.coding.responses.design.terms]
    parts = [(entry.part, entry.response) for entry in fit.estimates.entries]
    return np.array([is_logged[j] if part == "mean" else part in LOG_PARTS for part, j in parts])


def _is_log_call(term: str) -> bool:
    return (tree := tree_of(term)).function in ("log", "np.log") and len(tree.parts) == 2


def in_blocks(fit: Fitted) -> pd.DataFrame:
    """Return the estimates by component, then the shared ones once, then the log-odds.

    The table gains each row's `block`, its `name` there, and its component's position `k`.
    """
    table = fit.estimates.table().reset_index().assign(k=fit.estimates.owners)
    part, response, term = table["part"], table["response"], table["term"]
    is_shared, is_gate = (part == "mean") & term.isin(fit.variant.shared_names), part == "weights"
    if fit.K > 1 and VARIABLE not in fit.model.structure:
        is_shared |= np.isin([entry.part for entry in fit.estimates.entries], SPREAD_PARTS)
    name = term.where(part.isin(["mean", "weights", "random"]) | (part == term), part + ": " + term)
    if fit.family.spread:
        name = name.mask(part == "dispersion", f"log {fit.family.spread.name}: " + term)
    if len(fit.responses) > 1:
        name = name.mask(response != "", response + ": " + name)
        name = name.mask(part == "covariance", "cov(" + response + ", " + term + ")")
    against = fit.names[fit.found.baseline]
    block = pd.Series([heading(each) for each in table["component"]]).mask(is_shared, SHARED)
    block = block.mask(is_gate, [f"Log-odds, {each} vs {against}" for each in table["component"]])
    rank = table["k"].mask(is_shared, len(fit.names)) + is_gate * (len(fit.names) + 1)
    table = table.assign(block=block, name=name, rank=rank)
    table = table[(~is_shared | (table["k"] == 0)) & ~term.isin(curve_names(fit))]
    return table.sort_values("rank", kind="stable")


def curve_names(fit: Fitted) -> list[str]:
    """Return the penalised columns of smooth terms, which mean nothing one by one."""
    return [d.names[at] for d in fit.variant.designs for own in d.penalised.values() for at in own]


def stacked(fit: Fitted) -> Column:
    """Return all the estimates in one column, with each component's share."""
    shares = zip(map(heading, fit.names), _shares(fit), strict=True)
    column = {(block, "(share)"): cell for block, cell in shares if len(fit.names) > 1}
    return column | {(row["block"], row["name"]): _cell(row) for row in _records(fit)}


def by_component(fit: Fitted) -> Table:
    """Return a table with a column for each component."""
    columns: list[Column] = [{("", "share"): cell} for cell in _shares(fit)]
    odds = f"Log-odds vs {fit.names[fit.found.baseline]}"
    for row in _records(fit):
        block = odds if row["part"] == "weights" else SHARED if row["block"] == SHARED else ""
        columns[row["k"]][block, row["name"]] = _cell(row)
    return side_by_side(list(map(heading, fit.names)), columns)


def side_by_side(heads: Sequence[str], columns: Sequence[Column]) -> Table:
    """Return a table of the rows of all the columns. Each block's name has a line of its own."""
    keys: list[tuple[str, str]] = []
    for column in columns:
        # A row that earlier columns lack goes before the next one that they have.
        known, waiting = set(keys), []
        for key in column:
            if key not in known:
                waiting.append(key)
            elif waiting:
                keys[(at := keys.index(key)) : at], waiting = waiting, []
        keys += waiting
    blocks: dict[str, list[str]] = {}
    for block, name in sorted(keys, key=lambda key: (key[0] == FIT, key[0].startswith("Log-odds"))):
        blocks.setdefault(block, []).append(name)
    rows: list[list[str]] = []
    breaks = []
    for block, names in blocks.items():
        breaks.append(len(rows))
        rows += [[block, *[""] * 2 * len(columns)]] * (block not in ("", FIT))
        for name in names:
            cells = (text for column in columns for text in column.get((block, name), ("", "")))
            rows.append([name, *cells])
    header = ["", *(text for head in heads for text in (head, ""))]
    return Table(header, rows, attached=range(2, len(header), 2), breaks=breaks[1:])


def footer(fits: Sequence[Fitted]) -> str:
    """Say what the errors and the stars are."""
    kinds = " or ".join(dict.fromkeys(ERRORS[fit.settings.cov_type] for fit in fits))
    stars = ", ".join(f"{'*' * at} p < {level}" for at, level in enumerate(_STARS, 1))
    return f"Standard errors in brackets: {kinds}, conditional on K. {stars}."


def _records(fit: Fitted) -> list[dict]:
    return in_blocks(fit).to_dict("records")


def _shares(fit: Fitted) -> list[tuple[str, str]]:
    return [(f"{share:.1%}", "") for share in fit.found.sizes / fit.found.sizes.sum()]


def _cell(row: dict) -> tuple[str, str]:
    error, stars = significant(row["std_error"], 3), sum(row["p_value"] < p for p in _STARS)
    return to_error(row["estimate"], row["std_error"]) or "NA", error and f"({error}){'*' * stars}"
