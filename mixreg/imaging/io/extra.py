"""The libraries of the extra `imaging`, which only files need."""

import importlib
from types import ModuleType

from mixreg.core.errors import MixregError


def require(library: str) -> ModuleType:
    """Import `library`, or say how to install it."""
    try:
        return importlib.import_module(library)
    except ImportError as error:
        raise MixregError(
            f'This file format needs {library}. In a clone, run: pip install ".[imaging]"'
        ) from error
