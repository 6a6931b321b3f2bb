"""The data sets that come with the package."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats, Ints

_PACKAGE = Path(__file__).parents[1]
# A checkout keeps the files at its top, and a wheel inside the package.
_FOLDER = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent / "datasets"


class Scene(NamedTuple):
    """A hyperspectral image with its ground truth.

    Attributes
    ----------
    values : ndarray, rows × columns × bands
    labels : ndarray, rows × columns
        Classes from 1, with 0 for an unlabelled pixel.
    classes : list of str
        The names of classes 1, 2, ...
    wavelengths : ndarray
        The centre of each band, in nanometres.
    """

    values: np.ndarray
    labels: Ints
    classes: list[str]
    wavelengths: Floats

    def __repr__(self) -> str:
        rows, columns, bands = self.values.shape
        return (
            f"<Scene: {rows} rows × {columns} columns × {bands} bands, {len(self.classes)} classes>"
        )


def names() -> list[str]:
    """Return the names that `load` takes.

    Examples
    --------
    >>> "ethanol" in names()
    True
    """
    return sorted(path.stem for path in _FOLDER.iterdir() if path.suffix in (".csv", ".npz"))


def load(name: str) -> Any:
    """Load a data set. `describe` gives its columns, source and terms.

    Parameters
    ----------
    name : str
        One of `names`.

    Returns
    -------
    DataFrame or Scene
        A `Scene` for ``"indian_pines"``.

    Examples
    --------
    >>> load("ethanol").shape
    (88, 3)
    """
    table = _FOLDER / f"{one_of('name', name, names())}.csv"
    if table.exists():
        return pd.read_csv(table)
    with np.load(table.with_suffix(".npz")) as arrays:
        classes = arrays["classes"].tolist()
        return Scene(arrays["values"], arrays["labels"], classes, arrays["wavelengths"])


def describe(name: str) -> str:
    """Return what a data set holds, who measured it, and its terms.

    Parameters
    ----------
    name : str
        One of `names`.
    """
    sections = (_FOLDER / "README.md").read_text("utf-8").split("\n## ")
    heading = one_of("name", name, names()) + "\n"
    return next(text for text in sections if text.startswith(heading)).removeprefix(heading).strip()
