"""`mixreg` and `densreg` as scikit-learn estimators. They need the extra `sklearn`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mixreg.core.arguments import one_of
from mixreg.core.arrays import Floats
from mixreg.density.folding import FOLDS
from mixreg.density.verb import densreg
from mixreg.mixture.fit.control import Control
from mixreg.regression.verb import mixreg

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('mixreg.sklearn needs scikit-learn: pip install ".[sklearn]"') from error

_WEIGHTS = {"logistic": "~ .", "constant": "~ 1"}


class _Conditional(RegressorMixin, BaseEstimator):
    """An estimator whose `result_` knows the whole law of y."""

    result_: Any
    random_state: Any

    def predict(self, X: ArrayLike) -> Floats:
        """Return the conditional mean."""
        features = self._features(X)
        return np.array(self.result_.predict(features))

    def predict_quantiles(self, X: ArrayLike, q: float | Sequence[float] = 0.5) -> Floats:
        """Return conditional quantiles, with a column for each level in `q`."""
        features = self._features(X)
        return np.array(self.result_.quantile(features, q))

    def predict_interval(self, X: ArrayLike, level: float = 0.95) -> Floats:
        """Return the lower and upper ends of equal-tailed prediction intervals, (n, 2)."""
        features = self._features(X)
        return np.array(self.result_.interval(features, level))

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Return the log of each row's conditional density, a better score than R²."""
        check_is_fitted(self)
        features, targets = validate_data(self, X, y, reset=False)
        return np.array(self.result_.logpdf(_frame(features).assign(y=targets)))

    def _features(self, X: ArrayLike) -> pd.DataFrame:
        check_is_fitted(self)
        return _frame(validate_data(self, X, reset=False))

    def _data(self, X: ArrayLike, y: ArrayLike, fewest: int) -> pd.DataFrame:
        features, targets = validate_data(self, X, y, y_numeric=True, ensure_min_samples=fewest)
        return _frame(features).assign(y=targets)

    def _seed(self) -> int:
        state = self.random_state
        return state if isinstance(state, int) else check_random_state(state).randint(2**31)


class MixRegRegressor(_Conditional):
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
        self.result_ = mixreg(
            "y ~ .",
            self._data(X, y, 2),
            weights=_WEIGHTS[one_of("weights", self.weights, _WEIGHTS)],
            seed=self._seed(),
            **{
                name: getattr(self, name)
                for name in ("K", "covariance", "criterion", "family", "control", "n_jobs")
            },
        )
        self.K_ = self.result_.K
        return self


class DensRegRegressor(_Conditional):
    """The conditional density of `densreg`, on all the features.

    Parameters
    ----------
    family, n_jobs
        As for `mixreg.densreg`.
    random_state : int, RandomState or None

    Attributes
    ----------
    result_ : DensregResult
        The fit, in which the features are x0, x1, ... and the response is y.

    Examples
    --------
    >>> from mixreg import datasets
    >>> data = datasets.simulate("P", n=500)
    >>> DensRegRegressor().fit(data[["x"]], data["y"]).predict_interval(data[["x"]]).shape
    (500, 2)
    """

    def __init__(
        self, *, family: str = "gaussian", random_state: Any = 0, n_jobs: int | None = None
    ):
        self.family = family
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the average of mixtures."""
        data = self._data(X, y, FOLDS)
        self.result_ = densreg(
            "y ~ .", data, family=self.family, seed=self._seed(), n_jobs=self.n_jobs
        )
        return self


def _frame(values: Floats) -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix("x")
