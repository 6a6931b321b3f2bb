"""The result of `shiftreg`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core.arguments import number, one_of
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows
from mixreg.formula.matrices import is_offset
from mixreg.ratio.densratio.result import DensratioResult
from mixreg.ratio.estimators.blocks import effective_size
from mixreg.ratio.features.columns import read_column, unseen_rows
from mixreg.ratio.features.samples import as_sample
from mixreg.ratio.result import RatioResult
from mixreg.ratio.shiftreg import summary
from mixreg.ratio.shiftreg.fitted import FittedShift
from mixreg.ratio.shiftreg.models import KernelModel, TermsModel
from mixreg.results.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class ShiftregResult(RatioResult[FittedShift]):
    """A regression or classifier that is weighted towards a test sample.

    The kinds of `plot` are ``"fit"``, ``"tuning"``, ``"weights"``, ``"residuals"`` for up to two
    classes, and ``"balance"`` if there is a `ratio`.
    """

    saved_as, wraps = "shiftreg", FittedShift

    @property
    def formula(self) -> str:
        """The formula, as it was typed."""
        return self.fitted.formula

    @property
    def ratio(self) -> DensratioResult | None:
        """The estimate behind the weights. None if they were given as numbers."""
        return DensratioResult(self.fitted.ratio) if self.fitted.ratio else None

    @property
    def family(self) -> str:
        """The kind of response: "gaussian", "binomial" or "multinomial"."""
        return self.fitted.response.family

    @property
    def classes(self) -> list[Any]:
        """A classifier's classes. Empty for a regression."""
        return list(self.fitted.response.classes)

    @property
    def nobs(self) -> int:
        """The number of complete training rows."""
        return len(self.fitted.importance)

    @property
    def flatten(self) -> float:
        """The power that the weights were raised to: 0 is unweighted, and 1 fully weighted."""
        return self.fitted.flattening.power

    @property
    def weights(self) -> pd.Series:
        """The flattened weights of the fit, whose mean is 1."""
        return self._labelled(self.fitted.flattening.weights, self.fitted.train, "weight")

    @property
    def ess(self) -> float:
        """The effective sample size of `weights`."""
        return effective_size(self.fitted.flattening.weights)

    def predict(self, newdata: Any = None, *, unseen: str = "error") -> pd.Series | pd.DataFrame:
        """Return the mean of the response, or a classifier's probabilities.

        Parameters
        ----------
        newdata : DataFrame, optional
            By default, the training rows.
        unseen : str
            A level that the fit has not seen is an ``"error"``, or gives ``"nan"`` in its row.

        Returns
        -------
        Series or DataFrame
            For two classes, the probability of the second. For more, a column per class.
        """
        rows = self._rows(newdata, unseen)
        return self._labelled(self.fitted.predict(rows), rows, self.fitted.response.name)

    def classify(self, newdata: Any = None, *, unseen: str = "error") -> pd.Series:
        """Return the most probable class of each row.

        Parameters
        ----------
        newdata : DataFrame, optional
            By default, the training rows.
        unseen : str
            A level that the fit has not seen is an ``"error"``, or gives ``"nan"`` in its row.

        Returns
        -------
        Series
            Categorical, and missing where a predictor is.
        """
        if not self.classes:
            raise MixregError(
                f"{self.fitted.response.name!r} is a number, not a class. Use predict()."
            )
        rows = self._rows(newdata, unseen)
        chances, codes = self.fitted.predict(rows), np.full(len(rows.kept), -1)
        codes[rows.kept] = chances > 0.5 if chances.ndim == 1 else chances.argmax(axis=1)
        labels = pd.Categorical.from_codes(codes, self.classes)
        return pd.Series(labels, rows.frame_index, name=self.fitted.response.name)

    @property
    def fittedvalues(self) -> pd.Series | pd.DataFrame:
        """What `predict` gives at the training rows."""
        return self.predict()

    @property
    def resid(self) -> pd.Series | pd.DataFrame:
        """The response, or each class's indicator, less `fittedvalues`."""
        y, rows = self.fitted.response.values, self.fitted.train
        observed = y[:, None] == np.arange(len(self.classes)) if len(self.classes) > 2 else y
        return self._labelled(observed - self.fitted.predict(rows), rows, "resid")

    @property
    def params(self) -> pd.Series:
        """The coefficients of the terms. An aliased one is NaN."""
        return self.tidy().set_index("term")["estimate"]

    @property
    def bse(self) -> pd.Series:
        """The sandwich standard errors, which take the weights as known."""
        return self.tidy().set_index("term")["std_error"]

    @property
    def pvalues(self) -> pd.Series:
        """The p-values of Wald's tests that each coefficient is 0."""
        return self.tidy().set_index("term")["p_value"]

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the intervals of level 1 - `alpha`, in columns `lower` and `upper`."""
        table = self.tidy(1 - number("alpha", alpha, 0.0, 1.0)).set_index("term")
        return table[["conf_low", "conf_high"]].set_axis(["lower", "upper"], axis=1)

    def cov_params(self) -> pd.DataFrame:
        """Return the sandwich covariance of `params`."""
        model = self._terms
        shown = [not is_offset(term) for term in model.design.terms]
        table = pd.DataFrame(model.covariance, model.design.names, model.design.names)
        return table.loc[shown, shown]

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row per coefficient, as broom does, with the `unweighted` estimate beside it."""
        return self._terms.tidy(level)

    def glance(self) -> pd.DataFrame:
        """Return the figures of the fit in one row, as broom does."""
        names = ["family", "nobs", "flatten", "ess", "bandwidth", "penalty"]
        score = self.fitted.tuning.best("score")
        return pd.DataFrame([{name: getattr(self, name) for name in names} | {"score": score}])

    def to_statsmodels(self) -> Any:
        """Return the same fit as statsmodels' WLS or GLM result, for its tests and contrasts."""
        model, index = self._terms, self.fitted.train.frame_index[self.fitted.train.kept]
        matrix = model.design.matrix(self.fitted.train)
        x = pd.DataFrame(matrix.T, index, model.design.names).loc[:, model.free]
        y = pd.Series(self.fitted.response.values, index, name=self.fitted.response.name)
        offset = model.coef[~model.free] @ matrix[~model.free]
        if self.family == "binomial" and np.isnan(model.covariance.diagonal()[model.free]).any():
            raise MixregError("The classes are separated, so statsmodels' fit would not converge.")
        if np.linalg.matrix_rank(x, rtol=1e-13) < x.shape[1]:
            raise MixregError(
                "statsmodels would lose a term to rounding, as the columns differ too much in "
                "size. Put large ones in scale(), or use this result's own estimates."
            )
        import statsmodels.api as sm

        weights = self.fitted.flattening.weights
        if self.family == "binomial":
            logistic = sm.GLM(y, x, sm.families.Binomial(), offset, var_weights=weights)
            return logistic.fit(model.coef[model.free], cov_type="HC0")
        with np.errstate(all="ignore"):  # a perfect fit has no log-likelihood
            return sm.WLS(y - offset, x, weights).fit(cov_type="HC1")

    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        return summary.summary(self.fitted)

    @property
    def _terms(self) -> TermsModel:
        if isinstance(self.fitted.model, KernelModel):
            raise MixregError("The kernel model has no coefficients of terms. Use model='terms'.")
        return self.fitted.model

    def _rows(self, newdata: Any, unseen: str) -> Rows:
        one_of("unseen", unseen, ("error", "nan"))
        if newdata is None:
            return self.fitted.train
        columns = self.fitted.model.columns
        sample = as_sample(newdata, "newdata", columns)
        order = columns if len(columns) == 1 else ()
        frame, levels = sample.having(columns, order).frame, self.fitted.levels
        codes = {name: read_column(frame, name, levels[name]) for name in columns if levels[name]}
        is_new = unseen_rows(frame, codes, levels, refuse=unseen == "error")
        return self.fitted.schema.read(frame, columns, ~is_new)

    def _labelled(self, values: Floats, rows: Rows, name: str) -> pd.Series | pd.DataFrame:
        if values.ndim == 1:
            return pd.Series(rows.expand(values), rows.frame_index, name=name, copy=True)
        return pd.DataFrame(rows.expand(values), rows.frame_index, self.classes)

    def _headline(self) -> str:
        return f"{summary.title(self.fitted)}: {self.formula}"
