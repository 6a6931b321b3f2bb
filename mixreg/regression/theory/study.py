"""The verb `risk_study`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mixreg.core import limits
from mixreg.core.arguments import component_counts, number, seed_of, whole_number
from mixreg.core.errors import MixregError
from mixreg.core.partitions import InMemory
from mixreg.core.workers import Workers
from mixreg.mixture.fit.control import Control
from mixreg.mixture.fit.scaling import Factors, Scaling
from mixreg.mixture.inference.divergences import RISKS
from mixreg.regression import checks
from mixreg.regression.analysis import Settings
from mixreg.regression.data.prepared import Prepared
from mixreg.regression.data.rows import positive
from mixreg.regression.fitted import Fitted
from mixreg.regression.theory.replication import Replicate, Replicator
from mixreg.regression.theory.setting import setting_of
from mixreg.regression.theory.study_result import RiskStudy
from mixreg.selection import criteria


def risk_study(
    truth: Any,
    n: int | Iterable[int] = 2000,
    K: int | Iterable[int] = range(1, 10),
    replicates: int = 55,
    *,
    covariates: Any = None,
    truth_formula: str | None = None,
    truth_weights: str | None = None,
    criterion: str | float = "slope",
    rho: float = 0.5,
    control: Control | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | str = "auto",
    **models: Any,
) -> RiskStudy:
    """Draw samples from a known truth, fit and select on each, and measure the risks.

    This is the experiment of Montuelle and Le Pennec, for any truth.

    Parameters
    ----------
    truth : "P", "NP", MixregResult or Mixture
        "P" and "NP" are the truths of `datasets.truth`. A fit stands for its selected model.
    n : int or iterable of int
        The sample sizes. With groups, they count groups.
    K : int or iterable of int
        The numbers of components to fit.
    replicates : int
        The samples of each size.
    covariates : DataFrame, optional
        The population whose rows are drawn, with replacement. It needs no response. By default
        it is a fit's own rows, or for "P" and "NP" an x that is uniform on [0, 1].
    truth_formula, truth_weights : str, optional
        The terms that a `Mixture`'s coefficients belong to, such as ``"~ x + I(x^2)"``. By
        default, those of the first `formula` and `weights`.
    criterion : str or float
        As for `mixreg`. BIC and AIC are always shown beside it.
    rho : float
        The ρ of the Jensen-KL divergence, between 0 and 1.
    control, seed, n_jobs, progress
        As for `mixreg`. The replicates run on the joblib backend, if you have chosen one.
    **models
        The models to fit: `formula`, `weights`, `covariance`, `family`, `df`, `groups` and
        `shared`, as for `mixreg`. By default they are a fit's own collection, or for "P" and "NP"
        ``"y ~ x"`` with ``weights="~ x"``. A `Mixture` needs a `formula`.

    Returns
    -------
    RiskStudy

    Examples
    --------
    >>> study = risk_study("P", n=500, K=range(1, 4), replicates=4)
    >>> study.selected_K.loc[500].tolist()
    [0, 4, 0]
    """
    sizes = sorted({whole_number("n", size, least=2) for size in _several(n)})
    if not sizes:
        raise MixregError("n is empty. Give a sample size, or several.")
    Ks, count, seed = component_counts(K), whole_number("replicates", replicates), seed_of(seed)
    rules, rho = [criteria.checked(criterion)], number("rho", rho, high=1)
    rules += [rival for rival in ("bic", "aic") if rival not in rules]
    if isinstance(truth := getattr(truth, "fitted", truth), Fitted):
        control = control or truth.settings.control
    prepared, known = setting_of(truth, covariates, (truth_formula, truth_weights), models, Ks)
    limits.check("models", len(Ks) * len(prepared.kinds), "The collection has")
    settings = Settings(Ks, checks.control_of(control), "observed", False, seed, n_jobs, progress)
    # The largest first, so that the workers finish together.
    tasks = [(seed, size, at) for size in reversed(sizes) for at in range(1, count + 1)]
    with settings.workers("risk study") as workers:
        replicator = Replicator(prepared, settings, known, rules, rho, workers)
        replicator.check_size(sizes[-1])
        outcomes = workers.spread(replicator.fresh, tasks)
    done = {task[1:]: each for task, each in zip(tasks, outcomes, strict=True) if each is not None}
    if empty := set(sizes) - {size for size, _ in done}:
        raise MixregError(
            f"No model could be fitted and chosen at n = {min(empty)}. Try a larger n, a smaller "
            "K or another criterion."
        )
    done = dict(sorted(done.items()))
    return RiskStudy(
        known.name, count, rho, _models(prepared, Ks), _risks(done), _choices(done, rules)
    )


def _several(n: Any) -> Iterable[Any]:
    return n if isinstance(n, Iterable) and not isinstance(n, str) else [n]


def _models(prepared: Prepared, Ks: list[int]) -> pd.DataFrame:
    rows = []
    for kind in prepared.kinds:
        population = InMemory([positive(prepared.sample(kind))], Workers())
        model = Scaling.of(kind.model, Factors.of(kind.model, population)).inner_model(kind.model)
        rows += [kind.arguments | {"K": K, "n_params": int(model.n_params(K))} for K in Ks]
    return pd.DataFrame(rows).rename_axis("model")


def _risks(done: dict[tuple[int, int], Replicate]) -> pd.DataFrame:
    keys = [(*key, model) for key, each in done.items() for model in range(len(each.risks))]
    values = np.vstack([each.risks for each in done.values()])
    table = pd.DataFrame(keys, columns=["n", "replicate", "model"])
    return table.assign(**dict(zip(RISKS, values.T, strict=True)))


def _choices(done: dict[tuple[int, int], Replicate], rules: list[str | float]) -> pd.DataFrame:
    rows = [
        (*key, rule if isinstance(rule, str) else f"kappa = {rule:g}", choice.index, choice.kappa)
        for key, each in done.items()
        for rule, choice in zip(rules, each.choices, strict=True)
    ]
    return pd.DataFrame(rows, columns=["n", "replicate", "criterion", "model", "kappa"])
