"""The contrasts of factors, by R's names and by patsy's. formulaic has their matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mixreg.core.arrays import Floats
from mixreg.formula.values import Basis, as_count, as_list, as_text

Coding = Callable[[list[Any]], tuple[Floats, list[str]]]

_R_NAMES = {"treatment": "Treatment", "SAS": "SAS", "sum": "Sum", "helmert": "Helmert"}
_R_NAMES |= {"poly": "Poly", "diff": "Diff"}
SHORT_NAMES = tuple(_R_NAMES)


@dataclass(frozen=True)
class _Contrasts:
    """One of formulaic's kinds. R gives the number of levels, and the base by its position."""

    kind: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    size: int | None = None
    base: int | None = None

    def __call__(self, levels: list[Any]) -> tuple[Floats, list[str]]:
        from formulaic.transforms import contrasts

        if self.size not in (None, len(levels)) or (self.base or 0) > len(levels):
            raise ValueError(f"the contrasts do not suit a factor with {len(levels)} levels")
        options = self.options | ({"base": levels[self.base - 1]} if self.base else {})
        if isinstance(options.get("base"), str):
            spelt = {as_text(level): level for level in levels}
            options["base"] = spelt.get(options["base"], options["base"])
        coder = getattr(contrasts, f"{self.kind}Contrasts")(*self.arguments, **options)
        matrix, layout = coder.get_coding_matrix(levels), coder.get_factor_format(levels)
        labels = coder.get_coding_column_names(levels)
        return matrix.to_numpy(float).T, [layout.format(name="", field=each) for each in labels]


def _as_in_r(kind: str, n: Any = None, base: Any = None, **options: Any) -> _Contrasts:
    if isinstance(n, str):
        n, base = None, n
    if isinstance(base, str):
        options, base = options | {"base": base}, None
    if kind == "Poly" and base is not None:  # its second argument is the scores
        options, base = options | {"scores": base}, None
    if "scores" in options:
        options["scores"] = as_list(options["scores"])
    size = len(n) if isinstance(n, list) else n
    return _Contrasts(kind, (), options, size, base if base is None else as_count(base, "base"))


def _as_in_patsy(kind: str, *arguments: Any, reference: Any = None, **options: Any) -> _Contrasts:
    return _Contrasts(kind, arguments if reference is None else (reference,), options)


CONTRASTS = {f"contr.{name}": partial(_as_in_r, kind) for name, kind in _R_NAMES.items()}
CONTRASTS |= {kind: partial(_as_in_patsy, kind) for kind in _R_NAMES.values()}
polynomial = _Contrasts("Poly", (), {})


def chosen(given: Any, how_many: Any, options: dict[str, Any]) -> Coding:
    """Return the coding that the arguments of C() ask for."""
    given = CONTRASTS["contr.treatment"] if given is None else given
    if isinstance(given, partial):
        given = given(**options)
    elif options:
        raise TypeError(f"C() has no argument {next(iter(options))!r}")

    def coding(levels: list[Any]) -> tuple[Floats, list[str]]:
        lines, labels = given(levels) if isinstance(given, _Contrasts) else _own(given, levels)
        count = len(levels) - 1 if how_many is None else as_count(how_many, "how.many")
        if len(lines) < count or (how_many is None and len(lines) > count):
            raise ValueError(
                f"{len(levels)} levels need {count} contrasts, not {len(lines)}. "
                "For fewer, give C() their number as how.many"
            )
        return lines[:count], labels[:count]

    return coding


def _own(given: Any, levels: list[Any]) -> tuple[Floats, list[str]]:
    if isinstance(given, dict):
        given = Basis(np.array(list(given.values()), float), list(given))
    elif not isinstance(given, Basis):
        given = Basis.numbered(np.atleast_2d(np.array(given, float).T))
    if given.lines.shape[1:] != (len(levels),):
        raise ValueError(f"the contrasts need a row for each of the {len(levels)} levels")
    return given.lines, [f"[{label}]" for label in given.labels]
