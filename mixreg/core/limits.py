"""The stated limits. Past one, a call is refused before any long work starts."""

import psutil

from mixreg.core.errors import MixregError

LIMITS = {
    "components": 60,
    "columns": 1000,
    "weight parameters": 3000,
    "models": 2000,
    "bands": 2500,
    "terms": 10_000,
    "levels": 100_000,
    "constants": 100_000,
    "operands": 500,
    "nested operations": 100,
}


def check(what: str, count: float, cause: str, advice: str = "") -> None:
    """Refuse a `count` of something above its limit. The `cause` opens the message."""
    if count > LIMITS[what]:
        raise MixregError(f"{cause} {count:,.0f} {what}, and the limit is {LIMITS[what]:,}.{advice}")


def check_memory(needed: float, cause: str, advice: str = "") -> None:
    """Refuse work that needs more bytes than the machine has."""
    if needed > 2**28 and needed > (total := psutil.virtual_memory().total):
        raise MixregError(
            f"{cause} arrays of {needed / 1e9:,.0f} GB, and this machine has "
            f"{total / 1e9:,.0f} GB.{advice}"
        )
