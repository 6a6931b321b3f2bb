"""The columns and calls that a formula names as features."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from mixreg.formula.matrices import declared_factors, terms_of
from mixreg.formula.responses import DECLARED_FACTOR
from mixreg.formula.sources import Sources
from mixreg.formula.tokens import COLUMN, aliased
from mixreg.ratio.features.samples import GivenSample, check_same_columns


class FeatureTerms(NamedTuple):
    """The `plain` columns, and the `calls`: translated terms that must be computed."""

    plain: list[str]
    calls: list[str]
    factors: list[str]
    captured: dict[str, Any]

    @classmethod
    def of(
        cls,
        formula: object,
        samples: Sequence[GivenSample],
        scope: Mapping[str, Any],
        reserved: Sequence[str] = (),
    ) -> Self:
        """Read a formula with no response. None stands for every column that is not `reserved`."""
        if formula is None:
            check_same_columns(samples, reserved)
            return cls([name for name in samples[0].frame if name not in reserved], [], [], {})
        sources = Sources.of(samples[0].frame, scope, (), {"formula": [formula]}, reserved)
        return cls.among([str(term) for term in terms_of(*sources.predictors)], sources.captured)

    @classmethod
    def among(cls, terms: Sequence[str], captured: dict[str, Any]) -> Self:
        """Sort translated terms into plain columns and calls."""
        plain = [
            t for t in terms if re.fullmatch(rf"{COLUMN}0x\w*", t) or DECLARED_FACTOR.fullmatch(t)
        ]
        calls = [term for term in terms if term != "1" and term not in plain]
        return cls(aliased(COLUMN, " ".join(plain)), calls, declared_factors(terms), captured)

    @property
    def columns(self) -> list[str]:
        """Every column that is read."""
        return list(dict.fromkeys(self.plain + aliased(COLUMN, " ".join(self.calls))))
