"""The rival maxima that the search met, converged on all the data."""

import pandas as pd

from mixreg.mixture.fit.search import refit
from mixreg.regression.fitted import Fitted


def modes_of(fit: Fitted) -> pd.DataFrame:
    """Return a row for each distinct maximum, the fit's own first."""
    with fit.settings.workers("modes") as workers:
        problem = fit.problem(workers)
        rivals = [
            refit(problem, problem.theta(m), origin) for origin, m in fit.found.rivals.items()
        ]
    distinct = [fit.found]
    for rival in sorted((r for r in rivals if r.mixture is not None), key=lambda r: -r.llf):
        if all(abs(rival.llf - known.llf) > 0.01 for known in distinct):
            distinct.append(rival)
    columns = ["llf", "gap", "start", "smallest_share", "floored", "mixture"]
    rows = [
        (f.llf, fit.found.llf - f.llf, f.origin, f.smallest_share, bool(f.floored), f.mixture)
        for f in distinct
    ]
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="mode"), columns)
