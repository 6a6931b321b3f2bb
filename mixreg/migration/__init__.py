"""From format 1 to today's states.

Format 1 was a dump of the classes of release 0.1.0. Each arrives here as a dict of its fields, with
its name under "is". Nothing here imports the rest of the package, so the rest may change freely.
"""

from typing import Any

from mixreg.migration import imaging, ratio, regression

_RESULTS = {
    "MixregResult": ("mixreg", regression.fit),
    "DensratioResult": ("densratio", ratio.densratio),
    "ShiftregResult": ("shiftreg", ratio.shiftreg),
    "OutliersResult": ("outliers", ratio.outliers),
    "Oracle": ("oracle", regression.findings),
    "RiskStudy": ("risk_study", regression.findings),
    "SegmentResult": ("segment", imaging.segmentation),
}


def from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Return the kind and the state of a result."""
    kind, state = _RESULTS[old["is"]]
    return {"kind": kind, "result": state(old)}
