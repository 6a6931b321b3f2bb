"""The result of `shiftreg`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixreg.api.ratio import shiftreg_summary
from mixreg.api.ratio.densratio_result import DensratioResult
from mixreg.api.ratio.densratio_summary import tuning_table
from mixreg.api.ratio.shift_models import KernelModel, TermsModel, weighted_fit
from mixreg.api.ratio.shift_response import ShiftResponse
from mixreg.api.ratio.tables import as_table
from mixreg.core.arguments import number
from mixreg.core.arrays import Floats
from mixreg.core.errors import MixregError
from mixreg.formula.columns import Rows
from mixreg.formula.matrices import is_offset
from mixreg.ratio import effective_size
from mixreg.results.coefficients import wald_table
from mixreg.results.result import Result
from mixreg.results.summary import Summary

if TYPE_CHECKING:
    from mixreg.results.figures import Draw
    from mixreg.results.report import Section


@dataclass(frozen=True, eq=False, repr=False)
class ShiftregResult(Result):
    """A regression or classifier that is weighted towards a test sample.

    The kinds of `plot` are ``"fit"``, ``"tuning"``, ``"weights"``, ``"residuals"`` for up to two
    classes, and ``"balance"`` if there is a `ratio`.

    Attributes
    ----------
    formula : str
    ratio : DensratioResult or None
        The estimate behind the weights. None if they were given as numbers.
    """

    formula: str
    response: ShiftResponse
    model: TermsModel | KernelModel
    ratio: DensratioResult | None
    importance: Floats
    train: Rows
    test: Rows

    @property
    def family(self) -> str:
        """The kind of response: "gaussian", "binomial" or "multinomial"."""
        return self.response.family

    @property
    def classes(self) -> list[Any]:
        """A classifier's classes. Empty for a regression."""
        return list(self.response.classes)

    @property
    def nobs(self) -> int:
        """The number of complete training rows."""
        return len(self.importance)

    @property
    def flatten(self) -> float:
        """The power that the weights were raised to: 0 is unweighted, and 1 fully weighted."""
        return self.model.flattening.power

    @property
    def weights(self) -> pd.Series:
        """The flattened weights of the fit, whose mean is 1."""
        return self._labelled(self.model.flattening.weights, self.train, "weight")

    @property
    def ess(self) -> float:
        """The effective sample size of `weights`."""
        return effective_size(self.model.flattening.weights)

    @property
    def bandwidth(self) -> float:
        """The kernel model's bandwidth, in standard deviations of its features. Otherwise NaN."""
        return self.model.flattening.tuning.best("bandwidth")

    @property
    def penalty(self) -> float:
        """The kernel model's ridge penalty. Otherwise NaN."""
        return self.model.flattening.tuning.best("penalty")

    @property
    def tuning(self) -> pd.DataFrame:
        """Every candidate with its `score`, an estimate of the loss on test rows, and `chosen`."""
        return tuning_table(self.model.flattening.tuning)

    @property
    def notes(self) -> list[str]:
        """What you should know before you trust the fit."""
        return list(dict.fromkeys([*(self.ratio.notes if self.ratio else []), *self.model.notes]))

    def predict(self, newdata: Any = None) -> pd.Series | pd.DataFrame:
        """Return the mean of the response, or a classifier's probabilities.

        Parameters
        ----------
        newdata : DataFrame, optional
            By default, the training rows.

        Returns
        -------
        Series or DataFrame
            For two classes, the probability of the second. For more, a column per class.
        """
        rows = self._rows(newdata)
        return self._labelled(self.model.predict(rows, self.family), rows, self.response.name)

    def classify(self, newdata: Any = None) -> pd.Series:
        """Return the most probable class of each row.

        Parameters
        ----------
        newdata : DataFrame, optional
            By default, the training rows.

        Returns
        -------
        Series
            Categorical, and missing where a predictor is.
        """
        if not self.classes:
            raise MixregError(f"{self.response.name!r} is a number, not a class. Use predict().")
        rows = self._rows(newdata)
        chances, codes = self.model.predict(rows, self.family), np.full(len(rows.kept), -1)
        codes[rows.kept] = chances > 0.5 if chances.ndim == 1 else chances.argmax(axis=1)
        labels = pd.Categorical.from_codes(codes, self.classes)
        return pd.Series(labels, rows.frame_index, name=self.response.name)

    @property
    def fittedvalues(self) -> pd.Series | pd.DataFrame:
        """What `predict` gives at the training rows."""
        return self.predict()

    @property
    def resid(self) -> pd.Series | pd.DataFrame:
        """The response, or each class's indicator, less `fittedvalues`."""
        y = self.response.values
        observed = y[:, None] == np.arange(len(self.classes)) if self._fitted.ndim > 1 else y
        return self._labelled(observed - self._fitted, self.train, "resid")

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
        model = self._terms
        estimate, plain = np.where(model.free, [model.coef, model.unweighted], np.nan)
        error = np.sqrt(np.maximum(model.covariance.diagonal(), 0.0))
        table = wald_table(estimate, error, level).assign(unweighted=plain)
        table.insert(0, "term", model.design.names)
        return table[[not is_offset(term) for term in model.design.terms]].reset_index(drop=True)

    def glance(self) -> pd.DataFrame:
        """Return the figures of the fit in one row, as broom does."""
        names = ["family", "nobs", "flatten", "ess", "bandwidth", "penalty"]
        score = self.model.flattening.tuning.best("score")
        return pd.DataFrame([{name: getattr(self, name) for name in names} | {"score": score}])

    def to_statsmodels(self) -> Any:
        """Return the same fit as statsmodels' WLS or GLM result, for its tests and contrasts."""
        model, index = self._terms, self.train.frame_index[self.train.kept]
        lines = model.design.matrix(self.train)
        x = pd.DataFrame(lines.T, index, model.design.names).loc[:, model.free]
        y = pd.Series(self.response.values, index, name=self.response.name)
        offset = model.coef[~model.free] @ lines[~model.free]
        if self.family == "binomial" and np.isnan(model.covariance.diagonal()[model.free]).any():
            raise MixregError("The classes are separated, so statsmodels' fit would not converge.")
        if np.linalg.matrix_rank(x, rtol=1e-13) < x.shape[1]:
            raise MixregError(
                "statsmodels would lose a term to rounding, as the columns differ too much in "
                "size. Put large ones in scale(), or use this result's own estimates."
            )
        start = model.coef[model.free]
        return weighted_fit(x, y, offset, model.flattening.weights, self.family, start)

    def summary(self) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`."""
        return shiftreg_summary.summary(self)

    @property
    def _terms(self) -> TermsModel:
        if isinstance(self.model, KernelModel):
            raise MixregError("The kernel model has no coefficients of terms. Use model='terms'.")
        return self.model

    @cached_property
    def _fitted(self) -> Floats:
        return self.model.predict(self.train, self.family)

    def _rows(self, newdata: Any) -> Rows:
        if newdata is None:
            return self.train
        columns = self.model.columns
        table = as_table(newdata, "newdata", columns)
        order = columns if len(columns) == 1 else ()
        return self.model.schema.read(table.having(columns, order).frame, columns)

    def _labelled(self, values: Floats, rows: Rows, name: str) -> pd.Series | pd.DataFrame:
        if values.ndim == 1:
            return pd.Series(rows.expand(values), rows.frame_index, name=name, copy=True)
        return pd.DataFrame(rows.expand(values), rows.frame_index, self.classes)

    def _headline(self) -> str:
        return f"{shiftreg_summary.title(self)}: {self.formula}"

    def _plots(self) -> dict[str, "Draw"]:
        from mixreg.api.ratio import shiftreg_views

        return shiftreg_views.plots(self)

    def _default_plots(self) -> Sequence[str]:
        return list(self._plots())[:4]

    def _sections(self) -> Sequence["Section"]:
        from mixreg.api.ratio import shiftreg_views

        return shiftreg_views.sections(self)
