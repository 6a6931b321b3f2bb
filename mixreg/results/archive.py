"""The file of a saved result: a zip of `result.json` and `arrays/<number>.npy`."""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mixreg import __version__
from mixreg.core.errors import MixregError
from mixreg.core.files import PathLike, replacing
from mixreg.core.state import require
from mixreg.results.codec import Encoder, decode

FORMAT = 2
MANIFEST = "result.json"


def write(path: PathLike, kind: str, state: Mapping[str, Any]) -> None:
    """Write a result's state. An existing file is replaced only once the new one is whole."""
    encode = Encoder()
    manifest = {"mixreg_format": FORMAT, "written_by": __version__, "kind": kind}
    text = json.dumps(manifest | {"result": encode(state)}, allow_nan=False)
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "x") as archive:
        archive.writestr(MANIFEST, text, zipfile.ZIP_DEFLATED)
        for number, array in enumerate(encode.arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: PathLike) -> dict[str, Any]:
    """Return the manifest of a file, with its arrays in their places."""
    with zipfile.ZipFile(Path(path).expanduser()) as archive:
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["mixreg_format"] > FORMAT:
            raise MixregError(
                f"It has format {manifest['mixreg_format']}, from a newer mixreg than this one, "
                f"which reads format {FORMAT}. Upgrade mixreg to open it."
            )

        def array(number: int) -> np.ndarray:
            # A member's checksum is tested only once it has been read to its end.
            member = io.BytesIO(archive.read(f"arrays/{number}.npy"))
            values = np.lib.format.read_array(member, allow_pickle=False)
            require(not member.read(1))
            return values

        return decode(manifest, array)
