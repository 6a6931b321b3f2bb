"""A choice in words: short names for the models, a sentence, and the report's table."""

import math
import re

import pandas as pd

from mixreg.results.numbers import count, fixed, listed, significant, span
from mixreg.results.summary import Block, Paragraph, Table
from mixreg.selection.selection import Selection

LONGEST_KIND = 24
MOST_MODELS = 60


def kinds(table: pd.DataFrame) -> pd.Series:
    """Return what sets each model apart besides its K: the text in the columns before that one."""
    texts = table.loc[:, :"K"].select_dtypes(exclude="number")
    varying = [_words(name, part) for name, part in texts.items() if part.nunique() > 1]
    names = [", ".join(row) for row in zip(*varying, strict=True)] if varying else ""
    return pd.Series(names, table.index)


def names(table: pd.DataFrame) -> pd.Series:
    """Return names such as "K = 2" or "K = 2, y ~ x, tied". Long kinds are numbered: see `key`."""
    short = kinds(table).replace(_numbered(table))
    return ("K = " + table["K"].astype(str) + ", " + short).str.removesuffix(", ")


def key(table: pd.DataFrame) -> list[Block]:
    """Return a line for each kind that `names` has numbered."""
    return [Paragraph(f"{short.capitalize()}: {kind}") for kind, short in _numbered(table).items()]


def sentence(selection: Selection, with_rivals: bool = True) -> list[Block]:
    """Say how the model was chosen, if there was a choice, and what other criteria would pick."""
    models, Ks, choice = selection.candidates.models, selection.candidates.Ks, selection.choice
    if len(models) == 1:
        return []
    own = models[selection.index]
    opening = f"K = {own.K} of {span(Ks)}" + f" ({len(models)} models)" * (len(models) > len(Ks))
    picks = {} if selection.index == choice.index else {choice.title: choice.index}
    opening += " as asked" if picks else f" by {choice.title}{_kappa(selection)}"
    if with_rivals:
        picks |= {name: at for name, at in selection.picks.items() if name != choice.title}

    def named(at: int) -> str:
        other = [_change(k, own.kind[k], v) for k, v in models[at].kind.items() if v != own.kind[k]]
        return f"{models[at].K} ({', '.join(other)})" if other else str(models[at].K)

    rivals = ", ".join(f"{name} picks {named(at)}" for name, at in picks.items())
    if choice.rulings and selection.index == choice.index:
        return [
            Paragraph(" ".join([f"{opening}.", *choice.rulings, rivals and f"{rivals}."]).strip())
        ]
    return [Paragraph("; ".join(filter(None, [opening, rivals])) + ".")]


def models_table(selection: Selection) -> list[Block]:
    """Return the best models with their scores."""
    table = selection.table
    rank = table["penalised"].fillna(math.inf).mask(table["selected"], -math.inf)
    shown = table.assign(name=names(table)).loc[rank.nsmallest(MOST_MODELS).index]
    rows = [
        [
            row.name + " *" * row.selected,
            f"{row.status}: {row.reason}" if row.reason else row.status,
            count(row.n_params),
            *(fixed(value) for value in (row.llf, row.penalised, row.aic, row.bic, row.icl)),
        ]
        for row in shown.sort_index().itertuples()
    ]
    header = ["model", "status", "dim", "log L", "criterion", "AIC", "BIC", "ICL"]
    if "entropy" in table:
        header += ["entropy", "smallest"]
        for row, (_, model) in zip(rows, shown.sort_index().iterrows(), strict=True):
            share = fixed(100 * model["smallest_share"], 1)
            row += [fixed(model["entropy"]), share and f"{share}%"]
    remark = f"* Selected. The criterion is that of {selection.criterion}, on the scale of -log L."
    if len(shown) < len(table):
        remark += f" These are the best {len(shown)} of {len(table)} models."
    return [Table(header, rows, labels=2), *key(table), Paragraph(remark)]


def _words(argument: str, value: str) -> str:
    return "weights " + value if argument == "weights" else value


def _change(argument: str, own: str, other: str) -> str:
    """Name another model's formula, or only the terms that it adds and drops if that is shorter."""
    if "~" not in other or len(other) <= LONGEST_KIND:
        return _words(argument, other)
    old, new = (
        re.split(r" \+ (?![^(]*\))", text.partition("~")[2].strip()) for text in (own, other)
    )
    sides = {"with": [t for t in new if t not in old], "without": [t for t in old if t not in new]}
    change = ", ".join(f"{word} {listed(terms, 3)}" for word, terms in sides.items() if terms)
    return _words(argument, min(change or other, other, key=len))


def _numbered(table: pd.DataFrame) -> dict[str, str]:
    distinct = kinds(table).unique()
    if max(map(len, distinct)) <= LONGEST_KIND:
        return {}
    return {kind: f"kind {number}" for number, kind in enumerate(distinct, 1)}


def _kappa(selection: Selection) -> str:
    if math.isnan(selection.kappa):
        return ""
    kappa, low, high = (significant(v, 3) for v in (selection.kappa, *selection.kappa_range))
    kappa += ", at its bound" * selection.clipped
    if selection.choice.rulings:  # the range then says little, since a guard decided
        return f" (kappa = {kappa})"
    return f" (kappa = {kappa}, unchanged from {low} {'up' if high == 'inf' else f'to {high}'})"
