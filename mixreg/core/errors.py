"""The package's exception and warning."""

import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class MixregError(ValueError):
    """Input that cannot give a right answer. The message names the cause and a remedy."""


class UnknownKeyword(MixregError, TypeError):
    """A keyword that a verb does not have, which Python too calls a TypeError."""


class MixregWarning(UserWarning):
    """A result that is computed as asked, but is likely to mislead."""


def warn(message: str) -> None:
    """Issue a `MixregWarning` that points at the caller's own line."""
    frame, level = inspect.currentframe(), 1
    while frame is not None:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in ("mixreg", "formulaic", "functools", "contextlib", ""):
            break
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MixregWarning, stacklevel=level)


def suggestion(typed: object, known: Iterable[object]) -> str:
    """Return " Did you mean ...?" when a known name is close to the typed one, else ""."""
    names = {str(name).lower(): name for name in known}
    close = get_close_matches(str(typed).lower(), names, n=1)
    return f" Did you mean {names[close[0]]!r}?" if close else ""
