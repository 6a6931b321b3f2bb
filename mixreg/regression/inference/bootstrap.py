"""The bootstrap of a fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixreg.core.arguments import number, one_of, seed_of, whole_number
from mixreg.core.errors import MixregError
from mixreg.mixture.inference import errors
from mixreg.mixture.inference.resampling import Resampler
from mixreg.regression.data.rows import positive
from mixreg.regression.fitted import Fitted


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """The estimates of refits to resampled data, with their components labelled as the fit's.

    Attributes
    ----------
    kind : str
        "parametric" or "case".
    params : Series
        The fit's own estimates.
    draws : DataFrame
        A row per refit, and a column per estimate.
    failed : int
        The refits that lost a component, and have no row.
    """

    kind: str
    params: pd.Series
    draws: pd.DataFrame
    failed: int

    @property
    def bse(self) -> pd.Series:
        """The standard deviations of the draws."""
        return self.draws.std().rename("std_error")

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the draws."""
        return self.draws.cov()

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return percentile intervals of level 1 - `alpha`."""
        tail = number("alpha", alpha, high=1) / 2
        return self.draws.quantile([tail, 1 - tail]).T.set_axis(["lower", "upper"], axis=1)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per estimate, with its bias, error and percentile interval."""
        ends = self.conf_int(1 - number("level", level, high=1))
        columns = {
            "estimate": self.params,
            "bias": self.draws.mean() - self.params,
            "std_error": self.bse,
        }
        return pd.DataFrame(
            columns | {"conf_low": ends["lower"], "conf_high": ends["upper"]}
        ).reset_index()

    def __repr__(self) -> str:
        lost = f", and {self.failed} that lost a component" if self.failed else ""
        table = self.tidy().to_string(index=False, float_format="{:.4g}".format)
        return f"{self.kind.capitalize()} bootstrap: {len(self.draws):,} refits{lost}\n{table}"


def bootstrap(fit: Fitted, B: int, kind: str | None, seed: int) -> Bootstrap:
    """Check the arguments, and refit."""
    replicates = whole_number("B", B, least=2)
    fit.prepared.require_memory("The bootstrap")
    sample, settings = positive(fit.sample), fit.settings
    is_plain = sample.weights is None and sample.clusters is None
    kind = one_of("kind", kind or ("parametric" if is_plain else "case"), ("parametric", "case"))
    if kind == "parametric" and sample.weights is not None:
        raise MixregError("Weighted rows cannot be simulated. Use kind='case'.")
    with settings.workers("bootstrap") as workers:
        problem = fit.problem(workers).ridged(fit.found.ridge)
        counts = not settings.is_importance_weighted
        resampler = Resampler(problem, sample, fit.mixture, kind == "parametric", counts)
        refits = resampler.refits(replicates, seed_of(seed))
    draws = np.array(
        [errors.values(refit, fit.estimates.entries) for refit in refits if refit is not None]
    )
    params = fit.estimates.table()["estimate"]
    draws = draws.reshape(-1, len(params))
    draws[:, params.isna()] = np.nan
    return Bootstrap(
        kind, params, pd.DataFrame(draws, columns=params.index), replicates - len(draws)
    )
