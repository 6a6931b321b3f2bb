"""Tables that have a spectrum in each row, as a field spectrometer gives them."""

from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.imaging.io.arrays import array_storage
from mixreg.imaging.io.cube import Cube, Spectra


def is_table(source: Any) -> bool:
    """Say whether a source is one spectrum or rows of them, and not a cube."""
    if isinstance(source, list):
        return len(source) > 0 and np.ndim(source[0]) < 2
    return len(getattr(source, "shape", ())) in (1, 2)


def read_table(table: Any, bands: int) -> tuple[Spectra, Floats | None]:
    """Return rows × bands, and the wavelengths if the columns are named by them.

    If a frame has a column named by a number for each band, its other columns are left out.
    """
    wavelengths = None
    if isinstance(table, pd.DataFrame):
        table = table.select_dtypes("number")
        names = pd.to_numeric(pd.Series(table.columns), errors="coerce").to_numpy(float)
        if np.isfinite(names).sum() == bands:
            table, names = table.loc[:, np.isfinite(names)], names[np.isfinite(names)]
            are_positions = names[0] <= 1 and np.array_equal(names - names[0], range(bands))
            wavelengths = None if are_positions else names
        table = table.to_numpy(float, na_value=np.nan)
    try:
        spectra: Spectra = np.atleast_2d(np.ma.filled(np.ma.asarray(table, dtype=float), np.nan))
    except (TypeError, ValueError) as error:
        raise MixregError(f"A table of spectra must hold numbers: {error}") from error
    if spectra.shape[1] != bands or not len(spectra):
        raise MixregError(
            f"This table is {' × '.join(map(str, spectra.shape))}, but needs a row for each "
            f"spectrum and a numeric column for each of {bands} bands."
        )
    return Cube(array_storage(spectra[None])).decode(spectra[None])[0], wavelengths
