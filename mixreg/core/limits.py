"""The stated limits. Past one, a call is refused before any long work starts."""

import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from mixreg.core.errors import MixregError

SYSTEM = Path("/")

LIMITS = {
    "components": 60,
    "random effects": 10,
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
        raise MixregError(
            f"{cause} {count:,.0f} {what}, and the limit is {LIMITS[what]:,}.{advice}"
        )


def check_memory(needed: float, cause: str, advice: str = "") -> None:
    """Refuse work that needs more bytes than this process may have."""
    if needed > 2**28 and needed > (total := total_memory()):
        raise MixregError(
            f"{cause} arrays of {needed / 1e9:,.1f} GB, and this machine has "
            f"{total / 1e9:,.1f} GB.{advice}"
        )


def total_memory() -> int:
    """Return the bytes of the machine, or those allowed to its container or batch job."""
    return min([psutil.virtual_memory().total, *_control_group_limits()])


def free_memory() -> int:
    """Return the bytes that this process could still take."""
    unused = total_memory() - psutil.Process().memory_info().rss
    return min(psutil.virtual_memory().available, unused)


def _control_group_limits() -> Iterator[int]:
    # Linux applies the limit of the process's own group, and of every group above it.
    groups = re.findall(r"^\d+:([^:]*):/(.*)$", _read(SYSTEM / "proc/self/cgroup"), re.MULTILINE)
    for controllers, group in groups:
        if controllers == "":
            top, name = SYSTEM / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            top, name = SYSTEM / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        limits = (_read(top / folder / name) for folder in (Path(group), *Path(group).parents))
        yield from (int(limit) for limit in limits if limit.isdecimal())


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
