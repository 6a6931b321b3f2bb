"""`load`, which opens a saved result of any kind and any format."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import mixreg
from mixreg.core.errors import MixregError
from mixreg.core.files import PathLike
from mixreg.core.state import State
from mixreg.migration import from_format_1
from mixreg.results import archive

RESULTS = {
    "mixreg": "MixregResult",
    "oracle": "Oracle",
    "risk_study": "RiskStudy",
    "densreg": "DensregResult",
    "densratio": "DensratioResult",
    "shiftreg": "ShiftregResult",
    "outliers": "OutliersResult",
    "segment": "SegmentResult",
}


def load(path: PathLike, functions: Mapping[str, Callable[..., Any]] | None = None) -> Any:
    """Open a result that was written by its `save` method.

    The file is never unpickled. All of it is checked now, its formulas before they are evaluated.

    Parameters
    ----------
    path : str or path
    functions : dict, optional
        Your own functions that the formulas call, by the names that they have there.

    Returns
    -------
    result
        Of the type that was saved.
    """
    name = repr(os.fspath(path))
    try:
        manifest = archive.read(path)
        if manifest["mixreg_format"] == 1:
            manifest = from_format_1(manifest["result"])
        result = getattr(mixreg, RESULTS[manifest["kind"]])
        return result.from_state(State(manifest["result"], functions or {}))
    except MixregError as error:
        raise MixregError(f"Cannot open {name}. {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise MixregError(f"Cannot read {name}: {error.strerror}.") from error
    except Exception as error:  # zipfile, NumPy and pandas have a dozen ways to say so
        raise MixregError(f"{name} is damaged, cut short, or not a saved mixreg result.") from error
