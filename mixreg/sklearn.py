"""`mixreg` as a scikit-learn estimator. It needs the extra `sklearn`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats
from mixreg.mixture.fit.control import Control
from mixreg.regression.verb import mixreg

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('mixreg.sklearn needs scikit-learn: pip install ".[sklearn]"') from error

_WEIGHTS = {"logistic": "~ .", "constant": "~ 1"}


class MixRegRegressor(RegressorMixin, BaseEstimator):
    """A mixture of linear regressions on all the features, which predicts the conditional mean.

    Parameters
    ----------
    K : int or sequence of int
        The numbers of components to choose from.
    weights : str
        ``"logistic"`` lets the mixing weights depend on the features, and ``"constant"`` does not.
    covariance, criterion, family, control, n_jobs
        As for `mixreg.mixreg`.
    random_state : int, RandomState or None

    Attributes
    ----------
    result_ : MixregResult
        The fit, in which the features are x0, x1, ... and the response is y.
    K_ : int
        The chosen number of components.

    Examples
    --------
    >>> from mixreg import datasets
    >>> data = datasets.simulate("P", n=500)
    >>> MixRegRegressor().fit(data[["x"]], data["y"]).K_
    2
    """

    def __init__(
        self,
        K: int | Sequence[int] = (1, 2, 3, 4, 5, 6, 7, 8, 9),
        *,
        weights: str = "logistic",
        covariance: str = "full",
        criterion: str | float = "slope",
        family: str = "gaussian",
        control: Control | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ):
        self.K = K
        self.weights = weights
        self.covariance = covariance
        self.criterion = criterion
        self.family = family
        self.control = control
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the mixtures and choose one."""
        features, targets = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        is_seed = isinstance(self.random_state, int)
        self.result_ = mixreg(
            "y ~ .",
            _frame(features).assign(y=targets),
            weights=_WEIGHTS[one_of("weights", self.weights, _WEIGHTS)],
            seed=self.random_state
            if is_seed
            else check_random_state(self.random_state).randint(2**31),
            **{
                name: getattr(self, name)
                for name in ("K", "covariance", "criterion", "family", "control", "n_jobs")
            },
        )
        self.K_ = self.result_.K
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return the conditional mean."""
        check_is_fitted(self)
        means = self.result_.predict(_frame(validate_data(self, X, reset=False)))
        return np.array(means)

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Return the log of each row's conditional density, a better score for K than R²."""
        check_is_fitted(self)
        features, targets = validate_data(self, X, y, reset=False)
        return np.array(self.result_.logpdf(_frame(features).assign(y=targets)))


def _frame(values: Floats) -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix("x")
