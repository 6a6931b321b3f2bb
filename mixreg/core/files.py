"""Writing a file so that a failure leaves the old one whole."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mixreg.core.errors import MixregError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, stale: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a draft to write, and move it to `path` if all goes well.

    Files that are written beside the draft move with it, and the `stale` ones are removed.
    """
    target = Path(path).expanduser().resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            draft = Path(tempfile.mkdtemp(dir=folder), target.name)
            yield draft
            _move_in(draft, target, stale)
    except OSError as error:
        raise MixregError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror or error}."
        ) from error


def _move_in(draft: Path, target: Path, stale: Iterable[Path]) -> None:
    places = {written: target.with_name(written.name) for written in draft.parent.iterdir()}
    for written, place in places.items():
        with written.open("r+b") as file:
            os.fsync(file)  # a network disk may only now say that it is full
        if place.is_file():
            written.chmod(place.stat().st_mode)
    del places[draft]
    with ExitStack() as undo:
        for number, old in enumerate([*places.values(), *stale]):
            if old.is_file():
                undo.callback(old.replace(draft.parent.with_name(str(number))).replace, old)
        for written, place in places.items():
            undo.callback(written.replace(place).unlink)
        draft.replace(target)
        undo.pop_all()
