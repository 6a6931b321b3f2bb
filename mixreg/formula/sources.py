"""The formulas of one call, translated together."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import pandas as pd

from mixreg.core.errors import MixregError
from mixreg.formula.matrices import columns_of, declared_factors, terms_of
from mixreg.formula.responses import time_of
from mixreg.formula.syntax import tree_of
from mixreg.formula.tokens import COLUMN, aliased, brief, restore
from mixreg.formula.translator import Translator, one_side, sides

_SPECIALS = {
    "s": (
        "a penalised spline",
        "For a spline of a fixed size, write ns(x, df=4).",
        "a term of its own. In an interaction or a call, write ns(x, df=4).",
    ),
    "Surv": ("a censored response", "mixreg() fits one.", "the whole left side of the formula."),
}


class Sources(NamedTuple):
    """The responses, and each argument's terms by the formula as it was typed."""

    responses: list[str]
    terms: dict[str, dict[str, str]]
    captured: dict[str, Any]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        scope: Mapping[str, Any],
        formulas: Sequence[object] = (),
        one_sided: Mapping[str, Sequence[object]] | None = None,
        reserved: Sequence[str] = (),
        specials: Collection[str] = (),
    ) -> Self:
        """Translate `formulas` with a response, and other arguments' formulas without one.

        The terms of the first are kept under "formula". A dot leaves out the responses and the
        `reserved` columns. Of "s" and "Surv", those not among the `specials` are refused.
        """
        translator = Translator(frame, scope)
        parsed = {str(formula): sides(formula) for formula in formulas}
        responses, *others = [translator.responses(left) for left, _ in parsed.values()] or [[]]
        if any(other != responses for other in others):
            raise MixregError(
                "All the formulas must have the same response, or their likelihoods could not "
                f"be compared: {list(parsed)}."
            )
        rights = {"formula": {text: right for text, (_, right) in parsed.items()}}
        for argument, texts in (one_sided or {}).items():
            rights[argument] = {str(text): one_side(text, argument) for text in texts}
        hidden = [*aliased(COLUMN, " ".join(responses)), *reserved]
        terms = {
            argument: {text: translator.predictors(right, hidden) for text, right in typed.items()}
            for argument, typed in rights.items()
        }
        sources = cls(responses, terms, translator.captured)
        sources._check_specials(specials)
        predictors = set(columns_of(sources.predictors))
        for response in responses:
            if (used := set(aliased(COLUMN, time_of(response)))) and used <= predictors:
                raise MixregError(f"The response {restore(response)} cannot also be a predictor.")
        return sources

    def _check_specials(self, fitted: Collection[str]) -> None:
        terms = [term for source in self.predictors for term in terms_of(source)]
        wholes = [(term, "s") for term in terms]
        wholes += [(each, "Surv" if len(self.responses) == 1 else "") for each in self.responses]
        for source, may_be in wholes:
            for node in (tree := tree_of(source)).walk():
                if node.function not in _SPECIALS:
                    continue
                meaning, remedy, place = _SPECIALS[node.function]
                if node.function not in fitted:
                    raise MixregError(
                        f"{brief(node.source)} is {meaning}, which cannot be used here. {remedy}"
                    )
                if node is not tree or node.function != may_be:
                    raise MixregError(f"{brief(node.source)} must be {place}")

    @property
    def predictors(self) -> list[str]:
        """The sources of all the right sides."""
        return [source for typed in self.terms.values() for source in typed.values()]

    @property
    def columns(self) -> list[str]:
        """Every column that a formula reads."""
        used = aliased(COLUMN, " ".join(self.responses)) + columns_of(self.predictors)
        return list(dict.fromkeys(used))

    @property
    def factors(self) -> list[str]:
        """The columns whose type the user has settled, by C() or the like."""
        return declared_factors([*self.responses, *self.predictors])
