"""Defaults that can be told from the same value when a caller passes it."""

from typing import Any


class _UnstatedText(str):
    pass


class _UnstatedCount(int):
    pass


AUTO, VALUES, HUNDRED = _UnstatedText("auto"), _UnstatedText("values"), _UnstatedCount(100)


def stated(**arguments: Any) -> dict[str, Any]:
    """Return the arguments that the caller passed."""
    unstated = _UnstatedText | _UnstatedCount
    return {name: value for name, value in arguments.items() if not isinstance(value, unstated)}
