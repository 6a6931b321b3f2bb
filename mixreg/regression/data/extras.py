"""The arguments that add to a plain mixture, and which of them can go together."""

import math
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from mixreg.core.arguments import number
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.mixture.families import CENSORED, FAMILIES, Family, Gaussian
from mixreg.mixture.fixed import Fixed

SURVIVAL = "Surv()"
# Pairs that do not go together, besides random= with any other, and why.
_CLASHES = {
    ("noise=", "censored="): "a uniform background has no tail to censor",
    ("noise=", SURVIVAL): "a uniform background has no tail to censor",
    ("inflate=", SURVIVAL): "a censored time could lie on either side of the point",
    ("censored=", SURVIVAL): "each says where the response is censored",
}


class Extras(NamedTuple):
    """As `mixreg` takes them. A limit of `censored` that is absent is infinite."""

    inflate: float | None = None
    noise: bool = False
    censored: tuple[float, float] | None = None
    dispersion: Any = None
    random: Any = None

    @classmethod
    def of(
        cls,
        inflate: Any = None,
        noise: Any = False,
        censored: Any = None,
        dispersion: Any = None,
        random: Any = None,
    ) -> Self:
        """Check each argument on its own."""
        if isinstance(inflate, bool | np.bool_):
            raise MixregError("inflate is the value that has a point mass, such as inflate=0.")
        if not isinstance(noise, bool | np.bool_):
            raise MixregError(f"noise must be True or False, not {noise!r}.")
        point = None if inflate is None else number("inflate", inflate, -math.inf)
        return cls(point, bool(noise), _limits(censored), dispersion, random)

    @property
    def formulas(self) -> dict[str, list[Any]]:
        """The formula of the spread, by its argument."""
        given = {"dispersion": self.dispersion, "random": self.random}
        return {name: [formula] for name, formula in given.items() if formula is not None}

    def check(self, family: Family, responses: int, is_survival: bool, grouped: bool) -> None:
        """Refuse by name what cannot go together."""
        used = [
            f"{name}="
            for name, value in self._asdict().items()
            if value is not None and value is not False
        ]
        used += [SURVIVAL] * is_survival
        for name in used:
            if family.name not in (allowed := _families(name)):
                raise MixregError(f"{name} is for the families {allowed}, not {family.name!r}.")
            if responses > 1 and name != "noise=":
                raise MixregError(f"{name} is for one response, and there are {responses}.")
        for pair in combinations(used, 2):
            if "random=" in pair or pair in _CLASHES:
                reason = _CLASHES.get(pair, "random effects are for plain Gaussian components")
                raise MixregError(f"{pair[0]} cannot go with {pair[1]}: {reason}.")
        if self.random is not None and not grouped:
            raise MixregError("random= needs groups=, the column of the subjects.")
        if self.inflate is not None and family.support.is_discrete:
            if not family.support.holds(np.array(self.inflate)):
                raise MixregError(f"For counts, inflate must be a count, not {self.inflate:g}.")
            if family.has_trials and self.inflate:
                raise MixregError("For a binomial, inflate must be 0.")

    def fixed(self, y: Floats) -> Fixed:
        """Return the fixed components for these responses, which the background spans."""
        if self.inflate is not None and not (y[0] == self.inflate).any():
            raise MixregError(f"No response has the value of inflate={self.inflate:g}.")
        box = tuple((float(line.min()), float(line.max())) for line in y)
        return Fixed(self.inflate, box if self.noise else None)


def _families(argument: str) -> list[str]:
    kinds = FAMILIES.items()
    return {
        "noise=": [name for name, kind in kinds if not kind.has_trials],
        "censored=": list(CENSORED),
        SURVIVAL: list(CENSORED),
        "dispersion=": [name for name, kind in kinds if kind.spread and not kind.tail],
        "random=": [Gaussian.name],
    }.get(argument, list(FAMILIES))


def _limits(censored: Any) -> tuple[float, float] | None:
    if censored is None:
        return None
    if not isinstance(censored, tuple | list) or len(censored) != 2:
        raise MixregError(
            f"censored must be a pair of limits, such as (0, None), not {censored!r}. For "
            "censoring that differs by row, write Surv(time, event) as the response."
        )
    lower, upper = (
        end if limit in (None, end) else number("A limit of censored", limit, -math.inf)
        for limit, end in zip(censored, (-math.inf, math.inf), strict=True)
    )
    if lower >= upper:
        raise MixregError(f"censored is (lower, upper), but {lower:g} is not below {upper:g}.")
    return None if math.isinf(lower) and math.isinf(upper) else (lower, upper)


NO_EXTRAS = Extras()
