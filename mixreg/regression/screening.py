"""`screen="lasso"`: the collection of the subsets of terms that the lasso proposes."""

from dataclasses import replace

from mixreg.core.workers import Workers
from mixreg.formula.matrices import Design
from mixreg.formula.tokens import restore
from mixreg.mixture.fit.lasso import proposals
from mixreg.mixture.fit.validation import quick
from mixreg.regression.analysis import Settings, problem_of
from mixreg.regression.data.coding import Variant
from mixreg.regression.data.prepared import Kind, Prepared


def screened(prepared: Prepared, settings: Settings, workers: Workers) -> Prepared:
    """Replace each kind of model by its subsets. Intercepts, offsets and shared terms stay."""
    kinds: dict[tuple[str, ...], Kind] = {}
    settings = replace(settings, control=quick(settings.control))
    for kind in prepared.kinds:
        variant = kind.variant
        gate = {term: at for term, at in variant.gate.term_positions.items() if term != "1"}
        means = variant.mean.term_positions.items()
        mean = {term: at for term, at in means if term != "1" and at[0] in variant.own}
        model = replace(kind.model, blocks=variant.blocks(gate.values(), mean.values()))
        found = []
        if model.blocks:
            rows = prepared.fitted_rows(kind, prepared.sample(kind))
            problem = problem_of(prepared, settings, model, rows, workers)
            found = sorted(proposals(problem, settings.Ks, settings.seed), key=len)
        for chosen in found or [frozenset(model.blocks)]:
            dropped = [
                {term for number, term in enumerate(terms, first) if number not in chosen}
                for terms, first in ((mean, len(gate)), (gate, 0))
            ]
            subset = _without(prepared, variant, *dropped)
            own = prepared.coding.model(subset, kind.covariance, kind.model.grouped)
            if own.gate.columns and (own.q or own.family.spread):
                key = subset.formula, subset.weights, kind.covariance
                kinds.setdefault(key, Kind(subset, kind.covariance, own))
    return replace(prepared, kinds=list(kinds.values()) or prepared.kinds)


def _without(prepared: Prepared, variant: Variant, means: set[str], weights: set[str]) -> Variant:
    shared = {variant.mean.terms[at] for at in variant.shared}

    def rest(design: Design, dropped: set[str]) -> tuple[Design, str]:
        terms = [term for term in design.term_positions if term not in dropped]
        typed = [
            restore(term)
            for term in terms
            if term == "1" or term not in shared or design is variant.gate
        ]
        typed = typed[1:] or typed if typed[:1] == ["1"] else ["0", *typed]
        source = " + ".join(["0", *terms])
        return Design.learn(source, design.captured, prepared.data.rows)[0], " + ".join(typed)

    (mean, right), (gate, terms) = rest(variant.mean, means), rest(variant.gate, weights)
    return Variant.of(
        f"{variant.formula.partition('~')[0].strip()} ~ {right}",
        f"~ {terms}",
        mean,
        gate,
        [at for at, term in enumerate(mean.terms) if term in shared],
        spread=variant.spread,
        bounds=variant.bounds,
    )
