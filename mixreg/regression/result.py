"""The result of `mixreg`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

import mixreg
from mixreg.core.arguments import number, one_of, seed_of
from mixreg.core.files import PathLike
from mixreg.core.state import State
from mixreg.formula.translator import caller_scope
from mixreg.mixture.conditional import Conditional
from mixreg.regression import asking, notes, predictions, state, summary, tables
from mixreg.regression.asking import ask
from mixreg.regression.fitted import Fitted
from mixreg.regression.inference import bands, classes, effects, wald
from mixreg.regression.inference.bootstrap import Bootstrap, bootstrap
from mixreg.regression.inference.modes import modes_of
from mixreg.regression.inference.profile import profile
from mixreg.regression.origin import Origin
from mixreg.regression.predictions import ANY_GROUPS, GATE_ONLY, RESPONSE, TRIALS, PerRow
from mixreg.regression.relabelling import relabelled
from mixreg.results.coefficients import exponentiated
from mixreg.results.result import Result
from mixreg.results.summary import Heading, Summary, note_blocks
from mixreg.selection import criteria

if TYPE_CHECKING:
    from mixreg.regression.theory.oracle_result import Oracle
    from mixreg.results.figures import Draw
    from mixreg.results.report import Section


@dataclass(frozen=True, eq=False, repr=False)
class MixregResult(Result):
    """A fitted mixture of regressions, with the collection that it was chosen from.

    Components are in rising order of their mean at the average covariates, and count from 1, until
    you `relabel` them.
    Errors are conditional on the chosen model. Where one would mislead it is NaN, and `notes` says
    why.

    `newdata` defaults to the fitted data. Answers have its index, and NaN where it has a missing
    value. With several responses, `response` says whose marginal distribution is meant.

    `plot` has these kinds:

    ==================  ======================================================================
    ``"data"``          The rows, with each component's line faded by its weight
    ``"trajectories"``  Each group's rows joined, with the components' curves and bands
    ``"curves"``        Each component's mean with its band, as a smooth term needs
    ``"weights"``       The mixing weights
    ``"density"``       The conditional density, with quantile bands
    ``"responses"``     One response against the next, if there are several
    ``"coefficients"``  The estimates, with their intervals
    ``"qq"``            The quantile residuals against the normal law
    ``"residuals"``     The quantile residuals against the fitted means
    ``"rootogram"``     The posteriors
    ``"iterations"``    The log-likelihood by iteration
    ``"starts"``        The log-likelihood by start
    ``"criteria"``      The criteria against K
    ``"slope"``         The slope of the log-likelihood in the dimension
    ``"jump"``          The selected dimension against the penalty
    ==================  ======================================================================

    Its options are `x` (the covariate on the horizontal axis), `at` (a dict of values for the
    other covariates, by default their medians or commonest levels), `response` (by default the
    first) and `terms` (the coefficients to show).
    """

    fitted: Fitted
    origin: Origin
    saved_as = "mixreg"

    K = property(lambda self: self.fitted.K, doc="The number of components.")
    formula = property(lambda self: self.fitted.variant.formula, doc="The formula of the means.")
    weights_formula = property(
        lambda self: self.fitted.variant.weights, doc="The weights' formula."
    )
    covariance = property(lambda self: self.fitted.kind.covariance, doc="The covariance structure.")
    responses = property(lambda self: self.fitted.responses[:], doc="The names of the responses.")
    mixture = property(lambda self: self.fitted.mixture, doc="The parameters, as a `Mixture`.")
    nobs = property(lambda self: self.fitted.nobs, doc="The rows, counted by their case weights.")
    llf = property(lambda self: self.fitted.found.llf, doc="The log-likelihood.")
    aic = property(lambda self: self.fitted.criteria["aic"], doc="-2 log L + 2 per parameter.")
    selection = property(lambda self: self.fitted.selection, doc="All the models, and the choice.")

    n_params = property(
        lambda self: self.fitted.found.n_params, doc="The free, or effective, parameters."
    )
    smooths = property(lambda self: self.fitted.smooths, doc="Each smooth term's effective df.")
    bic = property(lambda self: self.fitted.criteria["bic"], doc="BIC, whose n counts any groups.")
    icl = property(lambda self: self.fitted.criteria["icl"], doc="BIC plus twice the entropy.")
    entropy = property(
        lambda self: float(self.fitted.found.relative_entropy),
        doc="The relative entropy: 0 if the posteriors are all even, and 1 if all are certain.",
    )
    converged = property(lambda self: self.fitted.found.converged, doc="Tolerance met.")

    def select(
        self,
        K: int | None = None,
        *,
        criterion: str | float | None = None,
        formula: str | None = None,
        weights: str | None = None,
        covariance: str | None = None,
    ) -> Self:
        """Return another model of the collection. Only ``criterion="cv"`` refits.

        Parameters
        ----------
        K, formula, weights, covariance : optional
            What the model must have. If several models do, the criterion chooses among them.
        criterion : str or float, optional
            As for `mixreg`. By default, the one in hand.

        Returns
        -------
        MixregResult
        """
        fit = self.fitted
        if criterion is not None:
            fit = Fitted.chosen(fit.analysis, criteria.checked(criterion))
        asked = {"K": K, "formula": formula, "weights": weights, "covariance": covariance}
        selection = fit.selection.of(**asked)
        origin = self.origin.narrowed(criterion, asked)
        return type(self)(Fitted(fit.analysis, selection), origin)

    def update(self, formula: str | Sequence[str] | None = None, **changes: Any) -> Self:
        """Fit again, with some arguments of `mixreg` changed.

        What was asked of `select` stays, so ``fit.select(K=2).update(...)`` has two components.

        Parameters
        ----------
        formula : str or list of str, optional
            Here and in `weights`, a dot stands for what was there: ``". ~ . + z"``.
        **changes
            Other arguments, `data` among them.

        Returns
        -------
        MixregResult
        """
        changes |= {} if formula is None else {"formula": formula}
        return mixreg.mixreg(**self.origin.updated(self.fitted, changes))  # type: ignore[return-value]

    def relabel(
        self,
        order: Sequence[int | str] | None = None,
        names: Sequence[str] | Mapping[int | str, str] | None = None,
        baseline: int | str | None = None,
    ) -> Self:
        """Return the same fit with its components in another order, or under other names.

        Parameters
        ----------
        order : list, optional
            The present numbers or names of the components, in the order that you want.
        names : list of str or dict, optional
            A name for each component in the new order, or for some: ``{1: "low"}``.
        baseline : int or str, optional
            The component against which the log-odds are given, by its new number or name.

        Returns
        -------
        MixregResult
        """
        return type(self)(relabelled(self.fitted, order, names, baseline), self.origin)

    @property
    def notes(self) -> list[str]:
        """What you should know before you trust the fit."""
        return list(self._notes)

    @cached_property
    def _notes(self) -> list[str]:
        return notes.notes_on(self.fitted)

    @property
    def modes(self) -> pd.DataFrame:
        """The distinct maxima that the search found for this model, the fit's own first.

        Each row has its log-likelihood, the kind of start that led to it, and its `Mixture`.
        """
        return modes_of(self.fitted)

    def glance(self) -> pd.DataFrame:
        """Return the figures of the fit in one row, as broom does."""
        names = ["K", "nobs", "n_params", "llf", "aic", "bic", "icl", "converged"]
        figures = {name: getattr(self, name) for name in names} | {"kappa": self.selection.kappa}
        figures |= {"entropy": self.entropy, "smallest_share": self.fitted.found.smallest_share}
        return pd.DataFrame([figures])

    @property
    def params(self) -> pd.Series:
        """The estimates, by part, component, response and term.

        The weights are log-odds against the baseline, which by default is component 1. A
        coefficient that a component's rows do not determine is NaN.
        """
        return self.fitted.estimates.table()["estimate"]

    @property
    def bse(self) -> pd.Series:
        """The standard errors."""
        return self.fitted.estimates.table()["std_error"]

    @property
    def tvalues(self) -> pd.Series:
        """The estimates over their errors, which are referred to the normal law."""
        return self.fitted.estimates.table()["statistic"]

    @property
    def pvalues(self) -> pd.Series:
        """The two-sided Wald p-values against 0. A sigma has none."""
        return self.fitted.estimates.table()["p_value"]

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the estimates."""
        estimates = self.fitted.estimates
        return pd.DataFrame(
            estimates.errors.covariance, estimates.index, estimates.index, copy=True
        )

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return Wald intervals of level 1 - `alpha`. Those of a sigma are made for its log."""
        table = self.fitted.estimates.table(1 - number("alpha", alpha, high=1))
        return table[["conf_low", "conf_high"]].set_axis(["lower", "upper"], axis=1)

    def tidy(self, level: float = 0.95, *, exponentiate: bool = False) -> pd.DataFrame:
        """Return a row per estimate, with its error, test and interval, as broom does.

        `exponentiate` turns into ratios the log-odds, and the means' coefficients under a log or
        logit link or of a response ``log(y)``. The column `exponentiated` marks them.
        """
        table = self.fitted.estimates.table(level)
        if exponentiate:
            table = exponentiated(table, tables.is_log(self.fitted))
        return table.reset_index()

    def wald_test(
        self,
        terms: Any = None,
        *,
        components: Sequence[int | str] | None = None,
        part: str = "mean",
    ) -> pd.DataFrame:
        """Test whether components have the same coefficients.

        Parameters
        ----------
        terms : str, list of str or array_like, optional
            The terms to test, by default all. Or a matrix R with a column per entry of `params`,
            to test that R times the parameters is 0.
        components : list, optional
            The components to compare, by default all.
        part : str
            ``"mean"``, ``"sigma"``, ``"covariance"``, ``"df"`` or ``"weights"``.

        Returns
        -------
        DataFrame
            A χ² test for each term and, if there are several, for all at once. A test of one
            contrast also has its estimate (the later component less the earlier) and error.
        """
        return wald.wald_test(self.fitted.estimates, terms, components, part)

    def shares(self, level: float = 0.95) -> pd.DataFrame:
        """Return each component's average mixing weight, with its error given the covariates."""
        return effects.shares(self.fitted, level)

    def margins(
        self, level: float = 0.95, *, of: str = "weights", by_component: bool = False
    ) -> pd.DataFrame:
        """Return the average marginal effect of each variable.

        For a number it is the average derivative, through all its terms. For a factor it is the
        average change from the first level.

        Parameters
        ----------
        level : float
        of : str
            ``"weights"``, for each mixing weight. Or ``"mean"``, for the response on its own scale,
            through the components' means and the weights alike.
        by_component : bool
            Whether to give the effects on each component's own mean, over all the rows.

        Returns
        -------
        DataFrame
        """
        return effects.margins(self.fitted, level, of, by_component)

    def classification_table(self) -> pd.DataFrame:
        """Return the mean posteriors of the rows, or groups, assigned to each component."""
        return classes.classification_table(self.fitted)

    def profile(self, formula: str, data: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Return each component's mean of variables outside the model.

        Means by likeliest component are drawn together by the rows that are misclassified. These
        are corrected for that, by the method of Bolck, Croon and Hagenaars (BCH).

        Parameters
        ----------
        formula : str
            The variables, such as ``"~ age + sex"``. A factor has the share of each level.
        data : DataFrame, optional
            The fitted rows with those variables. By default, the frame of the call.
        level : float

        Returns
        -------
        DataFrame
            A row per column and component. `statistic`, `df` and `p_value` test whether the
            variable's means are the same in all components.
        """
        return profile(self.fitted, self.origin, formula, data, level, caller_scope())

    def bootstrap(self, B: int = 1000, *, kind: str | None = None, seed: int = 0) -> Bootstrap:
        """Refit this model to resampled data, each time starting from the fit.

        Parameters
        ----------
        B : int
            The number of refits.
        kind : str, optional
            ``"parametric"`` draws new responses from the fit. ``"case"`` draws rows, or whole
            groups or clusters, and is the default when there are weights or clusters.
        seed : int

        Returns
        -------
        Bootstrap
        """
        return bootstrap(self.fitted, B, kind, seed)

    def predict(
        self,
        newdata: Any = None,
        *,
        component: int | str | Sequence[int | str] | None = None,
        se: bool = False,
        level: float = 0.95,
        given: Any = None,
    ) -> pd.Series | pd.DataFrame:
        """Return the conditional mean, which for a binomial is the probability of success.

        The mean can lie between the components, where there are no data: see `hdr`.

        Parameters
        ----------
        newdata : DataFrame, optional
        component : int, str, list or "all", optional
            Give these components' own means, a column each.
        se : bool
            Give each mean as `estimate`, `std_error`, `conf_low` and `conf_high`. The limits are
            those of the mean. For those of a new response, see `interval`.
        level : float
        given : DataFrame, optional
            Earlier rows of the same groups, with their responses. A group's posterior then takes
            the place of its mixing weights, and its predicted random effects are added.

        Returns
        -------
        Series or DataFrame
        """
        return bands.predict(self.fitted, self.origin, newdata, component, se, level, given)

    def mixing_weights(self, newdata: Any = None) -> pd.DataFrame:
        """Return each component's probability given the covariates alone."""
        fit = self.fitted
        return ask(
            fit,
            newdata,
            asking.per_component(fit, lambda m, rows, _: m.mixing_weights(rows), GATE_ONLY),
        )

    def posterior(self, newdata: Any = None, *, by: str = "row") -> pd.DataFrame:
        """Return each component's probability given the response too, or a whole group's.

        ``by="group"`` gives one row for each group, under its label.
        """
        if one_of("by", by, ("row", "group")) == "group":
            return classes.group_posteriors(self.fitted, self.origin, newdata)
        return asking.column(self.fitted, "posterior", newdata)

    def logpdf(self, newdata: Any = None) -> pd.Series:
        """Return the log of each row's conditional density. Each row is taken without its group."""
        return ask(
            self.fitted, newdata, PerRow(lambda m, rows, _: m.logpdf(rows), "logpdf", [RESPONSE])
        )

    def cdf(self, newdata: Any = None, *, response: str | None = None) -> pd.Series:
        """Return the probability of a response no greater than each row's."""
        j = self.fitted.predictor.response_position(response)
        question = PerRow(
            lambda m, rows, _: Conditional.of(m, rows, j).cdf(rows.y[j]), "cdf", [RESPONSE]
        )
        return ask(self.fitted, newdata, question)

    def quantile(
        self, newdata: Any = None, q: float | Sequence[float] = 0.5, *, response: str | None = None
    ) -> pd.DataFrame:
        """Return conditional quantiles, with a column for each level in `q`."""
        law = self._law(response)
        return ask(self.fitted, newdata, predictions.quantiles_at(q, law))

    def interval(
        self, newdata: Any = None, level: float = 0.95, *, response: str | None = None
    ) -> pd.DataFrame:
        """Return equal-tailed prediction intervals, as columns `lower` and `upper`.

        Unlike `quantile`, they allow for the error in the estimates. For one Gaussian regression
        they are the exact t intervals.
        """
        law = self._law(response, number("level", level, high=1))
        return ask(self.fitted, newdata, predictions.interval_of(level, law))

    def hdr(
        self, newdata: Any = None, level: float = 0.95, *, response: str | None = None
    ) -> pd.DataFrame:
        """Return highest-density regions: the smallest sets with probability `level`.

        Each piece of a region is a row with `lower` and `upper`, so an index label can repeat.
        Like `interval`, they allow for the error in the estimates.
        """
        level = number("level", level, high=1)
        regions = predictions.DensestRegions(level, self._law(response, level))
        return ask(self.fitted, newdata, regions)

    def simulate(self, newdata: Any = None, *, seed: int = 0) -> pd.Series | pd.DataFrame:
        """Draw a response for each row. The rows of a group draw one component together."""
        question = asking.per_response(
            self.fitted, predictions.draws, TRIALS, ANY_GROUPS, seed=seed_of(seed)
        )
        return ask(self.fitted, newdata, question)

    @property
    def labels(self) -> pd.Series:
        """Each fitted row's likeliest component: its number from 1, or its name."""
        return asking.column(self.fitted, "label")

    @property
    def fittedvalues(self) -> pd.Series | pd.DataFrame:
        """The conditional means of the fitted rows."""
        return asking.column(self.fitted, "fitted")

    @property
    def resid(self) -> pd.Series | pd.DataFrame:
        """The responses less their conditional means."""
        return asking.column(self.fitted, "resid")

    @property
    def quantile_resid(self) -> pd.Series | pd.DataFrame:
        """The normal quantiles of the cdf, which are standard normal if the model is right.

        For counts they are randomised, by the fit's seed.
        """
        return asking.column(self.fitted, "quantile_resid")

    def augment(self, newdata: Any = None) -> pd.DataFrame:
        """Return the data with the fit's columns added, as broom does.

        The new columns are ``.fitted`` and, given the response, ``.resid``, ``.quantile_resid``,
        ``.label`` and ``.posterior_k``. Of the fitted data, the result keeps the columns it used.
        """
        return asking.augment(self.fitted, newdata)

    def oracle(
        self,
        truth: Any = None,
        *,
        replicates: int = 20,
        cv: bool = True,
        rho: float = 0.5,
        truth_formula: str | None = None,
        truth_weights: str | None = None,
        seed: int = 0,
    ) -> "Oracle":
        """Set the choice of model against the oracle inequality.

        Parameters
        ----------
        truth : "P", "NP", MixregResult or Mixture, optional
            The density that the data came from. Without it, the risks come from a parametric
            bootstrap of this fit.
        replicates : int
            The subsamples, and the bootstrap samples, on each of which every model is fitted
            again. 0 leaves them out.
        cv : bool
            Whether to cross-validate, for the held-out losses.
        rho : float
            The ρ of the Jensen-KL divergence, between 0 and 1.
        truth_formula, truth_weights : str, optional
            The terms that a `Mixture`'s coefficients belong to. By default, this fit's.
        seed : int

        Returns
        -------
        Oracle

        Examples
        --------
        >>> from mixreg import datasets, mixreg
        >>> fit = mixreg("y ~ x", datasets.simulate("P", 500), weights="~ x", K=range(1, 6))
        >>> float(fit.oracle("P", replicates=0).risk.loc["kl", "ratio"])
        1.0
        """
        from mixreg.regression.theory.oracle import oracle_of

        known = truth.fitted if isinstance(truth, MixregResult) else truth
        return oracle_of(
            self.fitted, known, (truth_formula, truth_weights), replicates, cv, rho, seed
        )

    def report(self, path: PathLike, oracle: "bool | Oracle" = False) -> Path:
        """Write the summary, notes, plots, selection and oracle inequality to one HTML file.

        Parameters
        ----------
        path : str or path
        oracle : bool or Oracle
            By default nothing is refitted. True adds all that the method `oracle` computes, and
            a result of that method is shown as it is.

        Returns
        -------
        pathlib.Path
        """
        from mixreg.results import report

        return report.write(path, self._headline(), lambda: self._sections(oracle))

    def summary(self, *, wide: bool = False) -> Summary:
        """Return the summary: text when printed, HTML in Jupyter, and LaTeX by `as_latex`.

        A `wide` one has the components side by side.
        """
        blocks = summary.blocks(self.fitted, wide)
        return Summary([Heading(summary.title(self.fitted)), *blocks, *note_blocks(self.notes)])

    def to_state(self) -> dict[str, Any]:
        """Return what a file keeps."""
        return state.state_of(self.fitted) | self.origin.to_state()

    @classmethod
    def from_state(cls, saved: State) -> Self:
        """Rebuild a result."""
        fit = state.read_fitted(saved)
        return cls(fit, Origin.from_state(saved, fit))

    def _law(self, response: str | None, level: float | None = None) -> predictions.Law:
        j, fit = self.fitted.predictor.response_position(response), self.fitted
        if level is None:
            return partial(Conditional.of, fit.mixture, response=j)
        return partial(fit.predictive.conditional, response=j, level=level)

    def _headline(self) -> str:
        return f"{summary.title(self.fitted)}: {self.formula}, weights {self.weights_formula}"

    def _plots(self) -> dict[str, "Draw"]:
        from mixreg.regression.plots import kinds

        return kinds.plots_of(self.fitted)

    def _default_plots(self) -> Sequence[str]:
        from mixreg.regression.plots import kinds

        return kinds.default_kinds(self.fitted)

    def _sections(self, oracle: "bool | Oracle" = False) -> Sequence["Section"]:
        from mixreg.regression import sections

        if isinstance(oracle, bool):
            oracle = self.oracle() if oracle else self.oracle(replicates=0, cv=False)
        return sections.sections_of(self.fitted, self.notes, oracle)
