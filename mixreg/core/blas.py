"""Holding BLAS to one thread, for calls that may overlap in the user's own threads."""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

_LOCK = threading.Lock()
_OWED: dict[int, dict[str, int]] = {}
"""For each thread that is in a call, the counts that it must put back, by the library's path."""


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Run BLAS on one thread, and leave it as it was once the last such call has ended."""
    thread = threading.get_ident()
    with _LOCK:
        is_outermost = thread not in _OWED
        found = {each.filepath: each.get_num_threads() for each in _libraries().lib_controllers}
        changed = {path: count for path, count in found.items() if count != 1}
        _OWED[thread] = changed | _OWED.get(thread, {})
        _set(dict.fromkeys(changed, 1))
    try:
        yield
    finally:
        if is_outermost:
            with _LOCK:
                _settle(_OWED.pop(thread))


def _settle(owed: dict[str, int]) -> None:
    # A thread that found the count at 1 shares our setting, and inherits the debt. Some builds of
    # BLAS have a setting for each thread.
    for other in _OWED.values():
        other |= {path: owed.pop(path) for path in owed.keys() - other.keys()}
    _set(owed)


def _set(counts: dict[str, int]) -> None:
    if counts:
        for library in _libraries().lib_controllers:
            if library.filepath in counts:
                library.set_num_threads(counts[library.filepath])
        # threadpoolctl ignores all other threads, until the one that set a count leaves a block.
        with _libraries().limit():
            pass


def _libraries() -> ThreadpoolController:
    return _found("scipy.linalg" in sys.modules)


@functools.cache
def _found(scipy_is_loaded: bool) -> ThreadpoolController:
    # Finding the libraries takes milliseconds. SciPy brings its own, so look again once it loads.
    return ThreadpoolController().select(user_api="blas")
