"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mixreg.core.errors import MixregError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a temporary path to write to, and move it to `path` if all goes well."""
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        yield temporary
        if target.is_file():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        raise MixregError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror or error}."
        ) from error
    finally:
        if temporary.exists():
            temporary.unlink()
