"""The disk cache of compiled kernels.

numba's own numbers a function's files in an index, without a lock, and watches one source file.
Here a file is named after all that decides its code, is moved into place whole, and is checked when
it is read. So runs need not agree on anything.
"""

import functools
import hashlib
import pickle
import platform
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize

from mixreg.core import simd
from mixreg.core.errors import MixregError
from mixreg.core.files import replacing

_IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel_sources(module: str, file: Path) -> dict[Path, bytes]:
    """Return the files on which the kernels of a module depend, with their contents.

    Those are the files that it imports, and the files with kernels that import one of them, as a
    family does to implement the engine's interfaces. Plain callers are not among them.
    """
    package = file.parents[module.count(".") - 1]
    texts = _texts(package)

    @functools.cache
    def imports(path: Path) -> set[Path]:
        found = set()
        for name, members in _IMPORT.findall(texts[path].decode()):
            base = package.parent.joinpath(*name.split("."))
            if base.with_suffix(".py") in texts:
                found.add(base.with_suffix(".py"))
            elif base / "__init__.py" in texts:
                modules = (base / f"{member}.py" for member in re.findall(r"\w+", members))
                found |= {each if each in texts else base / "__init__.py" for each in modules}
        return found

    def closure(starts: set[Path]) -> set[Path]:
        reached: set[Path] = set()
        while starts := starts - reached:
            reached |= starts
            starts = set().union(*map(imports, starts))
        return reached

    used = closure({file})
    interfaces = {path for path in used if path.parent != package / "core"}
    reaches = (closure({path}) for path, text in texts.items() if _has_kernels(text))
    used = used.union(*(reached for reached in reaches if reached & interfaces))
    return {path: texts[path] for path in sorted(used)}


@functools.cache
def _texts(package: Path) -> dict[Path, bytes]:
    # Read once, as the first kernel is defined: an edit after that must not pass for what ran.
    return {path: path.read_bytes() for path in package.rglob("*.py") if path.is_file()}


def _has_kernels(text: bytes) -> bool:
    return any(mark in text for mark in (b"core.compiled import", b"from numba", b"import numba"))


class KernelCache(caching.FunctionCache):
    """numba's cache of one function, with `_Files` in place of its index."""

    def __init__(self, function: Callable[..., Any]):
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), function)


class _Files:
    def __init__(self, folder: Path, function: Callable[..., Any]):
        self.folder, self.name = folder, function.__name__
        self.sources = kernel_sources(function.__module__, Path(function.__code__.co_filename))
        versions = [library.__version__ for library in (numba, llvmlite, np)]
        # The lanes follow the processor even where numba is told to compile for any.
        setting = function.__module__, versions, platform.python_version(), simd.NARROW
        code = b"\0".join(self.sources.values())
        self.digest = hashlib.sha256(repr(setting).encode() + code).digest()

    def _path(self, key: Any) -> Path:
        # numba's key has the types of the arguments, and the target processor with its features.
        name = hashlib.sha256(self.digest + repr(key).encode()).hexdigest()[:32]
        return self.folder / f"{self.name}-{name}.kernel"

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self.digest + payload).digest()

    def _is_current(self) -> bool:
        # After an edit during this run, its modules may be partly old and partly new.
        return all(path.read_bytes() == text for path, text in self.sources.items())

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:32] == self._checksum(content[32:]) and self._is_current():
                found, kernel = pickle.loads(content[32:])
                return kernel if found == key else None
        return None

    def save(self, key: Any, kernel: Any) -> None:
        payload = serialize.dumps((key, kernel))
        with suppress(OSError, MixregError):  # a full disk only costs the next run its time
            if self._is_current():
                with replacing(self._path(key)) as temporary:
                    temporary.write_bytes(self._checksum(payload) + payload)
